"""What a provider charges and how much its models hold, from the list bundled with genai-prices."""

from dataclasses import dataclass
from typing import Any

from onceward.core.errors import needs_extra
from onceward.models.chat import Usage


@dataclass(frozen=True, slots=True, kw_only=True)
class Price:
    """US dollars for a million tokens. Reading or writing a cache costs as other input unless it is given."""

    input: float
    output: float
    cached: float | None = None
    cache_write: float | None = None

    def of(self, usage: Usage) -> float:
        """Returns the cost of this `usage`, in US dollars."""
        read, written = usage.cached_tokens or 0, usage.cache_write_tokens or 0
        read_price = self.input if self.cached is None else self.cached
        write_price = self.input if self.cache_write is None else self.cache_write
        prompt = (
            (usage.input_tokens - read - written) * self.input + read * read_price + written * write_price
        )
        return (prompt + usage.output_tokens * self.output) / 1e6


def listed_cost(
    usage: Usage | None, model: str, url: str | None, provider: str | None = None
) -> float | None:
    """Looks up a call's cost, if the list knows the model at this address.

    Anyone can serve a model's name.
    """
    listing = _listing(usage, model, url, provider) if usage and (url or provider) else None
    return None if listing is None else float(listing.total_price)


def listed_context_tokens(model: str, url: str) -> int | None:
    listing = _listing(Usage(0, 0), model, url)
    return None if listing is None else listing.model.context_window


def _listing(usage: Usage, model: str, url: str | None, provider: str | None = None) -> Any:
    with needs_extra("chat", "Pricing a model call"):
        import genai_prices

    counted = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cached_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    try:
        if provider:
            return genai_prices.calc_price(counted, model, provider_id=provider)
        return genai_prices.calc_price(counted, model, provider_api_url=url)
    except LookupError:
        return None
