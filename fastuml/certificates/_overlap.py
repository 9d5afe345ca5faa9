"""Tell a holdout that shares rows with the training set from one that merely resembles it.

Discrete and duplicate-heavy data repeat rows by chance, so a match proves nothing. But if both
samples come independently from one source, a repeated row is as likely to be repeated within a
sample as across the two. Training rows passed off as a holdout are repeated only across.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from fastuml._data import check_features
from fastuml._data.fingerprint import Fingerprint, sampled_positions, take_fingerprint
from fastuml._data.hashing import cell_numbers, hash_rows
from fastuml._data.types import Array, Matrix, MatrixLike

FALSE_ALARM = 1e-3  # a Chernoff bound; honest holdouts are refused far less often
_TILTS = np.geomspace(0.02, 20, 40)[:, None]
_MEMBERS = (
    "best_estimator_",
    "estimator_",
    "estimator",
    "estimators_",
    "estimators",
    "calibrated_classifiers_",
)


class Reading(NamedTuple):
    """A holdout as one fingerprinted part of a model reads it, and its false-alarm level."""

    part: Any
    features: Matrix
    hashes: Array
    level: float


class Overlap(NamedTuple):
    """A leak if it `is_certain`, or if there are `suspects` and all are rarer than `rarity`."""

    complaint: str
    is_certain: bool
    suspects: list[int]
    rarity: float

    def refuse(self, surprisal_of: Callable[[int], float]) -> None:
        rare = (surprisal_of(row) > self.rarity for row in self.suspects)
        if self.is_certain or (self.suspects and all(rare)):
            raise ValueError(self.complaint)


def refuse_training_rows(model: Any, X: MatrixLike) -> None:
    """Raise if `model`, or one of fastuml's models inside it, was fitted on rows of `X`."""
    refuse_coupled_rows(model)
    for reading in filter(None, read_holdout(model, X)):
        overlap = find_overlap(reading.part, reading.hashes, reading.level)
        overlap.refuse(partial(_surprisal_of, reading.features))


def refuse_coupled_rows(model: Any) -> None:
    """Raise if a part of `model` labels rows jointly, which makes their losses dependent."""
    for part, _ in _fingerprinted(model, list):
        if getattr(part, "_couples_rows", False):
            raise ValueError(
                f"A {type(part).__name__} labels the rows of a sequence together, so they are not "
                "independent. Hold out whole sequences, and pass the loss of each row to "
                "certify_losses, with the number of its sequence as groups."
            )


def read_holdout(model: Any, X: MatrixLike) -> Iterator[Reading | None]:
    """One for each fingerprinted part; None if a wrapper changes its rows beyond following."""
    parts = list(_fingerprinted(model, lambda: X))
    hashed: dict[tuple[int, type], tuple[Matrix, Array]] = {}
    for part, rows in parts:
        if (key := (id(rows), type(part))) not in hashed:
            try:
                features = _reader(part)(rows())
            except (TypeError, ValueError):
                yield None
                continue
            hashed[key] = features, hash_rows(features)
        yield Reading(part, *hashed[key], FALSE_ALARM / len(parts))


def find_overlap(part: Any, hashes: Array, level: float) -> Overlap:
    """Judge a whole holdout by the `hashes` of its rows."""
    fingerprint = part._fingerprint
    if getattr(part, "_repeats_are_copies", False):
        is_certain, suspects = _is_stale(fingerprint, hashes), list[int]()
    else:
        is_certain, suspects = _is_leak(fingerprint, hashes, level)
    matches = np.isin(fingerprint["hashes"], hashes) if is_certain or suspects else hashes[:0]
    complaint = (
        f"X holds rows that this {type(part).__name__} was fitted on: {matches.sum()} of "
        f"a sample of {len(matches)} training rows occur in it, far more than duplicates "
        "explain. A certificate needs rows that were held out before fitting."
    )
    return Overlap(complaint, is_certain, suspects, math.log(max(1, fingerprint["n_rows"]) / level))


def remember_rows(X: MatrixLike, earlier: Fingerprint | None = None) -> dict[str, Any]:
    """The fitted attributes by which `refuse_training_rows` knows raw rows of any kind."""
    return {
        "_fingerprint": take_fingerprint(cell_numbers(X), None, earlier),
        "_reads_raw_rows": True,
    }


def remember_distinct_rows(X: MatrixLike) -> dict[str, Any]:
    """`remember_rows`, where repeats count as copies, and so are no excuse for an overlap."""
    numbers = cell_numbers(X)
    firsts = np.sort(np.unique(hash_rows(numbers), return_index=True)[1])
    fingerprint = take_fingerprint(numbers, firsts)
    return {"_fingerprint": fingerprint, "_reads_raw_rows": True, "_repeats_are_copies": True}


def count_leaked(X: MatrixLike, trained: MatrixLike) -> int:
    """How many rows of `X` are among all those of `trained`; 0 if chance explains them."""
    hashes, known = (hash_rows(cell_numbers(each)) for each in (X, trained))
    whole = Fingerprint(n_rows=len(known), tickets=known[:0], hashes=known)
    is_same = np.array_equal(hashes, known)
    is_leak = is_same or _is_leak(whole, hashes, FALSE_ALARM)[0]
    return int(np.isin(hashes, known).sum()) if is_leak else 0


def _reader(part: Any) -> Callable[[MatrixLike], Matrix]:
    if vars(part).get("_reads_raw_rows"):
        return cell_numbers
    return getattr(part, "_check_query", check_features)


