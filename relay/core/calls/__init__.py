"""The life cycle of a call, from its request to its response. Start with `dispatcher`."""
