from onceward.cli.options import AsJson, Db, open_store
from onceward.cli.output import say, say_json


def command(db: Db = None, as_json: AsJson = False) -> None:
    """List the memories in the store."""
    with open_store(db) as store:
        names = store.memories()
    if as_json:
        say_json(names)
        return
    for name in names:
        say(name)
