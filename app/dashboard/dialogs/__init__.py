"""Modal dialogs. Escape closes any dialog with the result None."""