def _fingerprinted(
    model: Any, rows: Callable[[], MatrixLike]
) -> Iterator[tuple[Any, Callable[[], MatrixLike]]]:
    """Each part of `model` that keeps a fingerprint, with a lazy view of the rows that it reads."""
    state = getattr(model, "__dict__", {})
    if state.get("_fingerprint") is not None:
        yield model, rows
    for _, step in state.get("steps", ()) if hasattr(model, "named_steps") else ():
        yield from _fingerprinted(step, rows)
        if hasattr(step, "transform"):
            rows = cache(partial(_transformed, step, rows))
    if "estimators_features_" in state:  # in bagging, each member reads its own columns
        for member, columns in zip(
            state["estimators_"], state["estimators_features_"], strict=True
        ):
            yield from _fingerprinted(member, partial(_columns_of, rows, columns))
        return
    if "support_" in state and "estimator_" in state:  # recursive elimination
        rows = cache(partial(_transformed, model, rows))
    for name in _MEMBERS:
        members = state.get(name)
        for member in members if isinstance(members, list | tuple) else [members]:
            if member is not None:
                yield from _fingerprinted(member, rows)


def _columns_of(rows: Callable[[], MatrixLike], columns: Array) -> Matrix:
    return check_features(rows())[:, columns]


def _transformed(step: Any, rows: Callable[[], MatrixLike]) -> MatrixLike:
    return step.transform(rows())


def _is_leak(fingerprint: Fingerprint, hashes: Array, level: float) -> tuple[bool, list[int]]:
    """Whether the hashes alone show a leak, and the rows that show one if all of them are rare."""
    sample, n = fingerprint["hashes"], len(hashes)
    ordered = np.sort(hashes)
    trained_values, trained = np.unique(sample, return_counts=True)
    nearest = ordered.take(ordered.searchsorted(trained_values), mode="clip")
    in_sample = np.flatnonzero(nearest == trained_values)
    if len(in_sample) < 3:
        return False, []
    values, held = np.unique(ordered, return_counts=True)
    in_holdout = values.searchsorted(trained_values[in_sample])
    if n == fingerprint["n_rows"] and np.array_equal(hashes[sampled_positions(n)], sample):
        return True, []  # the training set itself, row for row

    # A small holdout meets few rows of the fingerprint even if it is all training rows. Three are
    # enough if nothing else repeats, they stand for much of it, and they are too detailed to agree
    # by accident.
    hits, repeat_rate = trained[in_sample].sum(), held[held > 1].sum() / n
    suspects = []
    if (
        not repeat_rate
        and len(trained) == len(sample)
        and hits / len(sample) * fingerprint["n_rows"] >= n / 4
    ):
        suspects = np.flatnonzero(np.isin(hashes, values[in_holdout[:3]])).tolist()

    # The fingerprint is spread evenly, so from sorted data it repeats less than a random sample.
    # The matches must therefore also exceed what the holdout's own repeats predict (Good-Turing).
    expected = len(sample) * repeat_rate
    if hits <= expected + 3 * math.sqrt(expected * (1 - repeat_rate) * (1 + 2 * len(sample) / n)):
        return False, suspects
    held[in_holdout] += trained[in_sample]
    pooled = np.bincount(np.concatenate([held, np.delete(trained, in_sample)]))
    log_chance = _log_chance_of_sharing(len(in_sample), pooled, len(sample) / (len(sample) + n))
    return log_chance < math.log(level), suspects


def _is_stale(fingerprint: Fingerprint, hashes: Array) -> bool:
    """Whether half of the holdout's distinct rows, or more, are among distinct training rows."""
    sample, distinct = fingerprint["hashes"], np.unique(hashes)
    hits = int(np.isin(sample, distinct).sum())
    return hits >= 10 and hits / len(sample) * fingerprint["n_rows"] >= len(distinct) / 2


def _log_chance_of_sharing(n_shared: int, pooled: Array, share: float) -> float:
    """Chernoff's bound on so many distinct rows lying in both samples by chance.

    `pooled[c]` distinct rows have c copies, and each copy is in the first sample with
    probability `share`.
    """
    copies = np.flatnonzero(pooled)
    in_both = (1 - share**copies - (1 - share) ** copies).clip(min=0)
    exponents = np.log1p(in_both * np.expm1(_TILTS)) @ pooled[copies] - _TILTS[:, 0] * n_shared
    return float(exponents.min())


def _surprisal_of(features: Matrix, row: int) -> float:
    return surprisal(count_agreeing(features, dense_row(features, row)), features.shape[0])


def surprisal(agreeing: Array, n_rows: int) -> float:
    """−ln of the chance that a fresh row has this one's non-zeros, were the columns independent."""
    return float(np.log(n_rows / agreeing.clip(min=1)).sum())


def count_agreeing(features: Matrix, own: Array) -> Array:
    """For each non-zero of the row `own`, how many rows have that value there."""
    if isinstance(features, np.ndarray):
        return np.asarray((features == own).sum(axis=0)[own != 0])
    same = features.indices[features.data == own[features.indices]]
    return np.asarray(np.bincount(same, minlength=len(own))[own != 0])


def dense_row(features: Matrix, row: int) -> Array:
    return np.array(
        features[row] if isinstance(features, np.ndarray) else features[[row]].toarray()[0]
    )
