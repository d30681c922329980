import json

from tests.support.formats import write

LOG = "Date,Time,Level,Ms,Content\n100708,091500,WARN,12,disk \x1b[31mfull\n"


def test_an_ambiguous_log_is_refused_and_the_flag_that_it_names_imports_it(cli, tmp_path):
    write(tmp_path, LOG, "log.csv")
    refused = cli("import", "log.csv", "--no-embed", status=2)
    assert "log.csv, line 2" in refused.stderr
    assert "--time-format ymd" in refused.stderr

    done = cli("import", "log.csv", "--no-embed", "--time-format", "ymd", "--map", "kind=Level")
    assert done.stdout.splitlines() == [
        "log.csv (csv): 1 event added",
        "  mapping: at=Date+Time (year first, in UTC), text=Content, kind=Level; the rest in data",
        "  numbers: Ms",
        "memory 'default': 1 event added",
    ]


def test_an_export_can_be_piped_into_an_import(cli):
    cli("import", "-", "--no-embed", input='{"text": "caf\\u00e9"}')
    lines = cli("export", env={"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}).stdout
    assert json.loads(lines)["text"] == "café"
    report = json.loads(cli("import", "-", "--no-embed", "--json", input=lines).stdout)
    assert (report["added"], report["repeated"], report["files"][0]["format"]) == (0, 1, "native")


def test_an_import_succeeds_when_the_model_is_out_of_reach(cli, tmp_path):
    offline = {
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(tmp_path / "none"),
        "HF_HUB_CACHE": str(tmp_path / "none"),
    }
    report = json.loads(cli("import", "-", "--json", input='{"text": "a"}', env=offline).stdout)
    assert report["added"] == 1
    assert "vectors-missing" in [note["cause"] for note in report["notes"]]


def test_a_question_is_not_asked_of_several_users_at_once(cli, tmp_path):
    memories = [{"id": user, "memory": "Likes tea", "user_id": user} for user in ("ana", "bo")]
    write(tmp_path, json.dumps(memories), "mem0.json")
    assert "2 users" in cli("ask", "--from", "mem0.json", "Who likes tea?", status=2).stderr
