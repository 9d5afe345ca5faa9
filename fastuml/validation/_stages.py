"""A fold's rows on their way through a pipeline."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastuml._data.dataset import Dataset
from fastuml._data.folds import arrival_order
from fastuml._data.memo import Memo
from fastuml._data.types import Array
from fastuml.validation._fitting import copy_rows, fit_step, fresh_copy

_SEED = 0


@dataclass(frozen=True)
class Stage:
    """The training and held-out rows of a fold, as the next step will see them.

    `origin` holds the positions of the training rows in the user's data.
    """

    train: Dataset
    test: Dataset
    origin: Array
    memo: Memo = field(default_factory=Memo)

    def after(self, step: Any, key: Hashable) -> "Stage":
        """The rows after `step`, which is fitted on the training rows once for each `key`."""

        def advance() -> Stage:
            fitted = fresh_copy(step, self.train)
            train = fit_step(fitted, copy_rows(self.train), self.train, is_last=False)
            test = fitted.transform(copy_rows(self.test))
            return Stage(self.train.with_X(train), self.test.with_X(test), self.origin)

        return self.memo.remember(key, advance)

    def shrunk(self, size: int) -> "Stage":
        """With only `size` training rows. Smaller sets lie within larger, and are stratified."""
        if size >= len(self.train):
            return self
        kept = np.sort(self.memo.remember("order", self._arrival_order)[:size])
        return Stage(self.train.view(self.train.rows[kept]), self.test, self.origin[kept])

    def sample(self, max_rows: int | None) -> tuple[Dataset, Array]:
        """The rows on which to measure the training risk, and their `origin`."""
        if max_rows is None or max_rows >= len(self.train):
            return self.train, self.origin

        def draw() -> tuple[Dataset, Array]:
            kept = np.sort(np.random.default_rng(_SEED).choice(len(self.train), max_rows, False))
            return self.train.view(self.train.rows[kept]), self.origin[kept]

        return self.memo.remember(("sample", max_rows), draw)

    def _arrival_order(self) -> Array:
        train = self.train
        codes = None if train.labels is None else train.pick(train.y)
        return arrival_order(len(train), codes, train.pick(train.groups))
