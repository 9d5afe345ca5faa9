"""Open what an earlier release stored.

`names` serves the modules that format 1 named. Each other module here is named after a public
package, and its `MIGRATIONS` maps a class to the function that updates its format-1 state in place.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import Any


def migrate(kind: type, state: dict[str, Any]) -> None:
    """Bring the format-1 `state` of a `kind`, which may be a user's subclass, up to date."""
    for base in kind.__mro__:
        root, _, package = base.__module__.partition(".")
        name = f"{__name__}.{package.partition('.')[0]}"
        if root == "fastuml" and find_spec(name) and base in import_module(name).MIGRATIONS:
            import_module(name).MIGRATIONS[base](state)
            return
