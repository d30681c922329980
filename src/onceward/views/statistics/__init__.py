"""Declared statistics, and the result that every statistic returns.

A declared statistic is backfilled once and then updated inside each write (`declared`), so it needs no scan
and outlives retention. It must equal the scan whatever the order of arrival, corrections and forgetting. So
each event's share can be added and taken away again (`contributions`), in sums that do not depend on order
(`tally`). The scan itself is in `onceward.query`.
"""

from onceward.views.statistics.declared import StatisticsProjection
from onceward.views.statistics.result import Statistic

__all__ = ["Statistic", "StatisticsProjection"]
