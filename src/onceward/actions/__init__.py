from onceward.ledger.keeper import Keeper


class Actions:
    def __init__(self, *parts: object) -> None: ...


class ActionsKeeper(Keeper):
    name = "ActionsKeeper"
