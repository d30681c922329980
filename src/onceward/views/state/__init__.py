from onceward.ledger.keeper import Keeper


class State:
    def __init__(self, *parts: object) -> None: ...


class StateKeeper(Keeper):
    name = "StateKeeper"
