"""Labels of any type, to consecutive codes and back."""

import unicodedata
import warnings
from numbers import Real
from typing import Any

import numpy as np

from fastuml._data.numbers import is_missing, refuse_cell, to_array, to_key
from fastuml._data.types import Array, VectorLike
from fastuml._kernels import gate

FEW_CLASSES = 10


def encode_labels(y: VectorLike, *, name: str = "y") -> tuple[Array, Array]:
    """Return the sorted distinct labels of `y`, and each row's int32 position among them."""
    labels, codes = factorize(y, name=name)
    if labels.dtype.kind == "f" and (fractional := labels != np.floor(labels)).any():
        raise ValueError(
            f"Unknown label type: {name} is continuous ({labels[fractional][0]} at row "
            f"{fractional[codes].argmax()}), but a classifier needs class labels."
        )
    try:
        order = labels.argsort()
    except TypeError:
        kinds = " and ".join(sorted({type(label).__name__ for label in labels}))
        raise ValueError(f"Unknown label type: {name} mixes {kinds}. Use one type.") from None
    if labels.dtype.kind in "OSTU":
        _refuse_misspelt(labels.tolist(), codes, name)
    return labels[order], order.argsort().astype(np.int32).take(codes)


def _refuse_misspelt(labels: list[Any], codes: Array, name: str) -> None:
    """In an alphabet each character is itself, so that "a", "A" and " " can be three classes."""
    seen: dict[str, Any] = {}
    is_alphabet = sum(isinstance(x, str | bytes) and len(x) == 1 for x in labels) > FEW_CLASSES
    for code, label in enumerate(labels):
        if not isinstance(label, str | bytes):
            continue
        text = label if isinstance(label, str) else label.decode(errors="backslashreplace")
        letter = unicodedata.normalize("NFC", text.strip() or text)
        key = letter if is_alphabet and len(letter) == 1 else to_key(text).replace(" ", "")
        if not key:
            refuse_cell(name, codes, ((codes == code).argmax(),), f"an empty label ({label!r})")
        if (twin := seen.setdefault(key, label)) != label:
            raise ValueError(
                f"{name} has both {twin!a} and {label!a}. Spell them alike or, if they are "
                "different classes, tell them apart by more than case, spaces and Unicode form."
            )


def declared_classes(classes: VectorLike, fitted: Array | None) -> Array:
    """The classes of a `partial_fit` call. They are required at first, and may later grow."""
    if classes is None:
        if fitted is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        return fitted
    listed = classes if hasattr(classes, "__array__") else list(classes)
    given = encode_labels(listed, name="classes")[0]
    if fitted is None:
        return given
    if not set(fitted.tolist()) <= set(given.tolist()):
        raise ValueError(
            f"classes={given} is not the same as on the last call, which had {fitted}. Classes "
            "may be added, but not dropped."
        )
    return fitted if len(given) == len(fitted) else given


def locate_labels(y: VectorLike, known: Array, *, name: str = "y", among: str = "classes") -> Array:
    """Return each row's int32 position in `known`, which must hold every label of `y`."""
    labels, codes = factorize(y, name=name)
    positions = {label: position for position, label in enumerate(known.tolist())}
    found = np.array([positions.get(label, -1) for label in labels.tolist()], np.int32)
    if found.min() < 0:
        code = found.argmin()
        raise ValueError(
            f"{name} has the label {labels.tolist()[code]!r} at row {(codes == code).argmax()}, "
            f"which is not among the {among} {np.array2string(known, threshold=20)}."
        )
    return found.take(codes)


def factorize(values: VectorLike, *, name: str = "y") -> tuple[Array, Array]:
    """Return the distinct `values` in order of appearance, and each row's int32 position.

    One hashed pass, where `np.unique` would sort. The values may be of mixed types.
    """
    # NumPy would turn a list that mixes text with numbers or NaN into text.
    is_flat_list = isinstance(values, list | tuple) and len(values) and np.isscalar(values[0])
    vector = values if is_flat_list else _to_vector(values, name)
    codes = np.empty(len(vector), np.int32)
    if is_flat_list or vector.dtype.kind in "OT":
        try:
            found = gate.number_objects(vector, codes)
        except TypeError as error:
            raise ValueError(
                f"Unknown label type: {name} must hold one label a row ({error})."
            ) from None
        distinct = to_label_array(found, box_text=not is_flat_list)
    else:
        distinct = _number_records(vector, codes)
    if distinct.dtype.kind in "OfMm":
        absent = ~np.isfinite(distinct) if distinct.dtype != object else map(is_missing, distinct)
        if (missing := np.fromiter(absent, bool)).any():
            row = missing[codes].argmax()
            label = distinct[codes[row]]
            what = "infinity" if isinstance(label, Real) and np.isinf(float(label)) else "NaN"
            refuse_cell(name, values, (row,), f"a missing label ({what})")
    return distinct, codes


def to_label_array(labels: list[Any], *, box_text: bool = False) -> Array:
    """An array that gives `labels` back unchanged: of objects, unless they share a plain type."""
    numeric = all(isinstance(label, Real | np.bool_) for label in labels)
    if numeric or (not box_text and all(isinstance(label, str) for label in labels)):
        array = np.array(labels)
        if array.tolist() == labels:
            return array
    return np.fromiter(labels, object, len(labels))


def require_given(values: VectorLike, name: str = "y") -> None:
    if values is None:
        raise ValueError(f"This call requires {name} to be passed, but the target {name} is None.")


def _to_vector(values: VectorLike, name: str) -> Array:
    require_given(values, name)
    vector = to_array(values, name)
    if vector.ndim == 2 and vector.shape[1] == 1:
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected; it was flattened."
        warnings.warn(message, DataConversionWarning, stacklevel=2)
        vector = vector[:, 0]
    if vector.ndim != 1 or not len(vector):
        raise ValueError(f"{name} should be a 1d array of labels, but has shape {vector.shape}.")
    if vector.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {vector.dtype}.")
    return vector


def _number_records(vector: Array, codes: Array) -> Array:
    if vector.dtype.kind == "f":
        # Equal numbers need equal bytes: -0.0 becomes 0.0, and padded long doubles are narrowed.
        comparable = np.add(vector, 0.0, dtype=np.float64)
    else:
        comparable = np.ascontiguousarray(vector)
    records = comparable.view(np.uint8).reshape(len(vector), -1)
    firsts = np.empty(512, np.intp)
    while (count := gate.number_records(records, codes, firsts)) < 0:
        firsts = np.empty(16 * len(firsts), np.intp)
    return vector[firsts[:count]]
