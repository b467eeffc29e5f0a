"""The user-facing programs: the command line, the dashboard and the demo."""
