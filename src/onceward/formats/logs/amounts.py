"""The ways in which tables and bank statements spell a number."""

import math
import re
from functools import lru_cache

POINT, COMMA = "point", "comma"
_CURRENCY = (
    r"[$€£¥₹₩₽₺₪]|(?:US|R|A|AU|C|CA|NZ|HK|S)\$|kr\.?|Rs\.?|zł|Kč"
    r"|AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HKD|HUF|INR|JPY|MXN|NOK|NZD|PLN|SEK|SGD|USD|ZAR"
)
_MEASURE = (
    r"[kmcµn]m|[km]g|[mµn]s|sec|min|°[CF]?|[kMGT]i?B|[kM]Wh?|[kMG]?Hz|km/h|m/s|mph|[kh]Pa"
    r"|bar|psi|lbs?|ft|ml|ppm"
)
# These count only after a space, since 1990s and 12A are no measures.
_LETTER_MEASURE = "[gmshlLVAWK]"
UNIT = re.compile(f"{_CURRENCY}|%|{_MEASURE}|{_LETTER_MEASURE}")
_SHAPE = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−–])?\s?(?P<before>(?:{_CURRENCY}|%)(?![a-zA-Z]))?\s?"
    r"(?P<inner_open>(?<!^)(?<!\()\()?(?P<inner_sign>[-−])?"
    r"(?P<digits>[.,]?[0-9][0-9.,'’\s]{0,40}?(?:[eE][-+]?[0-9]{1,3})?)(?:[.,][-–—]{1,2})?(?(inner_open)\))"
    rf"(?P<early_sign>(?<=[.,]\d\d)\s?[-+](?=\s?\S))?"
    rf"\s?(?P<after>{_CURRENCY}|%|{_MEASURE}|(?<=\s){_LETTER_MEASURE})?"
    r"(?P<last_sign>(?<=[.,]\d)-|(?<=[.,]\d\d)[-+]|(?<=[.,]\d\d )[-+])?(?(open)\))"
    r"(?:\s?(?P<side>(?i:[CD]r)|OD|(?<=[.,]\d\d )[CDSH])\.?)?"
)
# A looser and far quicker pattern, which matches every amount that has no line break.
LIKE_AN_AMOUNT = (
    rf"[^\w\n]{{0,3}}+(?:(?=[A-Zkz])(?:{_CURRENCY})[^\w\n]{{0,4}}+|[^\w\n]{{0,4}}+)"
    r"\d(?>[\d.,'’．，]|[^\S\n])*+(?:[eE][-+]?\d++)?[^\d\n]{0,12}+"
)
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_DIGITS = {
    POINT: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[,'’\s]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:\.\d+)?{_EXPONENT}"
    ),
    COMMA: re.compile(rf"(?:\d+|[1-9]\d{{0,2}}(?:[.'’\s]\d{{3}})+)(?:,\d+)?{_EXPONENT}"),
}
# An IP address, or a code such as EUR100.
_NO_AMOUNT = re.compile(r"[0-9]{1,3}(\.[12][0-9][0-9]){3}|([A-Z]{3}|kr|Rs)\d+")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
CREDIT, DEBIT = "credits", "debits"


class Amount:
    """A cell that may be a number. `values` has what it is worth by each decimal mark that fits it."""

    def __init__(self, shape: re.Match[str]) -> None:
        self._shape = shape
        self.values = {mark: value for mark in _DIGITS if (value := self._value(mark)) is not None}
        self.unit: str = shape["before"] or shape["after"] or ""
        # OD is overdrawn, and German statements write Soll and Haben.
        self.side = shape["side"] and (CREDIT if shape["side"][0] in "cCH" else DEBIT)

    def _value(self, mark: str) -> float | None:
        shape, digits = self._shape, self._shape["digits"]
        if not _DIGITS[mark].fullmatch(digits):
            return None
        plain = re.sub(r"[,'’\s]" if mark == POINT else r"[.'’\s]", "", digits).replace(",", ".")
        value = int(plain) if plain.isdigit() else float(plain)
        if not math.isfinite(value) or (shape["open"] and digits.isdigit() and not shape["before"]):
            return None  # accountants write a debt as (12.50), but (12) is as likely a footnote
        signs = filter(
            None, shape.group("open", "sign", "inner_open", "inner_sign", "early_sign", "last_sign")
        )
        return -value if any(sign.strip() != "+" for sign in signs) else value

    @property
    def is_label(self) -> bool:
        """Such as 007, a hash or a telephone number, which would be changed as a number."""
        digits = self._shape["digits"]
        if re.match(r"0\d|(?=.{4})\d+[eE]\d+$", digits):
            return True
        if self._shape["sign"] == "+" and re.match(r"\d{9}", digits):
            return True
        return any(isinstance(value, int) and abs(value) > 2**53 for value in self.values.values())


def amount_in(cell: str) -> Amount | None:
    return _amount_in(cell) if len(cell) <= 50 else None


@lru_cache(maxsize=4_096)
def _amount_in(cell: str) -> Amount | None:
    shape = _SHAPE.fullmatch(cell if cell.isascii() else cell.translate(_FULL_WIDTH))
    if not shape or _NO_AMOUNT.fullmatch(cell):
        return None
    return amount if (amount := Amount(shape)).values else None
