"""Fitted attributes that follow from the stored ones, and so are computed only when first read."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from fastuml._core.estimator import Estimator

T = TypeVar("T")


class Deriving(Estimator):
    """An estimator with `derived` attributes. A new fit forgets them, and they are never stored."""

    _derived: dict[str, Any]

    def _replace_fit(self, **state: Any) -> None:
        super()._replace_fit(**{"_derived": {}} | state)

    def _update_fit(self, **state: Any) -> None:
        super()._update_fit(**state, _derived={})

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"_derived": {}} if "_derived" in state else state


class derived(Generic[T]):
    """`functools.cached_property` for a `Deriving` estimator. It raises `NotFittedError` early."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute, self.name, self.__doc__ = compute, compute.__name__, compute.__doc__

    def __get__(self, model: Any, owner: type | None = None) -> T:
        if model is None:
            return self  # type: ignore[return-value]
        values: dict[str, T] = vars(model).get("_derived", {})
        if self.name not in values:
            values = (model := model._fitted())._derived
            values[self.name] = self.compute(model)
        return values[self.name]
