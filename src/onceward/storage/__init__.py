"""Connections, transactions and migrations, for SQLite and PostgreSQL.

One set of queries serves both databases. `database` holds what they share, and `sqlite` and `postgres` the
few things in which they differ. `migrate` applies one list of migrations, in a transaction with their record.
A store from a newer version, or another program's file, is refused unchanged.

SQLite runs in write-ahead mode and syncs every commit. Its idle connections are closed before a fork, so a
store may be used on both sides; a child that is forked inside a transaction gets a `StorageError`.

On PostgreSQL the cost is round trips. A statement waits in a queue until a result is needed (`pipeline`), so
BEGIN goes with the first read and the writes go with COMMIT. With each read go those that have lately
followed it (`prefetch`). Such a guess is used only for exactly its statement, and only where the transaction
would have seen the same rows.
"""
