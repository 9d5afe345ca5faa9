"""`TableEncoder`: raw text and mixed frames, as features for a linear model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import TransformerMixin

from fastuml import _data
from fastuml._core.estimator import Estimator
from fastuml._data.table import Column, Table, kinds
from fastuml._data.types import Array, Matrix, MatrixLike, VectorLike
from fastuml._kernels.gate import all_finite
from fastuml.preprocessing._scaling import LEAST_ROWS, Cells, Scaling, fit_scaling, to_features
from fastuml.text import BagOfWords

Plan: TypeAlias = dict[str, Any]
"""How one column is read: its "kind", and its "notation", "currency", "categories" or "words"."""

_SHORT_TEXT = 200  # characters; in longer texts, pairs of words cost far more than they add
_ONE_WORD = 20  # characters; such texts may have no word in common
_MANY_TEXTS, _MUCH_TEXT = 5000, 1_000_000  # texts, characters; beyond both, lone words add little
_PAIR_WEIGHT = 0.5  # pairs are rare, so at full weight they would drown the words
_MOST_WORDS = 1 << 18
_WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")
_DATE_PARTS = ("days", "year sine", "year cosine", "day sine", "day versine", *_WEEKDAYS)


class TableEncoder(TransformerMixin, Estimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turn raw text, or a table of numbers, categories, text and dates, into features.

    It is the preprocessing of `learn`, and never looks at `y`. docs/learn.md lists how each kind of
    column is recognised and encoded. The result is sparse if there is text or many categories.

    Parameters
    ----------
    kinds : dict, optional
        For any column, by name or else by position: "number", "date", "category", "text" or
        "ignore". The others are recognised from their cells and names.

    Attributes
    ----------
    kinds_ : dict
        The kind of every column.

    Examples
    --------
    >>> rows = [["$1,200", "red"], ["$800", "Red "], ["n/a", "blue"], ["$1,000", "blue"]]
    >>> encoder = TableEncoder().fit(rows)
    >>> encoder.kinds_
    {0: 'number', 1: 'category'}
    >>> encoder.get_feature_names_out().tolist()
    ['x0', 'x0 is missing', 'x1=blue', 'x1=red']
    >>> encoder.transform([[1000, "green"], [None, "RED"]])
    array([[0., 0., 0., 0.],
           [0., 1., 0., 1.]])
    """

    kinds_: dict[Any, str]
    _plans: list[Plan]
    _all_numbers: bool
    _scaling: Scaling

    def __init__(self, kinds: Mapping[Any, str] | None = None) -> None:
        self.kinds = kinds

    def fit(self, X: MatrixLike, y: VectorLike = None) -> Self:
        """Recognise the columns, and learn their means, categories and words. `y` is not used."""
        self._fit_cells(X)
        return self

    def fit_transform(self, X: MatrixLike, y: VectorLike = None) -> Matrix:
        """`fit` and `transform`, reading `X` once."""
        return to_features(self._fit_cells(X), self._scaling)

    def transform(self, X: MatrixLike) -> Matrix:
        """Encode rows. Unseen categories and words are left out, and any cell may be missing."""
        self._require_fit()
        table = _open(X)
        _data.check_columns(self, table.source, table.shape[1])
        if self._all_numbers and table.is_numeric:
            return to_features(_only_numbers(table), self._scaling)
        parts = [
            None if plan["kind"] == "ignore" else _read(table.column(position), plan)
            for position, plan in enumerate(self._plans)
        ]
        return to_features(_gather(parts, self._plans, table.shape[0]), self._scaling)

    def get_feature_names_out(self, input_features: VectorLike = None) -> Array:
        """The name of each feature. The words of a lone text column stand by themselves."""
        self._require_fit()
        names = vars(self)["_column_names"] or [f"x{j}" for j in range(len(self._plans))]
        numbers, categories, words = [], [], []
        for name, plan in zip(names, self._plans, strict=True):
            if plan["kind"] == "number":
                numbers.append(name)
            elif plan["kind"] == "date":
                numbers += [f"{name}: {part}" for part in _DATE_PARTS]
            elif plan["kind"] == "category":
                categories += [f"{name}={key}" for key in plan["categories"]]
            elif plan["kind"] == "text":
                prefix = f"{name}: " if len(names) > 1 else ""
                words += [prefix + word for word in plan["words"].get_feature_names_out()]
        gaps = [f"{numbers[j]} is missing" for j in self._scaling["gappy"]]
        return np.array([*numbers, *gaps, *categories, *words], object)

    def _fit_cells(self, X: MatrixLike) -> Cells:
        """`fit`, and return the cells that were read on the way."""
        table = _open(X)
        declared = self._check_kinds(table)
        plans: list[Plan]
        if table.is_numeric and not declared and not any(map(kinds.may_be_code, table.names)):
            plans = [{"kind": "number", "notation": "number:."}] * table.shape[1]
            cells = _only_numbers(table)
        else:
            plans, parts = [], []
            for position in range(table.shape[1]):
                column = table.column(position)
                kind = declared.get(position) or kinds.infer_kind(column, alone=table.shape[1] == 1)
                plan, part = _plan(column, kind)
                plans.append(plan)
                parts.append(part)
            if all(part is None for part in parts):
                raise ValueError(
                    "X has nothing to learn from: each column is an identifier or empty."
                )
            emphases = [_emphasis(plan["words"]) for plan in plans if "words" in plan]
            cells = replace(_gather(parts, plans, table.shape[0]), emphases=emphases)
        self._replace_fit(
            kinds_={name: plan["kind"] for name, plan in zip(table.names, plans, strict=True)},
            _plans=plans,
            _all_numbers=all(plan["kind"] == "number" for plan in plans),
            _scaling=fit_scaling(cells),
            **_data.describe_columns(table.source, table.shape[1]),
        )
        return cells

    def _check_kinds(self, table: Table) -> dict[int, str]:
        """The declared kinds, by position."""
        if self.kinds is not None and not isinstance(self.kinds, Mapping):
            raise ValueError(f"kinds must be a dict from columns to kinds, not {self.kinds!r}.")
        declared = {}
        for name, kind in (self.kinds or {}).items():
            if name not in table.names:
                raise ValueError(f"kinds names the column {name!r}, which X does not have.")
            position = table.names.index(name)
            declared[position] = _data.check_choice(kind, f"kinds[{name!r}]", kinds.KINDS)
        return declared

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _open(X: MatrixLike) -> Table:
    if hasattr(X, "tocsr"):
        raise TypeError("TableEncoder does not take sparse input, which models can read as it is.")
    return Table(X)


