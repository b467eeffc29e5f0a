"""Progress reporting for operations on a bundle."""

from collections.abc import Callable

# Called with the name of the stage, the completed amount and the total amount, if it is known.
ProgressCallback = Callable[[str, int, int | None], None]


def ignore_progress(stage: str, completed: int, total: int | None) -> None:
    pass
