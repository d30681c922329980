from onceward.ledger.keeper import Keeper


class Traces:
    def __init__(self, *parts: object) -> None: ...


class TraceKeeper(Keeper):
    name = "TraceKeeper"
