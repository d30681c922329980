"""Other products' exports as events."""
