"""The dashboard's state. This package renders nothing and does no I/O."""
