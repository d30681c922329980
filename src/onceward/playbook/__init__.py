from onceward.ledger.keeper import Keeper


class Playbook:
    def __init__(self, *parts: object) -> None: ...


class PlaybookKeeper(Keeper):
    name = "PlaybookKeeper"
