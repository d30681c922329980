import pytest

from onceward.models.tokens import estimate_tokens

PROSE = (
    "I went to the workshop on Friday and they told me that the pump would be ready by the end of the month, "
    "so we can stop renting the spare one. Have you heard anything about the valves?"
)
# Each text, and the larger of its counts by OpenAI's cl100k_base and o200k_base.
COUNTED = {
    PROSE: 41,
    "三号泵压力过高，请立即关闭阀门。": 17,
    "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08": 43,
    "for (int i = 0; i < n; ++i) { total += xs[i] * w->scale; }": 27,
    "🎉👍🏽🔥🚀": 15,
    "Давление в насосе превысило предел": 16,
    "ፓምፑ ተበላሽቷል": 27,
    "2026-03-18T12:00:00Z\tR02-M1-N0-C:J12-U11\n": 26,
}


@pytest.mark.parametrize(("text", "real"), COUNTED.items(), ids=range(len(COUNTED)))
def test_the_estimate_errs_high(text, real):
    assert estimate_tokens(text) >= real


def test_on_english_prose_it_errs_only_a_little():
    assert estimate_tokens(PROSE) <= 1.15 * COUNTED[PROSE]


def test_nothing_costs_nothing_and_half_an_emoji_is_counted():
    assert estimate_tokens("") == 0
    assert estimate_tokens("\ud83d") == 3
