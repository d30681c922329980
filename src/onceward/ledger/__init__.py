"""The append-only record of one memory, from which every view can be rebuilt.

*Writing.* A write locks the memory's head row, which gives out `seq`; a database sequence would not do, since
its order is not the order of commits. `appender` stores the events, and each `projection` that must stay
current follows in the same transaction. Slower work is queued in `jobs`. `admission` keeps one memory's
waiting threads from using up the connections.

*Reading.* Each process keeps a `catalog` of each memory that it reads: times, names, tags and data as numpy
`columns`, without the text, so that a filter is a mask. A `snapshot` catches the indexes up to one instant
and locks them, so no model may run inside one. If it is slow, other reads use a spare set (`cache`). Indexes
are built in `blocks`, and a full block is stored as *segments*, which are only a cache.

*Removing.* `forgetting` and `retention` go through the projections too. A removal rewrites the `segments`
that hold its events, moves the memory's *epoch* and logs the positions, which each process then takes out of
its indexes. A deletion never trusts an index: `selection` tests each row again.

*Restores.* A restored ledger can grow to the same `seq` again, so no counter tells it from the original. Each
append therefore draws a random *mark*, and a process that cannot find the mark that it last saw drops its
indexes (`lineage`).

`blobs`, `checkpoints`, `records`, `stored_responses` and `outbox` hold what upper layers store. They are here
so that forgetting reaches it without those layers.
"""
