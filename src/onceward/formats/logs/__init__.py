"""Reads any table, JSON Lines or text log as events.

One value can be ambiguous where its column is not: 01/02/2025, or 1,234. So a first pass learns from whole
columns which is the time (`time_choice`, `times`), which the text (`mapping`) and which are numbers
(`cells`), and a second reads the rows. Where nothing settles a doubt, the import stops and names the option
that does.
"""
