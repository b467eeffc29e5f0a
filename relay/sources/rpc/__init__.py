"""The base of the sources that speak JSON-RPC: tabs and MCP servers."""
