"""Text formatting and base widgets that the other widget packages share."""
