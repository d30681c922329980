"""Masks what looks like a secret: by its shape, by the name that it is given, or by being random.

It errs towards masking. It cannot know a secret that is an ordinary word in an ordinary sentence.
"""

import re
from itertools import pairwise
from typing import Any

MASK = "[masked]"
# The start of a word, which in JSON that is quoted as text may follow the letter of an escape.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_PASSWORD = r"pass(?:word|wd|phrase)|[_.-](?:pass|pwd)|(?<=;)pwd"
_NAME = (
    rf"{_PASSWORD}|secret|token|credentials?|_auth"
    r"|(?:api|access|secret|private|signing|encryption|license|account|master)[_ -]?key(?:_base)?"
)
_QUOTED = (
    r'\\"(?P<escaped>[^"\n]{1,500}?)\\"|"(?P<double>(?:[^"\\\n]|\\.){1,500})"'
    r"|'(?P<single>[^'\n]{1,500})'|`(?P<ticked>[^`\n]{1,500})`"
)
_BARE = r"""(?P<bare>(?>[^\s"'`\\]|(?<=\w)["'](?=\w))++)"""

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:(?>(?!-----).){0,10000}+-----END [A-Z0-9 ]{0,50}-----|(?>.{0,12}?[A-Za-z0-9+/=]{20,}+)*+)",
    re.S,
)
_ISSUED = re.compile(
    rf"""{_START}(?:
        (?:sk|gsk|xai|pplx|glpat|pypi|hf|npm|whsec|dop_v1|shpat|github_pat|gh[pousr]|[sr]k_(?:live|test))
            [-_](?=[\w-]{{0,60}}[0-9A-Z])[\w-]{{16,}}
      | (?:AKIA|ASIA)[0-9A-Z]{{16}}
      | AIza[\w-]{{35}} | ya29\.[\w.-]{{20,}} | SG\.[\w-]{{16,64}}\.[\w-]{{16,}}
      | (?:xox[a-z]|xapp)-[\w-]{{10,}} | hooks\.slack\.com/services/[\w/]{{20,}}
      | (?<![-_])eyJ[\w-]{{8,}}+\.[\w-]{{8,}}+\.[\w-]*
    )""",
    re.X | re.A,
)
# A name such as `STRIPE_KEY` or `TOKEN_2` need not hold a secret, so the value must look like one too.
_LIKE_A_KEY = re.compile(
    r"""(?:key|secret|token|password|auth|sig|signature)(?![a-z])\w{0,20}+\\?["']? ?[:=] ?\\?["']?"""
    r"((?=[a-z]{0,40}\d)(?=\d{0,40}[a-z])[a-z0-9]{12}[\w+/=-]*)",
    re.I,
)
# In each of these the secret is the one group.
_IN_PLACE = (
    _LIKE_A_KEY,
    re.compile(r"://[^\s:/@]{0,200}+:([^\s/\"']{1,200}|(?!\d+/)[^\s@\"']{1,200})@"),
    re.compile(r"://(\w{32,200}+)@"),
    re.compile(r"authorization\\?[\"']? ?[:=] ?\\?[\"']?(?:bearer|basic|token) +([\w.~+/=-]{4,})", re.I),
    re.compile(r"bearer +((?=[\w.~+/-]{0,40}\d)[\w.~+/=-]{12,})", re.I),
    re.compile(r"cookie: *([\w-]{1,100}=[^\n\"'\\]+)", re.I),
    re.compile(r"curl [^\n]{0,300}?(?:-u|--user)[ =][\"']?[^\s:]{0,100}:([^\s\"']+)"),
    re.compile(r"(?:mysql\w{0,8} [^\n]{0,200}?(?<= )-p|sshpass -p ?)[\"']?([^\s\"']+)"),
    re.compile(r"(?:docker login [^\n]{0,200}?(?<= )-p|redis-cli [^\n]{0,200}?(?<= )-a) [\"']?([^\s\"']+)"),
    re.compile(rf"(?:password|identified by|define\( ?'\w{{0,40}}(?:{_NAME})',) ?'([^'\s]{{1,500}})'", re.I),
    re.compile(rf"<[\w:.-]{{0,40}}?(?:{_NAME})>([^<\s]{{1,500}}+)</", re.I),
    re.compile(rf"name: \w{{0,60}}(?:{_NAME})\s{{1,40}}value: [\"']?([^\s\"']+)", re.I),
    re.compile(
        rf"(?:(?:{_NAME}) (?:is|was):?|password) [\"'`]?((?=[^\s\"'`]{{0,40}}\d)[^\s\"'`]{{6,}})", re.I
    ),
)
_SIGN = r"(?P<sign>[ \t]{0,8}(?::=|=>|[:=])(?![:=])(?:\*\*(?= ))?[ \t]{0,8})"
_ASSIGNED = rf"""(?P<name>{_NAME})(?:\\?["']|\*\*|`)?\]?(?:: ?str)?{_SIGN}"""
_FLAG = rf"--[\w-]{{0,30}}?(?:{_NAME}) (?!-)"
_NAMED = re.compile(f"(?:{_ASSIGNED}|{_FLAG})(?:{_QUOTED}|{_BARE})", re.I)
_ENDS_IN_NAME = re.compile(rf"(?:{_NAME}|authorization|cookie)$", re.I)
_HAS_NAME = re.compile(f"(?:^|[_.]|(?=[A-Z_]))(?i:{_NAME})")
_PLACEHOLDER = re.compile(r"\$\{?[A-Z_]+\}?$|\$?\{\{|\$\(|\{\w*\}$|<[\w -]+>$|\[masked\]|\*+$")
_CALL_OR_TYPE = re.compile(
    r"[A-Za-z_][A-Za-z_.]*[(\[](?:[A-Za-z_.=]*|.*[()\[\],;:])$|[(\[{]+$"
    r"|(?:str|string|bytes|int|bool|any|none|null|true|false|await|new)\W*$",
    re.I,
)
_LONG_RUN = re.compile(r"[A-Za-z0-9+/_-]{32,}+={0,2}")
# Random text changes between capital, small letter and digit at six places in ten; names, far less often.
_RANDOM_CHANGES = 0.42


