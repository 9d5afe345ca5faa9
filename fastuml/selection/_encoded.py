"""Selection among the columns of a raw frame, each of which may encode to many features."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastuml._data.types import Array
from fastuml.selection._scorer import SubsetScorer


class EncodedScorer(SubsetScorer):
    """`inner` scores features, and `sources` gives the column that each feature came from."""

    def __init__(self, inner: SubsetScorer, sources: Array, n_columns: int) -> None:
        ends = np.bincount(sources, minlength=n_columns).cumsum()
        self.inner, self.features = inner, np.split(sources.argsort(kind="stable"), ends[:-1])

    def risk(self, subset: Array) -> float:
        return self.inner.risk(self._encode(subset))

    def snapshot(self, subset: Array) -> Any:
        return self.inner.snapshot(self._encode(subset))

    def standard_errors(self, snapshots: Sequence[Any]) -> Array:
        return self.inner.standard_errors(snapshots)

    def scan_groups(self, subset: Array, groups: Sequence[Array], sign: int) -> Array:
        # A column that the encoder leaves out, such as an identifier, joins last and leaves first.
        encoded, risks = list(map(self._encode, groups)), np.full(len(groups), sign * np.inf)
        if used := [position for position, features in enumerate(encoded) if len(features)]:
            risks[used] = self.inner.scan(self._encode(subset), [encoded[i] for i in used], sign)
        return risks

    def _encode(self, columns: Array) -> Array:
        return np.concatenate([columns[:0], *(self.features[j] for j in columns.tolist())])
