"""The web inspector: pages that are drawn on the server.

A page reaches the store only through endpoints (`visit`), so rights are checked as for the API. Whatever a
person can decide is read as a *case*: the item, its version, the decisions that are open and the last one
made. Forms and confirmations are drawn from cases, and a decision is sent under an idempotency key made from
its own content.
"""
