"""The fields that a line of a plain text log plainly has, so that they can be counted."""

import ipaddress
import json
import re
from contextlib import suppress
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.core.values import dump_json
from onceward.formats import limits

_LEVELS = "TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|CRIT|CRITICAL|FATAL"
# In small letters such a word is a level only within brackets.
LEVEL = re.compile(rf"\b(?:{_LEVELS})\b|(?<=[\[<])(?i:{_LEVELS})(?=[\]>])")
_SEVERITIES = ("emerg", "alert", "crit", "err", "warning", "notice", "info", "debug")
# Syslog's header without its time, by RFC 3164 and by RFC 5424. The host may be left out before `sshd[42]:`.
SYSLOG = re.compile(
    r"(?:<(?P<priority>\d{1,3})>)?(?:(?P<host>\w[\w.:-]*+)(?<!:) ++(?:-- )?|(?=[\w./@-]++\[\d++\]:))"
    r"(?P<program>[\w./@-]++)(?: [\d.]++)?"
    r"(?:\((?P<module>[^\s)]++)\))?(?:\[(?P<pid>\d++)\])?(?: \([^\s)]++\))?:(?: |$)"
)
_SYSLOG_5424 = re.compile(r"<(?P<priority>\d{1,3})>1 (?P<host>\S++) (?P<program>\S++) (?P<pid>\S++) \S++ ?")
_SYSLOG_HOST = re.compile(r"(?:<(?P<priority>\d{1,3})>)?(?P<host>\w[\w.:-]*+)(?<!:) ")
_REQUEST = re.compile(
    r'(?P<client>\S++) \S++ (?P<user>\S++) "(?:(?P<method>[A-Z]++) (?P<path>[^\s"]++))?(?>[^"\\]|\\.)*+" '
    r"(?P<status>\d{3}) (?P<bytes>\d++|-)"
)
_KEY = r"([A-Za-z_][\w.-]*+)"
_QUOTED = r'"((?>[^"\\]|\\.)*+)"'
_PAIR = re.compile(rf'{_KEY}=(?:{_QUOTED}|([^\s"]*+))(?:\s++|$)')
# Parted by space alone: not `a=1,b=2` or `a=1, b=2`, though `dn=o=a,c=b` is one pair.
_PAIRS = re.compile(rf'(?:(?![\w.-]++=[^\s"=]*[,;](?:\s|[\w.-]++=)){_PAIR.pattern})+')
# Among other words, a value ends at punctuation, unless that is within it or closes a bracket of its own.
_PAIR_IN_PROSE = re.compile(
    rf"(?<![^\s,;(\[{{]){_KEY}=(?!=)(?:{_QUOTED}|'([^']{{0,1000}}+)'|"
    r"""((?>[^\s"',;()\[\]{}]|[,;](?=[^\s=]{1,200}+(?:\s|$))|\([^\s()]{0,200}+\)|\[[^\s\[\]]{0,200}+\])++))"""
)
_OBJECT = re.compile(r'\{\s?"')
_decode = json.JSONDecoder().raw_decode
_CLIENT = re.compile(r"(?:\[client |, client: )$")
_BYTE = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_IP = re.compile(
    rf"(?<![\w.-])(?<!\w/)(?<![Vv]ersion ){_BYTE}(?:\.{_BYTE}){{3}}(?!\w|[.-]\w)"
    r"|(?<![\w:.])(?=[0-9a-f:]{0,34}::|(?:[0-9a-f]{1,4}:){7})[0-9a-f:]{3,39}+(?!\w|\.\d)"
)
# Not a unit of systemd, such as user@1000.service, nor the user in a URL.
_EMAIL = re.compile(
    r"(?<![\w.+/%-])(?<!\w:)\w[\w.+-]{0,63}+@(?:[a-zA-Z0-9-]{1,63}+\.){1,8}"
    r"(?!(?:service|socket|timer|slice|scope|mount|target)\b)[a-zA-Z]{2,24}+(?![\w-]|\.\w)"
)


def syslog_header(message: str, *, is_expected: bool) -> tuple[dict[str, Any], str]:
    """Its fields and the rest of the message. The older form is too plain to know unless expected."""
    header = _SYSLOG_5424.match(message)
    if is_expected and not header:
        header = SYSLOG.match(message) or _SYSLOG_HOST.match(message)
    if not header:
        return {}, message
    fields = _named_in(header)
    if "priority" in fields:
        fields["level"] = _SEVERITIES[int(fields.pop("priority")) % 8]
    return fields, message[header.end() :]


def fields_of(message: str) -> dict[str, Any]:
    """Finds the fields in a message's first line."""
    line = message[: limits.LINE_CHARACTERS_SEARCHED].partition("\n")[0]
    if len(line) == limits.LINE_CHARACTERS_SEARCHED:
        line = line.rpartition(" ")[0]  # the last value may be cut
    if "=" in line and _PAIRS.fullmatch(line):
        return {key: _unescaped(quoted) or bare for key, quoted, bare in _PAIR.findall(line)}
    if request := _REQUEST.match(line):
        return _named_in(request)
    fields, prose = _object_in(line)
    if "=" in prose:
        for key, quoted, single, bare in _PAIR_IN_PROSE.findall(prose):
            if value := _unescaped(quoted) or single or bare.rstrip(".:"):
                fields.setdefault(key, value)
    if level := LEVEL.search(" ".join(prose[:200].split()[:4])):
        fields.setdefault("level", level[0])
    if "@" in prose and (email := _EMAIL.search(prose)):
        fields.setdefault("email", email[0])
    return _addresses_in(prose) | fields


def _named_in(found: re.Match[str]) -> dict[str, Any]:
    return {key: value for key, value in found.groupdict().items() if value not in (None, "-")}


def _unescaped(quoted: str) -> str:
    return quoted and re.sub(r'\\(["\\])', r"\1", quoted)


def _object_in(line: str) -> tuple[dict[str, Any], str]:
    """The line's JSON object and the rest of it. What is cut off, or could not be stored, stays mere text."""
    if start := _OBJECT.search(line):
        with suppress(ValueError, RecursionError, InvalidInput):
            value, end = _decode(line, start.start())
            dump_json(value, "data")
            return value, line[: start.start()] + line[end:]
    return {}, line


def _addresses_in(text: str) -> dict[str, Any]:
    if text.count(".") < 3 and "::" not in text and text.count(":") < 7:
        return {}
    found = [match for match in _IP.finditer(text) if ":" not in match[0] or _is_ip6(match[0])]
    if not found:
        return {}
    first, *others = dict.fromkeys(match[0] for match in found)
    name = "client" if _CLIENT.search(text[: found[0].start()][-10:]) else "ip"
    return {name: first, "other_ips": others} if others else {name: first}


def _is_ip6(text: str) -> bool:
    try:
        ipaddress.IPv6Address(text)
    except ValueError:
        return False
    # Neither a name in C++, such as `add::face`, nor eight bytes of a hardware address.
    return any(map(str.isdigit, text)) and not re.fullmatch(r"(..:){7}..", text)
