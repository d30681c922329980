"""The four ways to read a ledger: window, recall, statistics and state."""
