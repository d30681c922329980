"""Any table, JSON Lines or text log as events."""
