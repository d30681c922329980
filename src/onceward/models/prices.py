"""What a provider charges and how much its models hold, from the list bundled with genai-prices."""

from dataclasses import dataclass
from typing import Any

from onceward.core.errors import needs_extra
from onceward.models.chat import Usage


@dataclass(frozen=True, slots=True, kw_only=True)
class Price:
    """US dollars for a million tokens. Cached input costs as much as other input unless it is given."""

    input: float
    output: float
    cached: float | None = None

    def of(self, usage: Usage) -> float:
        cached = usage.cached_tokens or 0
        cached_price = self.input if self.cached is None else self.cached
        fresh = usage.input_tokens - cached
        return (fresh * self.input + cached * cached_price + usage.output_tokens * self.output) / 1e6


def listed_cost(usage: Usage, model: str, url: str) -> float | None:
    """None unless the list knows this model at this address: its name alone says nothing of who serves it."""
    listing = _listing(usage, model, url)
    return None if listing is None else float(listing.total_price)


def listed_context_tokens(model: str, url: str) -> int | None:
    listing = _listing(Usage(0, 0), model, url)
    return None if listing is None else listing.model.context_window


def _listing(usage: Usage, model: str, url: str) -> Any:
    with needs_extra("chat", "Pricing a model call"):
        import genai_prices

    counted = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cached_tokens,
    )
    try:
        return genai_prices.calc_price(counted, model, provider_api_url=url)
    except LookupError:
        return None
