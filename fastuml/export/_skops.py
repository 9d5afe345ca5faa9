"""The types that a stored model may hold."""

from collections.abc import Iterator
from importlib import import_module

import fastuml
from fastuml._core.storage import Versioned

# What is stored without being a `Versioned`, or is imported only on opening a file of format 1.
_OTHERS = (
    "fastuml._formats.workflow.RowMemory",
    "fastuml.certificates.TrainingBound",
    "fastuml.costs.CostScorer",
    "fastuml.preprocessing.Schema",
    "fastuml.validation.Layout",
)


def trusted_types() -> list[str]:
    """List the types of fastuml that skops must trust to open a stored model or report.

    Loading any of them sets attributes and checks arrays, and runs no code from the file.

    Returns
    -------
    list of str
        The sorted names, for the `trusted` argument of ``skops.io.load``.

    Examples
    --------
    >>> import skops.io
    >>> from fastuml import GaussianNB
    >>> stored = skops.io.dumps(GaussianNB().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]))
    >>> skops.io.loads(stored, trusted=trusted_types()).predict([[4.5]]).tolist()
    ['b']
    """
    for name in vars(fastuml)["__all__"]:  # a class is a subclass only once it has been imported
        getattr(fastuml, name)
    ours = (kind for kind in _descendants(Versioned) if kind.__module__.startswith("fastuml."))
    exported = (k for k in ours if getattr(import_module(k.__module__), k.__name__, None) is k)
    return sorted({*_OTHERS, *(f"{kind.__module__}.{kind.__name__}" for kind in exported)})


def _descendants(kind: type) -> Iterator[type]:
    children: list[type] = kind.__subclasses__()
    for child in children:
        yield child
        yield from _descendants(child)
