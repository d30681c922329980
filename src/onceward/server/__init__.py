"""The HTTP API and MCP: two ways in to one table of endpoints, behind the same tokens and rights."""
