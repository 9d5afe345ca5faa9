"""A fold's rows on their way through a pipeline."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from fastuml._core.parts import Part, Sample, _Kept
from fastuml._data.folds import arrival_order
from fastuml._data.types import Array, MatrixLike
from fastuml.validation._fitting import fit_transform, fresh_copy

_SEED = 0


class Stage(_Kept):
    """The training and held-out rows of a fold, as the next step will see them.

    `origin` holds the positions of the training rows in the user's data.
    """

    def __init__(self, train: Part, test: Part, origin: Array) -> None:
        super().__init__()
        self.train, self.test, self.origin = train, test, origin

    def after(self, step: Any, key: Hashable) -> "Stage":
        """The rows after `step`, which is fitted on the training rows once for each `key`."""

        def advance() -> Stage:
            fitted = fresh_copy(step, self.train)
            train = fit_transform(fitted, self.train.copy_rows(), self.train)
            test = fitted.transform(self.test.copy_rows())
            return Stage(_replace(self.train, train), _replace(self.test, test), self.origin)

        return self.remember(key, advance)

    def shrunk(self, size: int) -> "Stage":
        """With only `size` training rows. Smaller sets lie within larger, and are stratified."""
        if size >= len(self.train):
            return self
        kept = np.sort(self.remember("order", lambda: _arrival_order(self.train))[:size])
        return Stage(Part(self.train.sample, self.train.rows[kept]), self.test, self.origin[kept])

    def seen(self, most: int | None) -> tuple[Part, Array]:
        """The rows on which to measure the training risk, and their `origin`."""
        if most is None or most >= len(self.train):
            return self.train, self.origin

        def draw() -> tuple[Part, Array]:
            kept = np.sort(
                np.random.default_rng(_SEED).choice(len(self.train), most, replace=False)
            )
            return Part(self.train.sample, self.train.rows[kept]), self.origin[kept]

        return self.remember(("seen", most), draw)


def _replace(part: Part, X: MatrixLike) -> Part:
    old = part.sample
    sample = Sample(X, part.pick(old.y), old.labels, part.pick(old.weights), part.pick(old.groups))
    return Part(sample, np.arange(len(part)))


def _arrival_order(part: Part) -> Array:
    sample = part.sample
    codes = None if sample.labels is None else part.pick(sample.y)
    return arrival_order(len(part), codes, part.pick(sample.groups))
