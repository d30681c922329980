from onceward.ledger.keeper import Keeper


class Recall:
    def __init__(self, *parts: object) -> None: ...


class Recalled:
    def __init__(self, *parts: object) -> None: ...


class Indexed:
    def __init__(self, *parts: object) -> None: ...


class RecallKeeper(Keeper):
    name = "RecallKeeper"