def _plan(column: Column, kind: str) -> tuple[Plan, Any]:
    """How to read `column` as this `kind`, and what that gives."""
    plan: Plan = {"kind": kind}
    if kind in ("number", "date"):
        plan["notation"] = kinds.choose_notation(column, kind)
        if kind == "number" and (currency := kinds.find_currency(column)):
            plan["currency"] = currency
    elif kind == "category":
        keys, codes = _data.factorize(np.array(kinds.category_keys(column), object))
        uses = np.bincount(codes[column.codes])
        common = sorted(keys[uses >= LEAST_ROWS].tolist())
        plan["categories"] = {key: position for position, key in enumerate(common)}
    elif kind == "text" and any(map(_has_word, documents := kinds.documents(column))):
        plan["words"], counts = _learn_words(documents)
        return plan, _each_row(counts, column)
    if not (plan.get("notation") or plan.get("categories")):
        return {"kind": "ignore"}, None
    return plan, _read(column, plan)


def _has_word(text: str | bytes) -> bool:
    return any(map(str.isalnum, text if isinstance(text, str) else text.decode()))


def _learn_words(documents: list[Any]) -> tuple[BagOfWords, Matrix]:
    total = sum(map(len, documents))
    length = total / len(documents)
    is_plenty = len(documents) >= _MANY_TEXTS and total >= _MUCH_TEXT
    words = BagOfWords(
        ngram_range=(1, 2 if length <= _SHORT_TEXT else 1),
        min_df=LEAST_ROWS if is_plenty and length > _ONE_WORD else 1,
        max_features=_MOST_WORDS,
    )
    return words, words.fit_transform(documents)


def _emphasis(words: BagOfWords) -> Array:
    if words.ngram_range == (1, 1):
        return np.ones(1)
    return np.where([" " in term for term in words.get_feature_names_out()], _PAIR_WEIGHT, 1)


def _read(column: Column, plan: Plan) -> Any:
    if plan["kind"] == "text":
        return _each_row(plan["words"].transform(kinds.documents(column)), column)
    if plan["kind"] == "category":
        positions = kinds.locate_categories(column, plan["categories"])
        return np.array(positions, np.int32).take(column.codes)
    if currency := plan.get("currency"):
        kinds.find_currency(column, currency)
    values = kinds.read_numbers(column, plan["notation"])
    _refuse_infinity(values[:, None], [column.name])
    return values if plan["kind"] == "number" else _date_parts(values)


def _each_row(counts: Matrix, column: Column) -> Matrix:
    """From a row of `counts` for each distinct cell, one for each row of `column`."""
    codes = column.codes
    return counts if np.array_equal(codes, np.arange(len(codes))) else counts[codes]


def _date_parts(days: Array) -> Array:
    """A row for each of `_DATE_PARTS`. Only the first shows a gap, so that it is flagged once."""
    known = ~np.isnan(days)
    whole, fraction = np.divmod(np.where(known, days, 0), 1)
    season, hour = 2 * np.pi / 365.2425 * whole, 2 * np.pi * fraction
    cycles = [np.sin(season), np.cos(season), np.sin(hour), 1 - np.cos(hour)]
    return np.vstack(
        [days, np.multiply(cycles, known), (whole % 7 == np.arange(7)[:, None]) & known]
    )


def _gather(parts: list[Any], plans: list[Plan], n_rows: int) -> Cells:
    def of(*wanted: str) -> list[Any]:
        return [part for part, plan in zip(parts, plans, strict=True) if plan["kind"] in wanted]

    sizes = np.array([len(plan["categories"]) for plan in plans if "categories" in plan], np.int32)
    total = int(sizes.sum())
    positions = np.array(of("category"), np.int32).reshape(len(sizes), n_rows).T
    categories = np.where(positions < 0, total, positions + (sizes.cumsum() - sizes))
    numbers = np.vstack([np.empty((0, n_rows)), *of("number", "date")])
    return Cells(np.ascontiguousarray(numbers.T), categories, total, of("text"))


def _only_numbers(table: Table) -> Cells:
    numbers = table.numbers()
    _refuse_infinity(numbers, table.names)
    return Cells(numbers, np.empty((len(numbers), 0), np.intp), 0, [])


def _refuse_infinity(numbers: Array, names: list[Any]) -> None:
    if not all_finite(numbers) and (infinite := np.isinf(numbers).any(axis=0)).any():
        raise ValueError(
            f"X contains infinity in column {names[infinite.argmax()]!r}. For a missing value, "
            "use NaN."
        )
