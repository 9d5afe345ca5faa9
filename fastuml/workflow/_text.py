"""Users' names and values, written so that they stay text in a terminal and in a page."""

from collections.abc import Sequence
from html import escape
from typing import Any

_SHOWN_NAMES = 8


def list_names(names: Sequence[Any]) -> str:
    more = len(names) - _SHOWN_NAMES
    return ", ".join(map(str, names[:_SHOWN_NAMES])) + f" and {more:,} more" * (more > 0)


def printable(text: str) -> str:
    """Control characters must not steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def as_html(text: str) -> str:
    return escape(printable(text))
