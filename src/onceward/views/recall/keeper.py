"""How forgetting, retention and `verify` reach recall's stored terms and vectors."""

from onceward.ledger.keeper import Keeper


class RecallKeeper(Keeper):
    name = "vectors"
