"""Sequences given one by one, such as sentences whose words are dicts of features."""

import math
from collections.abc import Mapping, Sized
from contextlib import suppress
from itertools import chain, repeat
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from fastuml._data.types import Array, Matrix, MatrixLike, VectorLike


def is_nested(X: MatrixLike) -> bool:
    """Whether each item of `X` is a whole sequence, of feature dicts or of rows."""
    is_vector = len(getattr(X, "shape", ())) == 1 and X.dtype == object
    if not (is_vector or isinstance(X, list | tuple)):
        return False
    first = next((item for item in X if not isinstance(item, Sized) or _length(item)), None)
    if first is None:
        return len(X) > 0
    if hasattr(first, "shape") and len(first.shape) != 1:
        return len(first.shape) == 2
    is_sequence = isinstance(first, list | tuple | np.ndarray)
    return is_sequence and isinstance(first[0], Mapping | list | tuple | str)


def join_sequences(
    X: MatrixLike, vocabulary: dict[str, int], *, learns: bool = False
) -> tuple[MatrixLike, list[int]]:
    """The rows of all sequences, and their lengths. If it `learns`, it fills `vocabulary`."""
    lengths = list(map(_length, X))
    parts = [part for part, length in zip(X, lengths, strict=True) if length]
    if not parts:
        return np.empty((0, len(vocabulary))), lengths
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, format="csr"), lengths
    if hasattr(parts[0], "columns"):
        return nw.concat(list(map(nw.from_native, parts))).to_native(), lengths
    if not isinstance(parts[0][0], Mapping | str):
        return np.concatenate(parts), lengths
    if not (learns or vocabulary):
        raise ValueError("X holds dicts of features, but the tagger was fitted on numbers.")
    return _vectorise(X, vocabulary, learns), lengths


def join_labels(y: VectorLike, lengths: list[int]) -> list[Any]:
    """The labels of all sequences, from a sequence of labels for each."""
    if y is None or len(y) != len(lengths):
        raise ValueError(f"X has {len(lengths)} sequences, so y needs as many lists of labels.")
    for number, (labels, length) in enumerate(zip(y, lengths, strict=True)):
        if isinstance(labels, str) or not isinstance(labels, Sized) or len(labels) != length:
            raise ValueError(f"Sequence {number} has {length} items, but y has {labels!r:.80}.")
    return list(chain.from_iterable(y))


def _length(sequence: Any) -> int:
    return int(sequence.shape[0] if hasattr(sequence, "shape") else len(sequence))


def _vectorise(sequences: MatrixLike, vocabulary: dict[str, int], learns: bool) -> Matrix:
    """As in `DictVectorizer`, text gives the indicator "name=text", and a number is a value."""
    names: list[str] = []
    values: list[Any] = []
    starts = [0]
    for number, sequence in enumerate(sequences):
        for item in sequence:
            if not isinstance(item, Mapping):
                raise ValueError(f"Sequence {number} holds {item!r:.80}, not a dict of features.")
            for name, value in item.items():
                is_text = isinstance(value, str)
                names.append(f"{name}={value}" if is_text else str(name))
                values.append(is_text or (0 if value is None else value))
            starts.append(len(names))
    if learns:
        vocabulary.update((name, column) for column, name in enumerate(dict.fromkeys(names)))
    columns = np.fromiter(map(vocabulary.get, names, repeat(-1)), np.int32, len(names))
    numbers = _check_values(values, names) * (columns >= 0)
    shape = len(starts) - 1, len(vocabulary)
    kept = np.flatnonzero(numbers)
    return sparse.csr_array((numbers[kept], columns[kept], kept.searchsorted(starts)), shape)


def _check_values(values: list[Any], names: list[str]) -> Array:
    with suppress(TypeError, ValueError):
        if np.isfinite(numbers := np.fromiter(values, np.float64, len(values))).all():
            return numbers
    name, value = next(
        (name, value)
        for name, value in zip(names, values, strict=True)
        if not (isinstance(value, Real | np.bool_) and math.isfinite(value))
    )
    raise ValueError(f"The feature {name!r} is {value!r:.80}. Give text or a finite number.")
