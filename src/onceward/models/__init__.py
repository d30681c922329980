"""Chat models, embedders and token counters."""
