"""The ids that a reply cites, in square brackets."""

import re
from collections.abc import Callable, Collection, Iterator

_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
# Not an index such as a[0], and not the label of a link.
_BRACKETS = re.compile(r"(?<!\w)\[([^\[\]\n]{1,1000})\](?!\()")
_LIKE_AN_ID = re.compile(r"[^\s]*[\d_-][^\s]*")


def citations(
    reply: str, shown: Collection[str], stored: Callable[[str], bool]
) -> tuple[list[str], list[str]]:
    """The citations of what was shown, and the others: an id that is stored, or that looks like one."""
    cited = list(dict.fromkeys(_bracketed(reply, shown)))
    others = (name for name in cited if name not in shown)
    unshown = [name for name in others if _LIKE_AN_ID.fullmatch(name) or stored(name)]
    return [name for name in cited if name in shown], unshown


def _bracketed(reply: str, shown: Collection[str]) -> Iterator[str]:
    for inside in _BRACKETS.findall(_CODE.sub(" ", reply)):
        names = [inside] if inside.strip('"') in shown else re.split("[,;]", inside)
        for name in names:
            name = name.strip().strip('"')
            if name := name if name in shown else re.sub(r"^(?:id|source):? +", "", name).strip('"'):
                yield name
