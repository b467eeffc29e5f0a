"""Synchronous notifications, by which a lower layer reaches a higher one."""

from collections.abc import Callable
from typing import Generic, TypeVarTuple

ArgumentTypes = TypeVarTuple("ArgumentTypes")


class Signal(Generic[*ArgumentTypes]):
    """`emit` calls the subscribers in the order of their subscription."""

    def __init__(self) -> None:
        self._subscribers: list[Callable[[*ArgumentTypes], object]] = []

    def subscribe(self, subscriber: Callable[[*ArgumentTypes], object]) -> None:
        self._subscribers.append(subscriber)

    def emit(self, *args: *ArgumentTypes) -> None:
        for subscriber in self._subscribers:
            subscriber(*args)
