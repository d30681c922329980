"""What a message says, whatever its form."""

import json
from typing import Any, Literal, NamedTuple

Json = dict[str, Any]
FormName = Literal[
    "openai-chat", "openai-responses", "anthropic", "gemini", "vercel-ui", "vercel-model", "langchain"
]
ROLES = ("system", "developer", "user", "assistant", "tool")
INSTRUCTING = ("system", "developer")
REASONING = "reasoning"
UNKNOWN_TYPE = "application/octet-stream"
_STANDARD_BASE64 = str.maketrans("-_", "+/")


class Text(NamedTuple):
    text: str


class Media(NamedTuple):
    """An image, a recording or a file: in base64 as `data`, at a `url`, or neither if a provider holds it."""

    type: str
    data: str | None = None
    url: str | None = None
    filename: str | None = None

    @classmethod
    def at(cls, source: object, type: object = None, filename: object = None) -> "Media":
        """Makes one from a `source` that is a URL, a data URL or bare base64."""
        kind = type if isinstance(type, str) else UNKNOWN_TYPE
        name = filename if isinstance(filename, str) else None
        if not isinstance(source, str) or not source:
            return cls(kind, filename=name)
        if source.startswith("data:") and ";base64," in source[:200]:
            header, _, source = source.partition(";base64,")
            kind = header.removeprefix("data:").partition(";")[0] or kind
        elif ":" in source[:20]:
            return cls(kind, url=source, filename=name)
        return cls(kind, source.translate(_STANDARD_BASE64), filename=name)

    @property
    def is_image(self) -> bool:
        return self.type.startswith("image/")

    @property
    def link(self) -> str | None:
        """A data URL, or one that another provider can fetch."""
        if self.data:
            return f"data:{self.type};base64,{self.data}"
        public = (self.url or "").startswith(("http://", "https://"))
        return self.url if public and "generativelanguage.googleapis.com/" not in str(self.url) else None


class FunctionCall(NamedTuple):
    """A call to a tool. `arguments` is JSON text. A form that gives a call no id has its `name` there."""

    id: str
    name: str
    arguments: str

    @property
    def input(self) -> Json:
        """The arguments as an object, which a model does not always write."""
        return as_object(self.arguments, "input") if self.arguments else {}

    def in_chat_form(self) -> Json:
        return {
            "id": self.id,
            "type": "function",
            "function": {"name": self.name, "arguments": self.arguments},
        }


class Opaque(NamedTuple):
    """A part that only its own form can carry, such as signed reasoning. The model reads `value`."""

    what: str
    value: Any = None


class FunctionResult(NamedTuple):
    id: str
    content: "tuple[Text | Media | Opaque, ...]"
    name: str | None = None
    failed: bool = False

    @property
    def text(self) -> str:
        return words(self.content)


Part = Text | Media | FunctionCall | FunctionResult | Opaque


class Turn(NamedTuple):
    """One event's worth of a message: one tool result, or what stands between results."""

    role: str
    parts: tuple[Part, ...]
    name: str | None = None

    @property
    def result(self) -> FunctionResult | None:
        return next((part for part in self.parts if isinstance(part, FunctionResult)), None)

    @property
    def calls(self) -> list[FunctionCall]:
        return [part for part in self.parts if isinstance(part, FunctionCall)]

    @property
    def text(self) -> str:
        return result.text if (result := self.result) else words(self.parts)

    @property
    def is_reasoning(self) -> bool:
        return bool(self.parts) and all(
            type(part) is Opaque and part.what == REASONING for part in self.parts
        )


def words(parts: "tuple[Part, ...]") -> str:
    return "\n".join(part.text for part in parts if isinstance(part, Text) and part.text)


def as_text(value: Any) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_object(text: str, key: str) -> Json:
    """The JSON object that the text spells, or else the text under `key`."""
    try:
        value = json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return {key: text}
    return value if isinstance(value, dict) else {key: text}


def present(**keys: Any) -> Json:
    return {key: value for key, value in keys.items() if value is not None}
