import pytest

from onceward.testing import FaultyService


@pytest.mark.parametrize(("profile", "records"), [("ietf", 1), ("stripe", 1), (None, 2)])
def test_a_duplicate_is_saved_only_by_a_service_without_keys(profile, records):
    with FaultyService(profile) as service:
        service.duplicate()
        service.send("k", {"n": 1})

        assert len(service.records) == records


@pytest.mark.parametrize(
    ("fault", "before", "after"), [("lose_request", 0, 0), ("lose_reply", 1, 1), ("delay", 0, 1)]
)
def test_three_faults_look_alike_to_the_client(fault, before, after):
    with FaultyService() as service:
        getattr(service, fault)()
        with pytest.raises(TimeoutError):
            service.send("k", {"n": 1}, timeout_seconds=0.02)
        service.wait_for(1)

        assert len(service.records) == before
        service.release()
        assert len(service.records) == after
        assert bool(service.look_up("k")) == bool(after)


def test_a_key_that_is_forgotten_or_past_its_retention_saves_again(clock):
    with FaultyService(clock=clock) as service:
        ids = [service.send("k", {})["id"], service.send("k", {})["id"]]
        service.forget_keys()
        ids.append(service.send("k", {})["id"])
        clock.advance(hours=24)
        ids.append(service.send("k", {})["id"])

    assert ids == [1, 1, 2, 3]
