import json

import pytest

from onceward import InvalidInput
from onceward.formats import import_files, limits
from onceward.formats.parsers import json_stream
from tests.support.formats import causes, imported, skipped, write
from tests.support.histories import MARCH_1, zipped
from tests.support.histories import telegram_chat as chat
from tests.support.histories import telegram_message as message


def read(tmp_path, export, **options):
    return imported(tmp_path, json.dumps(export, indent=1), "result.json", **options)


def test_a_chat_gives_speakers_times_replies_and_plain_words(tmp_path):
    formatted = ["See ", {"type": "text_link", "text": "this", "href": "https://a.example"}, "!"]
    call = {"id": 4, "type": "service", "date_unixtime": str(MARCH_1 + 4), "actor": "Bo", "actor_id": "user2"}
    events, report = read(
        tmp_path,
        chat(
            7,
            "Bo",
            message(1, formatted),
            message(2, "", "Bo", photo="photos/1.jpg", width=9, reply_to_message_id=1),
            message(3, "", poll={"question": "Soup?", "total_voters": 2}),
            call | {"action": "phone_call", "duration_seconds": 60, "text": ""},
            {"id": 5, "type": "unsupported"},
        ),
    )
    assert [(e["kind"], e["actor"], e.get("text"), e.get("data")) for e in events] == [
        ("message", "Ida", "See this (https://a.example)!", None),
        ("message", "Bo", None, {"reply_to": events[0]["id"], "media": "photo"}),
        ("message", "Ida", "Soup?", {"poll": {"question": "Soup?", "total_voters": 2}, "media": "poll"}),
        ("notice", "Bo", "phone call", {"action": "phone_call", "duration_seconds": 60}),
    ]
    assert (events[0]["at"], events[0]["thread"]) == ("2024-03-01T08:00:01Z", "Bo")
    assert skipped(report) == {"unsupported": 1}


@pytest.mark.parametrize("sort_keys", [False, True])
def test_an_account_gives_its_chats_alone(tmp_path, sort_keys):
    saved = {"type": "saved_messages", "id": 1, "messages": [message(1, "Buy salt")]}
    account = {
        "about": "Here is the data you requested.",
        "personal_information": {"phone_number": "+1 555 0100"},
        "profile_pictures": [{"date": "2020-01-01T00:00:00", "photo": "a.jpg"}],
        "contacts": {"about": "", "list": [{"first_name": "Cy", "date": "2020-01-01T00:00:00"}]},
        "chats": {"about": "", "list": [saved, chat(2, "Bo", message(2, "Hi")), chat(3, "Cy")]},
        "left_chats": {"about": "", "list": [chat(4, "Bo", message(2, "Hi"))]},
    }
    files = {
        "Export/result.json": json.dumps(account, sort_keys=sort_keys),
        "Export/files/pay.csv": "a,b\n1,2",
    }
    events, report = imported(tmp_path, zipped(files), "export.zip")
    assert [(event["thread"], event["text"]) for event in events] == [
        ("saved messages", "Buy salt"),
        ("Bo (2)", "Hi"),
        ("Bo (4)", "Hi"),
    ]
    assert (skipped(report), len(report.skipped_files)) == ({"account": 3, "empty-conversation": 1}, 1)


def test_the_account_adds_to_one_chat_only_what_is_new_or_edited(store, tmp_path):
    edited = message(1, "At nine", edited_unixtime=str(MARCH_1 + 60))
    exports = (chat(7, "Bo", message(1, "At ten"), message(2, "Fine")),)
    exports += ({"chats": {"list": [chat(7, "Bo", edited, message(2, "Fine"), message(3, "Here"))]}},) * 2
    assert [import_files(store, "t", write(tmp_path, json.dumps(e), "r.json")).added for e in exports] == [
        2,
        2,
        0,
    ]
    assert [event.text for event in store.memory("t").events()] == ["At nine", "Fine", "Here"]


def test_an_old_export_has_local_times_and_a_deleted_account_no_name(tmp_path):
    old = chat(7, None, message(1, "Hi", None, date_unixtime=None, edited="1970-01-01T01:00:00"))
    (event,), report = read(tmp_path, old, timezone="Europe/Oslo")
    assert (event["at"], event["actor"], event.get("data")) == ("2024-03-01T08:00:00Z", "user1", None)
    assert (causes(report), causes(read(tmp_path, old)[1]) - causes(report)) == (
        {"speaker-unknown"},
        {"zone-assumed"},
    )


@pytest.mark.parametrize("block", range(40, 44))
def test_telegrams_own_escapes_are_read_wherever_a_block_ends(tmp_path, monkeypatch, block):
    monkeypatch.setattr(json_stream, "_BLOCK_CHARACTERS", block)
    written = json.dumps(chat(7, "Bo", message(1, "?"))).replace("?", r"\x1B\\x41" * 30)
    assert imported(tmp_path, written, "result.json")[0][0]["text"] == "\x1b\\x41" * 30


def test_a_chat_may_be_longer_than_a_record(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_CHARACTERS", 1_000)
    assert read(tmp_path, chat(7, "Bo", *(message(n, "Hi") for n in range(1, 101))))[1].added == 100


def test_an_export_that_is_cut_off_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match="cut off"):
        imported(tmp_path, json.dumps(chat(7, "Bo", message(1, "Hi"), message(2, "Ho")))[:-2], "result.json")


def test_an_export_as_web_pages_says_how_to_get_json(tmp_path):
    page = "<!DOCTYPE html>\n<html><head><title>Exported Data</title></head><body>Hi</body></html>"
    for content, name in ((page, "messages2.html"), (zipped({"Chat/messages.html": page}), "chat.zip")):
        with pytest.raises(InvalidInput, match="choose the format JSON"):
            imported(tmp_path, content, name)
