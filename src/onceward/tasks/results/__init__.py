"""Results in Dynamic Cheatsheet's row format: writing, reading, auditing and comparing them."""
