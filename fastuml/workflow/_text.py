"""Users' names and values, written so that they stay text in a terminal and in a page."""

from html import escape


def printable(text: str) -> str:
    """Control characters must not steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def as_html(text: str) -> str:
    return escape(printable(text))
