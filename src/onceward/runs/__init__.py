"""Playing scripts, and the instruments that say whether a run can be trusted: comparison and audit."""
