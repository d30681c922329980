// Conveniences only: every page works without this file. It runs before the first paint, to set the theme.
"use strict";

const root = document.documentElement;
const THEME = "onceward-theme";
root.dataset.theme = localStorage.getItem(THEME) ?? "";

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "" : next;
  localStorage.setItem(THEME, root.dataset.theme);
}

// An address should be fit to share: no empty fields, and no news of a decision.
const address = new URL(location);
address.search = new URLSearchParams([...address.searchParams].filter(([name, value]) => value && name !== "done"));
history.replaceState(null, "", address);

addEventListener("click", ({ target }) => {
  if (target.closest("#theme")) switchTheme();
  if (!target.closest(".chooser")) document.querySelector(".chooser")?.removeAttribute("open");
});

let lastKey = "";
addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Escape") {
    const chooser = document.querySelector(".chooser[open]");
    chooser?.removeAttribute("open");
    chooser?.querySelector("summary").focus();
  }
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input, textarea, select")) return;
  if (key === "/") {
    event.preventDefault();
    const fields = document.querySelectorAll("main :is(input, textarea, select)");
    [...fields].find((field) => field.checkVisibility())?.focus();
  }
  if (lastKey === "g") document.querySelector(`[data-key="${CSS.escape(key)}"]`)?.click();
  lastKey = key;
});
