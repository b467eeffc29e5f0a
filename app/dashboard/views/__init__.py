"""The views of the main screen. One is visible at a time."""
