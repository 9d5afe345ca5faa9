"""A cache that threads can share."""

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar

T = TypeVar("T")


class Memo:
    """Computes each value once, however many threads ask for it."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, Lock] = {}
        self._values: dict[Hashable, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A job that goes to another process starts afresh."""
        return {"_locks": {}, "_values": {}}

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._locks.setdefault(key, Lock()):
            if key not in self._values:
                self._values[key] = compute()
        value: T = self._values[key]
        return value
