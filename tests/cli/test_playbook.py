import json


def test_a_person_reviews_decides_and_goes_back(cli, sqlite_memory):
    def playbook(*arguments, **options):
        return cli("playbook", *arguments, "--memory", "test", **options)

    sqlite_memory.playbook.propose([{"op": "add", "text": "Use \x1b[31mmetres."}], by="model", hold=True)
    assert "Use \\x1b[31mmetres." in playbook("show", "--status", "pending").stdout
    assert "status: pending" in playbook("show", "L1").stdout
    assert "look at it again" in playbook("approve", "L1", "--expect", "7", status=2).stderr
    playbook("approve", "L1", "--by", "ana", "--expect", "1")
    assert "L1: pending -> active, approved" in playbook("diff").stdout
    playbook("reject", "L1", "--reason", "We use feet", "--by", "ben")
    playbook("rollback", "2", "--by", "ana")
    versions = json.loads(playbook("history", "--json").stdout)["versions"]
    assert [(version["action"], version["by"]) for version in versions[:2]] == [
        ("rollback", "ana"),
        ("reject", "ben"),
    ]
    assert sqlite_memory.playbook.get("L1").status == "active"


def test_results_that_are_not_there_are_named(cli):
    assert "there is no file gone.jsonl" in cli("playbook", "audit", "gone.jsonl", status=2).stderr
