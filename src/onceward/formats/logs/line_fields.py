"""The fields that a line of a plain text log plainly has, so that they can be counted."""

import re

_LEVELS = "TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|CRIT|CRITICAL|FATAL"
# In small letters such a word is a level only within brackets.
LEVEL = re.compile(rf"\b(?:{_LEVELS})\b|(?<=[\[<])(?i:{_LEVELS})(?=[\]>])")
_REQUEST = re.compile(
    r'(?P<client>\S++) \S++ (?P<user>\S++) "(?:(?P<method>[A-Z]++) (?P<path>[^\s"]++))?(?:[^"\\]|\\.)*+" '
    r"(?P<status>\d{3}) (?P<bytes>\d++|-)"
)
_PAIR = re.compile(r'([A-Za-z_][\w.-]*+)=(?:"((?:[^"\\]|\\.)*+)"|([^\s"]*+))(?:\s++|$)')
_PAIRS = re.compile(f"(?:{_PAIR.pattern})+")
_CHARACTERS_READ = 100_000


def fields_of(message: str) -> dict[str, str]:
    """Of a web server's request, a line of key=value pairs, or any line with a level."""
    line = message[:_CHARACTERS_READ].partition("\n")[0]
    if len(line) < _CHARACTERS_READ and _PAIRS.fullmatch(line):
        pairs = _PAIR.findall(line)
        return {key: re.sub(r'\\(["\\])', r"\1", quoted) or bare for key, quoted, bare in pairs}
    if request := _REQUEST.match(line):
        return {key: value for key, value in request.groupdict().items() if value not in (None, "-")}
    level = LEVEL.search(" ".join(line[:200].split()[:4]))
    return {"level": level[0]} if level else {}
