"""Tell a holdout that shares rows with the training set from one that merely resembles it.

Discrete and duplicate-heavy data repeat rows by chance, so a match proves nothing. But if both
samples come independently from one source, a repeated row is as likely to be repeated within a
sample as across the two. Training rows passed off as a holdout are repeated only across.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import sparse

from fastuml._core.estimator import Estimator
from fastuml._data import check_features
from fastuml._data.fingerprint import Fingerprint, sampled_positions
from fastuml._data.hashing import cell_numbers, hash_rows
from fastuml._data.rows import take_rows
from fastuml._data.types import Array, Matrix, MatrixLike
from fastuml.certificates._copies import surprisal
from fastuml.certificates._reading import Key

_FALSE_ALARM = 1e-3  # a Chernoff bound; honest holdouts are refused far less often
_TILTS = np.geomspace(0.02, 20, 40)[:, None]
_MEMBERS = (
    "best_estimator_",
    "estimator_",
    "estimator",
    "estimators_",
    "estimators",
    "calibrated_classifiers_",
)


def refuse_training_rows(model: Any, X: MatrixLike, known: Sequence[Key] = ()) -> bool:
    """Raise if `model`, or one of fastuml's models inside it, was fitted on rows of `X`.

    Returns whether any part of the model could be checked. `known` keys save hashing X again.
    """
    refuse_joint_predictions(model)
    return refuse_known_keys(model, list(read_for_parts(model, X, known)))


def refuse_joint_predictions(model: Any) -> None:
    """Raise if a part of `model` labels rows jointly, which makes their losses dependent."""
    for part, _ in _fingerprinted(model, list):
        if getattr(part, "predicts_jointly", False):
            raise ValueError(
                f"A {type(part).__name__} labels the rows of a sequence together, so they are not "
                "independent. Hold out whole sequences, and pass the loss of each row to "
                "certify_losses, with the number of its sequence as groups."
            )


def find_schema(model: Any) -> Any:
    """The schema by which the first part of `model` reads raw tables, if it has one."""
    part, rows = next(_fingerprinted(model, list), (None, None))
    return getattr(part, "schema_", None) if rows is list else None  # no step came before it


def read_for_parts(model: Any, X: MatrixLike, known: Sequence[Key] = ()) -> Iterator[Key | None]:
    """`X` as each fingerprinted part reads it; None if a wrapper changes it beyond following."""
    keys: dict[tuple[Any, type], Key | None] = {}
    for part, rows in _fingerprinted(model, lambda: X):
        if (reader := (rows, type(part))) not in keys:
            try:
                features = _read(part, rows())
                same = next((key for key in known if key.source is features), None)
                keys[reader] = same or Key(hash_rows(features), partial(_take_numbers, features))
            except (TypeError, ValueError):
                keys[reader] = None
        yield keys[reader]


def refuse_known_keys(model: Any, keys: list[Key | None]) -> bool:
    """`refuse_training_rows`, from the result of `read_for_parts`."""
    for (part, _), key in zip(_fingerprinted(model, list), keys, strict=True):
        if key is not None and _was_fitted_on(part, key, _FALSE_ALARM / len(keys)):
            matches = np.isin(part._fingerprint["hashes"], key.hashes)
            raise ValueError(
                f"X holds rows that this {type(part).__name__} was fitted on: {matches.sum()} of "
                f"a sample of {len(matches)} training rows occur in it, far more than duplicates "
                "explain. A certificate needs rows that were held out before fitting."
            )
    return any(key is not None for key in keys)


def refuse_shared_rows(held: Array, trained: Array, has_text: bool, names: tuple[str, str]) -> None:
    """Raise if these hashes of a holdout and of all training rows agree more than by chance.

    Separate collections of texts often share a few, which the bound allows for. So texts only get
    the weaker test of a fingerprint.
    """
    sample = trained[sampled_positions(len(trained))] if has_text else trained
    fingerprint = Fingerprint(n_rows=len(trained), tickets=sample[:0], hashes=sample)
    if np.array_equal(held, trained) or _is_leak(fingerprint, held, np.sort(held), _FALSE_ALARM)[0]:
        raise ValueError(
            f"{names[0]} shares rows with {names[1]}, which the model was fitted on: "
            f"{np.isin(held, trained).sum():,} of its {len(held):,} rows occur there, far more "
            "than duplicates explain. A certificate needs rows that were held out."
        )


def _read(part: Any, X: MatrixLike) -> Any:
    if vars(part).get("_reads_raw_rows"):  # as format 1 recorded some fingerprints
        return cell_numbers(X)
    if type(part)._check_query is Estimator._check_query:  # which is for tables only
        return part._check_features(X)
    return part._check_query(X)


def _take_numbers(features: Any, rows: Array) -> Matrix:
    is_matrix = sparse.issparse(features) or getattr(features, "dtype", None) in ("f4", "f8")
    return features[rows] if is_matrix else cell_numbers(take_rows(features, rows))


def _was_fitted_on(part: Any, key: Key, level: float) -> bool:
    fingerprint = part._fingerprint
    if getattr(part, "_repeats_are_copies", False):
        return _is_stale(fingerprint, key.hashes)
    is_certain, suspects = _is_leak(fingerprint, key.hashes, key.ordered, level)
    if is_certain or not suspects:
        return is_certain
    detail = surprisal(key, np.array(suspects), key.hashes.argsort())
    return bool(detail.min() > math.log(max(1, fingerprint["n_rows"]) / level))


def _fingerprinted(
    model: Any, rows: Callable[[], MatrixLike]
) -> Iterator[tuple[Any, Callable[[], MatrixLike]]]:
    """Each part of `model` that keeps a fingerprint, with a lazy view of the rows that it reads."""
    state = getattr(model, "__dict__", {})
    if state.get("_fingerprint") is not None and len(state["_fingerprint"]["hashes"]):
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


def _is_leak(
    fingerprint: Fingerprint, hashes: Array, ordered: Array, level: float
) -> tuple[bool, list[int]]:
    """Whether the hashes alone show a leak, and the rows that show one if all of them are rare."""
    sample, n = fingerprint["hashes"], len(hashes)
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
