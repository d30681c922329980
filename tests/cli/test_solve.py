import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import pytest

import onceward
from onceward.core.errors import NotFound
from onceward.tasks import export
from onceward.tasks.settings import APPROACHES
from tests.support.chat_server import HANG, ChatServer
from tests.support.tasks import current, play, sums


@pytest.fixture(autouse=True)
def task_file(tmp_path):
    lines = [f"{task.input},{task.target}" for task in sums(3)]
    (tmp_path / "sums.csv").write_text("\n".join(["input,target", *lines]))


def answer(body):
    return play(body["messages"][-1]["content"], wants_json="response_format" in body)


def solving(url, *more, model="m"):
    return ["solve", "sums.csv", "--model", model, "--model-url", url, "--no-embed", *more]


def test_a_killed_run_resumes_with_no_task_lost_or_repeated(cli, tmp_path):
    curating_second = threading.Event()

    def hang_once(body):
        if len(server.requests) == 4:
            curating_second.set()
            return HANG
        return answer(body)

    with ChatServer(hang_once) as server:
        command = [sys.executable, "-m", "onceward", *solving(server.url, "--db", "store.db")]
        with subprocess.Popen(command, cwd=tmp_path) as process:
            reached = curating_second.wait(120)
            process.kill()
        assert reached
        assert "rounds was 1 and is now 2" in cli(*solving(server.url, "--rounds", "2"), status=2).stderr
        run = json.loads(cli(*solving(server.url, "--json", "--out", "out.jsonl")).stdout)
    assert (run["tasks"], run["correct"], run["resumed"]) == (3, 3, 1)
    assert [current(body["messages"][-1]["content"]) for body in server.requests[4:]] == [2, 2, 3, 3]
    assert cli("playbook", "export", "sums-playbook").stdout == (tmp_path / "out.jsonl").read_text()
    assert json.loads(cli("playbook", "audit", "out.jsonl", "--json").stdout)["correct"] == 3


def test_one_command_measures_memory_against_the_control(cli):
    with ChatServer(answer) as server:
        done = cli(*solving(server.url, "--control"))
    assert "0 wins, 0 losses, 3 ties" in done.stdout
    assert "gated-on-targets" in done.stderr
    again = cli("playbook", "compare", "sums-playbook", "sums-playbook-control", "--json")
    assert json.loads(again.stdout)["b"]["cost"]["input_tokens"] == 300


def test_a_control_is_refused_before_any_call_if_no_task_can_be_scored(cli, tmp_path):
    (tmp_path / "sums.csv").write_text("input,answer\nWhat is 1 plus 7000?,7001")
    with ChatServer(answer) as server:
        assert "has a `target`" in cli(*solving(server.url, "--control"), status=2).stderr
    assert server.requests == []


def test_code_that_is_not_contained_is_told_of_even_if_the_run_fails(cli):
    with ChatServer([]) as server:
        done = cli(*solving(server.url, "--run-code", "--no-bubblewrap"), status=2)
    assert done.stderr.startswith("note (not-contained)")


def test_results_never_overwrite_another_file(cli):
    with ChatServer(answer) as server:
        assert (
            "holds no results of this run" in cli(*solving(server.url, "--out", "sums.csv"), status=2).stderr
        )
    assert server.requests == []


@pytest.mark.skipif("ONCEWARD_TEST_MODEL_URL" not in os.environ, reason="ONCEWARD_TEST_MODEL_URL is not set")
@pytest.mark.parametrize("approach", APPROACHES)
def test_every_approach_runs_against_a_real_model_and_resumes_after_a_kill(cli, tmp_path, approach):
    vectors = [f'{task.input},6,"[1, {n}]"' for n, task in enumerate(sums(2))]
    (tmp_path / "vectors.csv").write_text("\n".join(["input,tokens,embedding", *vectors]))
    options = ["--approach", approach, "--max-tokens", "16", "--curator-tokens", "24", "--limit", "2"]
    options += ["--run", "r", "--db", "store.db", "--json"]
    options += ["--embeddings", "vectors.csv"] if "retrieval" in approach else []
    model = os.environ.get("ONCEWARD_TEST_MODEL", "smol")
    arguments = solving(os.environ["ONCEWARD_TEST_MODEL_URL"], *options, model=model)
    with onceward.open(tmp_path / "store.db", embedder=None) as store:
        memory, before = store.memory("default"), []
        with subprocess.Popen([sys.executable, "-m", "onceward", *arguments], cwd=tmp_path) as process:
            while not before and process.poll() is None:
                time.sleep(0.02)
                with suppress(NotFound):
                    before = list(export(memory, "r"))
            process.kill()
        run = json.loads(cli(*arguments).stdout)
        after = list(export(memory, "r"))
    assert (process.returncode, run["resumed"], run["scored"]) == (-signal.SIGKILL, 1, 2)
    assert (after[:1], [row["input"] for row in after]) == (before, [task.input for task in sums(2)])
    assert run["cost"]["output_tokens"] > 0
