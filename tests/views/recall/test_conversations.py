"""What recall makes of speakers, dates and the turns around a turn."""

from tests.support.embedders import ids


def say(memory, thread, *turns, at=None):
    memory.extend(
        {"id": id, "actor": actor, "text": text, "thread": thread, "at": at} for id, actor, text in turns
    )


def test_a_reply_is_found_by_the_question_before_it_in_its_own_thread(memory):
    say(memory, "a", ("asked", "Ben", "Which instrument do you play?"))
    say(memory, "b", ("elsewhere", "Ada", "The oboe, mostly."))
    memory.recall("instrument")
    say(memory, "a", ("reply", "Ada", "The cello, since school."))

    assert ids(memory.recall("What instrument does Ada play?")) == ["reply", "asked"]


def test_events_that_are_no_turns_bring_no_neighbours(sqlite_memory):
    sqlite_memory.extend(
        {"id": word, "text": word, "actor": "Ada"} for word in ("milk", "passport", "dentist")
    )

    assert ids(sqlite_memory.recall("passport")) == ["passport"]


def test_a_replaced_turn_lends_nothing_to_its_neighbours(sqlite_memory):
    say(sqlite_memory, "a", ("old", "Ben", "Is the code swordfish?"), ("reply", "Ada", "Yes."))
    sqlite_memory.append("Is it ready?", replaces="old")

    assert not sqlite_memory.recall("swordfish").hits


def test_the_speaker_who_is_named_comes_first(sqlite_memory):
    say(sqlite_memory, "a", ("ada", "Ada Byron", "I adopted a dog."))
    say(sqlite_memory, "b", ("ben", "Ben", "I adopted a dog."))

    assert ids(sqlite_memory.recall("What is Ada's dog like?")) == ["ada", "ben"]
    assert ids(sqlite_memory.recall("Did ben adopt a dog?")) == ["ben", "ada"]
    assert ids(sqlite_memory.recall("What did Ada Byron say?")) == ["ada"]


def test_what_others_say_about_a_speaker_counts_too(sqlite_memory):
    say(sqlite_memory, "a", ("about", "Ada", "Ben's birthday is in spring."))
    say(sqlite_memory, "b", ("hello", "Ben", "Hello."))
    say(sqlite_memory, "c", ("other", "Cy", "My birthday is in spring."))

    assert ids(sqlite_memory.recall("When is Ben's birthday?"))[0] == "about"


def test_a_name_that_is_also_a_word_needs_its_capital(sqlite_memory):
    say(sqlite_memory, "a", ("will", "Will", "The train is late."))

    assert "actor" not in sqlite_memory.recall("When will the train come?").hits[0].why
    assert "actor" in sqlite_memory.recall("Which train is Will on?").hits[0].why


def test_a_date_in_the_query_picks_among_many_like_events(sqlite_memory):
    days = [f"2025-{month:02}-{day:02}" for month in range(1, 13) for day in range(1, 29)]
    sqlite_memory.extend({"id": day, "at": f"{day}T12:00", "text": "went running"} for day in days)

    assert ids(sqlite_memory.recall("running on 3 February 2025"))[0] == "2025-02-03"
    assert ids(sqlite_memory.recall("running yesterday", now="2025-06-11T09:00"))[0] == "2025-06-10"
    assert ids(sqlite_memory.recall("What was there on 2025-04-07?")) == ["2025-04-07"]


def test_a_question_about_when_prefers_a_turn_that_says_when(sqlite_memory):
    say(sqlite_memory, "a", ("dated", "Ada", "I moved house last week."))
    say(sqlite_memory, "b", ("undated", "Ada", "I moved house."))

    assert ids(sqlite_memory.recall("When did Ada move house?"))[0] == "dated"


def test_the_user_is_preferred_unless_the_question_is_about_the_assistant(sqlite_memory):
    for role in ("user", "assistant"):
        sqlite_memory.append("Lentil soup for dinner.", id=role, role=role, thread=role)

    assert ids(sqlite_memory.recall("What do I like for dinner?"))[0] == "user"
    assert ids(sqlite_memory.recall("What did you suggest for dinner?"))[0] == "assistant"
