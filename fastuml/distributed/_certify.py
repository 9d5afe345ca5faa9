"""The local `certify`, fed by the workers.

Each block is boiled down to a label, a prediction and a hash for each row. One worker joins those
and applies the rules of the local function, so the certificate is the same.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastuml._core.blocks import Deferred, Pool, combine, count_rows, in_block, require_same_rows
from fastuml._data import encode_labels, factorize
from fastuml._data.types import Array, CostLike, MatrixLike, VectorLike
from fastuml.certificates import _overlap
from fastuml.certificates._certificate import Certificate
from fastuml.certificates._certify import answer_request, check_request, require_classifier
from fastuml.certificates._seed import hash_holdout
from fastuml.distributed._collections import cut
from fastuml.distributed._pool import DaskPool


class _Evidence(NamedTuple):
    """Of one block. The first three are distinct values, and each row's position among them."""

    y: tuple[Array, Array]
    predicted: tuple[Array, Array]
    groups: tuple[Array, Array] | None
    seeds: Array
    hashes: list[tuple[Array, float] | None]  # and the level, for each fingerprinted part


@dataclass
class _Recording:
    """Stands in for the model, whose predictions are already made."""

    predicted: Array

    def predict(self, X: None) -> Array:
        return self.predicted


def certify(
    model: Any,
    X: Any,
    y: Any,
    *,
    cost: CostLike = None,
    delta: float = 0.05,
    n_models: int = 1,
    groups: Any = None,
    class_prior: Any = None,
    method: str = "auto",
) -> Certificate:
    """`fastuml.certify` for a holdout in a Dask collection, with the same rules and result.

    `y` and `groups` are cut at the same rows as `X`, or are in memory. A group may span blocks.
    One worker needs about a hundred bytes for each row of the holdout.

    Examples
    --------
    >>> import dask.array as da
    >>> from sklearn.dummy import DummyClassifier
    >>> model = DummyClassifier().fit([[0]], ["ham"])
    >>> certify(model, da.zeros((200, 1), chunks=50), ["ham"] * 190 + ["spam"] * 10)
    Certificate(risk=0.05, upper=0.0833..., n=200, delta=0.05, method='binomial')
    """
    request = check_request(delta, n_models, method, None)
    require_classifier(model)
    if y is None:
        raise ValueError("This call requires y to be passed, but the target y is None.")
    pool = DaskPool()
    columns, shared = cut(pool, X, y=y, groups=groups), pool.share(model)
    evidence = [
        pool.defer(in_block(i, _examine), shared, *block)
        for i, block in enumerate(zip(*columns, strict=True))
    ]
    judge = partial(_judge, request, cost, class_prior)
    certificate, overlaps, sizes = pool.fetch(pool.defer(judge, shared, *evidence))[0]
    for part, overlap in overlaps.items():
        overlap.refuse(partial(_surprisal, pool, shared, columns[0], sizes, part))
    return certificate  # type: ignore[no-any-return]


def _examine(model: Any, X: MatrixLike, y: VectorLike, groups: VectorLike) -> _Evidence | None:
    require_same_rows(X, y=y, groups=groups)
    if not count_rows(X):
        return None
    return _Evidence(
        encode_labels(y),
        factorize(model.predict(X), name="The model's prediction"),
        None if groups is None else factorize(groups, name="groups"),
        hash_holdout(X),
        [each and (each.hashes, each.level) for each in _overlap.read_holdout(model, X)],
    )


def _judge(
    request: Any, cost: CostLike, class_prior: Any, model: Any, *evidence: _Evidence | None
) -> tuple[Certificate, dict[int, _overlap.Overlap], list[int]]:
    """The certificate, what each fingerprinted part says against it, and the size of each block."""
    if not (blocks := [block for block in evidence if block is not None]):
        raise ValueError("X has no rows.")
    y, predicted, groups, seeds, hashes = zip(*blocks, strict=True)
    recording = _Recording(_join(predicted))
    if hasattr(model, "classes_"):
        vars(recording)["classes_"] = model.classes_
    certificate = answer_request(
        request._replace(hashes=lambda: np.concatenate(seeds)),
        recording,
        None,
        _join(y),
        cost,
        None if groups[0] is None else _join(groups),
        class_prior,
    )
    overlaps = {}
    parts = zip(_overlap._fingerprinted(model, list), zip(*hashes, strict=True), strict=True)
    for number, ((part, _), readings) in enumerate(parts):
        if all(readings):
            joined = np.concatenate([reading[0] for reading in readings])
            overlaps[number] = _overlap.find_overlap(part, joined, readings[0][1])
    return certificate, overlaps, [len(block.y[1]) if block else 0 for block in evidence]


def _join(parts: tuple[tuple[Array, Array], ...]) -> Array:
    """Values of different kinds stay as they are, where NumPy would make text of them all."""
    kinds = {values.dtype.kind for values, _ in parts}
    dtype = None if len(kinds) == 1 else object
    return np.concatenate([values[codes] for values, codes in parts], dtype=dtype)


def _surprisal(
    pool: Pool, model: Deferred, blocks: list[Deferred], sizes: list[int], part: int, row: int
) -> float:
    """How rare the holdout's `row` is, among the rows of all blocks."""
    home = int(np.searchsorted(np.cumsum(sizes), row, side="right"))
    features = {
        i: pool.defer(partial(_features, part), model, block)
        for i, block in enumerate(blocks)
        if sizes[i]
    }
    own = pool.defer(partial(_overlap.dense_row, row=row - sum(sizes[:home])), features[home])
    counts = [pool.defer(_overlap.count_agreeing, each, own) for each in features.values()]
    return _overlap.surprisal(pool.fetch(combine(pool, counts, np.add))[0], sum(sizes))


def _features(part: int, model: Any, X: MatrixLike) -> MatrixLike:
    reading = list(_overlap.read_holdout(model, X))[part]
    return reading and reading.features
