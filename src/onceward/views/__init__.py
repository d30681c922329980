"""The four ways to read a ledger, each with its own result and its own way of failing.

`window` keeps the recent turns and says what was cut. `recall` finds a few events among many, and cannot
count. `statistics` are exact, and say what they cover. `state` knows what is true now and what was true when.
None imports another, and none stands in for another that failed.
"""
