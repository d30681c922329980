from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from onceward.actions.diagram import mermaid
from onceward.actions.machine import CONFIRMATIONS, DOUBTED, Kind, Observation, Phase, Standing, step

EVIDENCE_AGAINST = {Kind.NO_EFFECT, Kind.REFUSED}
SPEAKS_FOR_THE_KEY = {Kind.KEY_REFUSED, Kind.RESOLVED_REFUSED, Kind.RESOLVED_NOT_SENT}
histories = st.lists(
    st.builds(
        lambda kind, attempt: Observation(kind, 0, "a cause", attempt),
        st.sampled_from([*Kind, *[Kind.CLAIMED] * 4]),
        st.integers(1, 3),
    ),
    max_size=12,
)


@given(histories)
def test_only_evidence_ends_doubt_and_nothing_undoes_a_completion(history):
    standing = Standing()
    for seen in history:
        after = step(standing, seen)
        if standing.phase is Phase.COMPLETED or seen.kind in CONFIRMATIONS:
            assert after.phase is Phase.COMPLETED
        elif standing.phase in DOUBTED and after.phase not in DOUBTED:
            last_doubt_cleared = seen.kind in EVIDENCE_AGAINST and standing.doubtful == {seen.attempt}
            assert last_doubt_cleared or seen.kind in SPEAKS_FOR_THE_KEY
        else:
            assert after.phase is not Phase.COMPLETED
        standing = after


def test_the_diagram_in_the_docs_is_the_machine():
    page = Path(__file__).parents[2] / "docs" / "architecture.md"

    assert f"```mermaid\n{mermaid()}\n```" in page.read_text(encoding="utf-8")