def mask(text: str) -> str:
    text = _ISSUED.sub(MASK, _PRIVATE_KEY.sub(MASK, text))
    for pattern in _IN_PLACE:
        text = pattern.sub(
            lambda found: found[0] if _PLACEHOLDER.match(found[1]) else _hidden(found, 1), text
        )
    text = _NAMED.sub(_without_value, text)
    return _LONG_RUN.sub(lambda run: MASK if _is_random(run[0]) else run[0], text)


def is_secret_field(key: str, value: Any) -> bool:
    """Whether a key of a JSON object, such as `password`, says that its value is a secret."""
    is_text = isinstance(value, str) and bool(value) and not _PLACEHOLDER.match(value)
    if not (is_text or type(value) is int):
        return False
    like_a_key = _LIKE_A_KEY.search(pair := f"{key[-40:]}={str(value)[:200]}")
    return bool(_ENDS_IN_NAME.search(key[-40:]) or (like_a_key and like_a_key[1] == pair.partition("=")[2]))


def _hidden(found: re.Match[str], group: int | str) -> str:
    start, end = found.span(group)
    return f"{found.string[found.start() : start]}{MASK}{found.string[end : found.end()]}"


def _without_value(found: re.Match[str]) -> str:
    group = found.lastgroup or 0
    is_kept = _PLACEHOLDER.match(found[group]) or (group == "bare" and _is_code(found))
    return found[0] if is_kept else _hidden(found, group)


def _is_code(found: re.Match[str]) -> bool:
    """Whether a value without quotes is a program's expression, as in `token = self.token`."""
    value, is_variable = found["bare"], found["sign"] == "=" and found["name"].isupper()
    is_namesake = _HAS_NAME.search(value) and re.fullmatch(r"[A-Za-z_.]+\W*", value)
    return bool(_CALL_OR_TYPE.match(value) or (is_namesake and not is_variable))


def _is_random(run: str) -> bool:
    kinds = [character.isupper() + 2 * character.isdigit() for character in run[:200] if character.isalnum()]
    changes = sum(first != second for first, second in pairwise(kinds))
    return len(set(kinds)) == 3 and changes >= _RANDOM_CHANGES * len(kinds)
