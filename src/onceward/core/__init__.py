"""Events, filters, queries, errors and limits. Nothing here does I/O."""
