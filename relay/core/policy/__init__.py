"""Decides whether a call may run: rules, consent, tool baselines and confirmation."""
