"""Exact statistics over the whole history: computed when asked for, or declared and kept running."""

from onceward.views.statistics.api import Statistics
from onceward.views.statistics.result import Statistic
from onceward.views.statistics.running import StatisticsKeeper

__all__ = ["Statistic", "Statistics", "StatisticsKeeper"]
