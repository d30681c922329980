"""Declared statistics, which are kept running inside each write, and what every statistic returns."""

from onceward.views.statistics.result import Statistic
from onceward.views.statistics.running import StatisticsKeeper

__all__ = ["Statistic", "StatisticsKeeper"]
