"""What the lab's commands share: naming a system, and the settings of the single mechanisms."""

from typing import TYPE_CHECKING, Annotated

import typer

from onceward.core.errors import InvalidInput
from onceward.formats.modules import load_module

if TYPE_CHECKING:
    from onceward.lab import Factory
    from onceward.lab.mechanisms import Design

_PANEL = "Interventions"
SYSTEM_HELP = (
    "replay, window, retrieval, summary, state, sketch, onceward, or yours as MODULE:FACTORY or "
    "FILE.py:FACTORY, which is run."
)

Seed = Annotated[int, typer.Option(metavar="N", help="The seed of all that is generated.")]
Window = Annotated[int, typer.Option(metavar="N", help="Events in the window.", rich_help_panel=_PANEL)]
K = Annotated[
    int, typer.Option("--k", metavar="N", help="Events that retrieval keeps a key.", rich_help_panel=_PANEL)
]
CommitFilter = Annotated[
    bool,
    typer.Option("--commit-filter", help="Retrieval tells commits from proposals.", rich_help_panel=_PANEL),
]
Slots = Annotated[
    int, typer.Option(metavar="N", help="Multiplies the summary's slots.", rich_help_panel=_PANEL)
]
Counter = Annotated[
    bool, typer.Option("--counter", help="The state also counts each tag.", rich_help_panel=_PANEL)
]


def load_system(name: str, design: "Design | None" = None) -> "Factory":
    from onceward.lab.mechanisms import built_in

    module, colon, attribute = name.rpartition(":")
    if not colon:
        return built_in(name, design)
    factory: Factory | None = getattr(load_module(module, "--system"), attribute, None)
    if not callable(factory):
        raise InvalidInput(f"--system {name}: {module} has no function or class named {attribute!r}")
    return factory
