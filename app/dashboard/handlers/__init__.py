"""Action handlers. If one raises `UserError`, the dashboard shows its message."""
