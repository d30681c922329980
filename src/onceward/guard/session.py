"""What all the calls through one guard share."""

from dataclasses import dataclass
from datetime import timedelta

from onceward.guard.exchange import Exchanges
from onceward.guard.gate import Gate
from onceward.guard.notices import Notices
from onceward.guard.policy import Policy, Settings
from onceward.guard.upstream import Upstream


@dataclass(frozen=True)
class Options:
    policy: Policy
    timeout: timedelta
    person: str  # who is recorded as answering the client's forms
    notices: Notices


@dataclass(frozen=True)
class Session:
    options: Options
    gate: Gate
    upstream: Upstream
    exchanges: Exchanges

    def timeout_seconds(self, settings: Settings) -> float:
        return (settings.timeout or self.options.timeout).total_seconds()
