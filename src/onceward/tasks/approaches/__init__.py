"""The ways in which earlier tasks reach the next one."""
