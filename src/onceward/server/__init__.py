"""The HTTP API, MCP and the inspector: three ways in to one table of `endpoints`.

An `endpoint` is a function whose signature is its schema, so routes and the OpenAPI document are derived from
it. Every call goes through `service`, which checks the caller's `tokens` and rights in one place. A request
waits in its memory's queue (`lanes`) before it takes a thread or a connection. A server keeps nothing outside
the database, `idempotency` keys included, so any number can share one.
"""
