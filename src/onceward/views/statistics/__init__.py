from onceward.ledger.keeper import Keeper


class Statistics:
    def __init__(self, *parts: object) -> None: ...


class Statistic:
    def __init__(self, *parts: object) -> None: ...


class StatisticsKeeper(Keeper):
    name = "StatisticsKeeper"
