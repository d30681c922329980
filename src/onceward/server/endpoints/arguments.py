"""Arguments that several endpoints take. These types describe them; the library judges their values."""

from datetime import timedelta
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

_TEXT = {"type": "string"}
_OBJECT = {"type": "object"}


def says(description: str, **bounds: Any) -> Any:
    return Field(description=description, **bounds)


def shaped(properties: dict[str, Any], *required: str, description: str) -> WithJsonSchema:
    """Describes an object that is handed to the library as it came."""
    return WithJsonSchema(
        {**_OBJECT, "description": description, "properties": properties, "required": list(required)}
    )


Json = dict[str, Any]
Time = Annotated[str, says("ISO 8601; without an offset, in the memory's time zone")]
Whole = Annotated[int, Field(ge=0, lt=2**53)]
Seconds = Annotated[float, says("seconds", ge=0, le=timedelta(days=36_500).total_seconds())]
Budget = Annotated[int, says("the most tokens that the text may take", ge=0, le=1_000_000)]
Ids = Annotated[list[str], says("ids of events")]
Limit = Annotated[int, says("the most items on a page", ge=1, le=1_000)]
Cursor = Annotated[str, says("the `cursor` of the page before")]
PAGE = 100
Reason = Annotated[str, says("why, in words")]
Basis = list[
    Annotated[
        Json,
        shaped(
            {"subject": _TEXT, "field": _TEXT, "version": {"type": "integer", "minimum": 0}},
            "subject",
            "field",
            "version",
            description="a fact's version that this rests on; 0 means that none is in force",
        ),
    ]
]
