"""MkDocs hooks: bring in the files beside `docs/`, and write a page of the API reference for each module."""

import pkgutil
import re
import tomllib
from importlib import import_module
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[2]
PUBLIC = tomllib.loads((ROOT / "tests/compatibility/public.toml").read_text(encoding="utf-8"))
# The manual links to these, which lie outside its folder.
BESIDE = (
    "CONTRIBUTING.md",
    "SECURITY.md",
    "LICENSE",
    "examples/**/*",
    "benchmarks/people/*",
    "benchmarks/lab/*",
)
RETURNED = "Returned objects"


def on_config(config):
    (section,) = (entry["Python API"] for entry in config.nav if "Python API" in entry)
    section[1:] = [{title: f"api/{_slug(title)}.md"} for title in (*PUBLIC["modules"], RETURNED)]


def on_files(files, config):
    files.append(File.generated(config, "index.md", abs_src_path=str(ROOT / "README.md")))
    for path in (path for pattern in BESIDE for path in ROOT.glob(pattern) if path.is_file()):
        files.append(File.generated(config, path.relative_to(ROOT).as_posix(), abs_src_path=str(path)))
    for title, text in _api_pages():
        files.append(File.generated(config, f"api/{_slug(title)}.md", content=f"# {title}\n\n{text}"))


def on_page_markdown(markdown, page, config, files):
    """In the site, the manual's pages stand beside the files that are one folder above them."""
    if Path(page.file.abs_src_path or "").parent == ROOT / "docs":
        return markdown.replace("](../", "](")
    return re.sub(r"\]\(((?:\.\./)*)docs/", r"](\1", markdown).replace("](README.md)", "](index.md)")


def _slug(title):
    return re.sub(r"\W", "-", title.lower())


def _api_pages():
    entries = {
        pkgutil.resolve_name(entry.get("path", name)): entry for name, entry in PUBLIC["classes"].items()
    }
    shown = set()

    def directive(value):
        shown.add(value)
        members = entries.get(value, {}).get("members", [])
        options = f"heading: {value.__name__}\n      members: {members}\n      inherited_members: true"
        return f"::: {value.__module__}.{value.__name__}\n    options:\n      {options}\n\n"

    for module in map(import_module, PUBLIC["modules"]):
        if module.__name__ == "onceward.aio":
            yield module.__name__, module.__doc__
            continue
        values = (getattr(module, name) for name in module.__all__)
        own = [value for value in values if value.__module__.startswith("onceward") and value not in shown]
        yield module.__name__, "".join(map(directive, own))
    returned = [kind for kind in entries if kind not in shown and ".aio." not in kind.__module__]
    yield RETURNED, "".join(map(directive, returned))
