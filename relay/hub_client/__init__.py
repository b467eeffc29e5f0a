"""The client side of the hub's socket: start-up, liveness, and the proxy and control protocols."""
