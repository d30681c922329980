import subprocess
import sys
from contextlib import closing

import pytest

import onceward
from onceward.storage.connect import open_database

PARENT_CLOSES_WHILE_CHILD_WRITES = """
import os, sys, onceward
store = onceward.open(sys.argv[1], embedder=None)
memory = store.memory("m")
memory.append("before the fork")
child_wrote, parent_closed = os.pipe(), os.pipe()
if not os.fork():
    try:
        memory.append("beside the parent")
        os.write(child_wrote[1], b".")
        os.read(parent_closed[0], 1)
        memory.append("after the parent")
    finally:
        os._exit(0)
os.close(child_wrote[1])
os.read(child_wrote[0], 1)
store.close()
os.write(parent_closed[1], b".")
os.wait()
"""

FORK_DURING_A_WRITE = """
import os, sys, threading, onceward
memory = onceward.open(sys.argv[1], embedder=None).memory("m")
writing, forked = threading.Event(), threading.Event()
def events():
    writing.set()
    forked.wait()
    yield {"text": "the parent's"}
writer = threading.Thread(target=memory.extend, args=[events()])
writer.start()
writing.wait()
if not os.fork():
    for attempt in (lambda: memory.append("the child's"), lambda: onceward.open(sys.argv[1])):
        try:
            attempt()
        except onceward.StorageError as error:
            print(error, flush=True)
    os._exit(0)
os.wait()
forked.set()
writer.join()
"""

CHILD_CLOSES_A_THROWAWAY_STORE = """
import os, sys, onceward
with onceward.open(":memory:", embedder=None) as store:
    store.memory("m").append("kept")
    if not os.fork():
        sys.exit()
    os.wait()
    print(store.memory("m").count().value)
"""


def printed_by(program, *arguments):
    command = [sys.executable, "-c", program, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def texts_in(url):
    with onceward.open(url, embedder=None) as store:
        return [event.text for event in store.memory("m").events()]


def test_a_forked_childs_writes_outlive_its_parent(url):
    printed_by(PARENT_CLOSES_WHILE_CHILD_WRITES, url)

    assert texts_in(url) == ["before the fork", "beside the parent", "after the parent"]


def test_a_child_forked_during_a_transaction_is_refused_the_sqlite_file(sqlite_url):
    assert printed_by(FORK_DURING_A_WRITE, sqlite_url).count("in use when this process was forked") == 2
    assert texts_in(sqlite_url) == ["the parent's"]


def test_a_forked_child_leaves_its_parents_throwaway_store_in_place():
    assert printed_by(CHILD_CLOSES_A_THROWAWAY_STORE) == "1\n"


def test_an_interrupt_while_waiting_to_write_leaves_no_transaction_open(url, monkeypatch):
    with closing(open_database(url, create=True)) as database:
        begin, begun = database.begin, []

        def interrupted(connection, **options):
            begin(connection, **options)
            begun.append(connection)
            raise KeyboardInterrupt

        monkeypatch.setattr(database, "begin", interrupted)
        with pytest.raises(KeyboardInterrupt), database.transaction(write=True):
            pass

        assert not database.in_transaction(begun[0])
