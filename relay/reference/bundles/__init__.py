"""Downloads, unpacks, indexes, stores and removes reference bundles."""
