"""The values that every other package shares. Nothing here does I/O.

Input is checked once, on its way in, and becomes a frozen value that the rest can trust: an event (`events`),
a filter (`keywords`, `filters`, `conditions`) or a typed query (`queries`). A fault is an error with a stable
code (`errors`). A result that is less than it should be carries a `Note` (`results`) with a stable cause
(`causes`), and a long list comes in `pages`.

`messages` converts providers' chat messages. `dates`, `periods`, `mentioned_dates` and `time_spellings` read
times as people and logs write them.
"""
