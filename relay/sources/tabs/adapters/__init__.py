"""One adapter for each wire protocol that a page may speak. The hub's side is JSON-RPC."""
