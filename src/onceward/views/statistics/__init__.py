"""Declared statistics, which are kept running inside each write, and what every statistic returns."""

from onceward.views.statistics.declared import StatisticsProjection
from onceward.views.statistics.result import Statistic

__all__ = ["Statistic", "StatisticsProjection"]
