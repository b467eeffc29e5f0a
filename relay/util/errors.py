"""The exception that is shown to the user as a message instead of a traceback."""


class UserError(Exception):
    """An error that the user can fix. The message names the cause and the next step."""
