"""The connection bar, the sparklines and the setup guide."""
