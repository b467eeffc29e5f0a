"""The providers of tools: tabs, other MCP servers and the reference library."""
