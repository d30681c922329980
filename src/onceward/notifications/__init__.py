"""Word that a person is needed.

A notification is a row in an outbox, written by the transaction that causes it. It points at its item and
holds no text, so forgetting has no copy to reach. It gets its place in the `feed` only after its commit, from
readers who take turns. So writers share no lock, and a cursor cannot pass a write that is still open. For
`delivery`, each receiver has a queue of leased attempts. `waiting` lists what is undecided now.
"""

from onceward.notifications.feed import Notification
from onceward.notifications.webhooks import Webhook

__all__ = ["Notification", "Webhook"]
