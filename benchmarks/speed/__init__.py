"""Onceward's speed, beside its peers and against its targets. Run it as `python -m benchmarks.speed`."""
