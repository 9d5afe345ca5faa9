"""What a monitor compares new rows with: how often the holdout showed each sign of a change."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np

from fastuml import _data
from fastuml._core.storage import Versioned, require_array
from fastuml._data.dataset import check_dataset
from fastuml._data.table import GAP, Cells, Schema
from fastuml._data.types import Array, CostLike, Matrix, MatrixLike, VectorLike
from fastuml.certificates._certificate import Certificate
from fastuml.certificates._certify import answer, find_goal, find_population, is_regressor
from fastuml.certificates._goal import Goal, capped_errors, check_goal
from fastuml.certificates._issue import certify_mean
from fastuml.certificates._leaks import find_schema
from fastuml.certificates._mean import Sample
from fastuml.certificates._reading import read_cells

# A change of unit sends values to one tail or, in a column around zero, to the middle.
_QUANTILES = np.array([0.01, 0.99, 0.45, 0.55])
_MIN_ROWS, _CELLS_FOR_RANGES, _CELLS_FOR_RATES = 200, 1 << 15, 1 << 19

Part = tuple[Cells | Matrix | None, Array]
"""A table, and some of its rows."""


@dataclass(frozen=True, eq=False)
class Signs(Versioned):
    """Events that a row may show, such as a gap in one column. They are fixed by training rows.

    Attributes
    ----------
    schema : reads the rows; None for a plain matrix
    ranges : `_QUANTILES` of each column of numbers, (4, columns); None if no column is watched
    known : for each column of categories, which of them are common in training
    decisions : the outcomes whose shares are watched
    """

    schema: Schema | None
    ranges: Array | None
    known: list[Array]
    decisions: list[Any]

    def find(self, cells: Cells | Matrix | None, choices: Array | None) -> list[Array]:
        """Blocks of booleans (rows, signs), which are in the order of `describe`."""
        blocks = []
        if self.ranges is not None:
            numbers = cells.numbers if isinstance(cells, Cells) else np.asarray(cells)
            low, high, *middle = self.ranges
            is_middle = (numbers >= middle[0]) & (numbers <= middle[1])
            blocks += [np.isnan(numbers), numbers < low, numbers > high, is_middle]
        if isinstance(cells, Cells):
            pairs = zip(self.known, cells.codes.T, strict=True)
            blocks += [cells.codes == GAP, *(~known[codes, None] for known, codes in pairs)]
            for documents, codes in cells.texts:
                blocks.append(np.array([not text.strip() for text in documents])[codes, None])
        if choices is not None:
            blocks.append(choices[:, None] == np.arange(len(self.decisions)))
        return blocks

    def describe(self) -> list[tuple[str, Any, str]]:
        """For each sign: its cause, its column or decision, and what the rows that show it do."""
        signs, schema = list[tuple[str, Any, str]](), self.schema

        def add(cause: str, names: Sequence[Any], values: Iterable[str]) -> None:
            for name, value in zip(names, values, strict=False):
                signs.append((cause, name, f"have {value} in the column {name!r}"))

        if self.ranges is not None:
            names = [f.name for f in schema.numbers] if schema else range(self.ranges.shape[1])
            low, high, *middle = self.ranges.tolist()
            add("gaps", names, repeat("no value"))
            add("range", names, map("a value below {:.4g}".format, low))
            add("range", names, map("a value above {:.4g}".format, high))
            add("range", names, map("a value from {:.4g} to {:.4g}".format, *middle))
        if schema:
            names = [field.name for field in schema.categories]
            add("gaps", names, repeat("no value"))
            add("categories", names, repeat("an unknown value"))
            add("gaps", [field.name for field in schema.texts], repeat("no text"))
        return signs + [
            ("decisions", each, f"get the decision {each!r}") for each in self.decisions
        ]


@dataclass(frozen=True, eq=False)
class Baseline(Versioned):
    """A certificate, and the `rates` of the `signs` among `n` held-out units. It holds no rows."""

    goal: Goal
    certificate: Certificate | None
    signs: Signs
    rates: Array
    n: int
    max_weight: float | None
    has_groups: bool

    def _check_loaded(self) -> None:
        require_array(self.rates, "rates", (len(self.signs.describe()),), np.float64)


def take_baseline(
    goal: Goal,
    certificate: Certificate | None,
    sample: Sample,
    trained: Part,
    held: Part,
    choices: Array | None,
) -> Baseline:
    """Fix the signs on `trained`, and count them on `held`, which `sample` and `choices` cover."""
    signs, (cells, rows) = _fix_signs(*trained, goal.outcomes), held
    max_weight = None if sample.weights is None else sample.max_weight
    width = len(goal.outcomes) + (0 if signs.ranges is None else signs.ranges.size)
    places = _thinned(sample.pick(np.arange(len(rows))), _CELLS_FOR_RATES // (width + 1))
    sample = Sample(units=None if sample.units is None else sample.units[places])
    table = None if signs.ranges is None or cells is None else cells[rows[places]]
    shares = sample.row_shares(len(places))
    blocks = signs.find(table, None if choices is None else choices[places])
    rates = np.concatenate([np.empty(0), *(shares @ block for block in blocks)]).clip(max=1)
    n = len(sample.average(shares)[0])
    return Baseline(goal, certificate, signs, rates, n, max_weight, sample.units is not None)


def measure_baseline(
    model: Any,
    X: MatrixLike,
    y: VectorLike,
    groups: VectorLike,
    cost: CostLike,
    require: Any,
    loss_cap: float | None,
    delta: float,
) -> Baseline:
    """Certify `model` on all rows. A third of them fix the signs, which the rest then count."""
    if not hasattr(model, "predict"):
        raise ValueError(f"model must be a fitted model, not {type(model).__name__}.")
    if y is None and not (require is None and loss_cap is None):
        raise ValueError("require and loss_cap need y.")
    _data.check_aligned(X, y=y, groups=groups)
    predicted, has_classes = model.predict(X), not is_regressor(model) and loss_cap is None
    task = None if y is None else "classification" if has_classes else "regression"
    data = check_dataset(X, y, task, None, groups)  # type: ignore[arg-type]
    population, choices = find_population([model], data), None
    certificate: Certificate | None = None
    if has_classes:
        present = np.asarray(getattr(model, "classes_", [])) if y is None else data.labels
        goal = find_goal([model], present, [predicted], cost, require=require, delta=delta)[0]
        choices = goal.encode_decisions(predicted)
        if y is not None:
            certificate = answer(goal, population, data, predicted, goal.amounts(X), None)
    else:
        goal = check_goal(None, cost=cost, require=require, loss_cap=loss_cap, delta=delta)
        if y is not None:
            if loss_cap is None:
                raise ValueError("A squared error has no upper limit. To watch it, give loss_cap.")
            errors = capped_errors(predicted, data.y, loss_cap)
            certificate = certify_mean(goal, population, errors, goal.level)
    units = data.rows if data.groups is None else data.groups
    if units.max() < 2:
        raise ValueError("A monitor needs at least three held-out rows, or groups.")
    is_reference = np.random.default_rng(0).permutation(units.max() + 1)[units] % 3 == 0
    cells = read_cells(X, find_schema(model))
    sample = population.drawn.where(~is_reference)
    reference = cells, np.flatnonzero(is_reference)
    return take_baseline(goal, certificate, sample, reference, (cells, data.rows), choices)


def _fix_signs(cells: Cells | Matrix | None, rows: Array, decisions: list[Any]) -> Signs:
    signs = Signs(None, None, [], decisions)
    if isinstance(cells, np.ndarray):
        return replace(signs, ranges=_measure_ranges(cells, rows))
    if not isinstance(cells, Cells):
        return signs
    ranges, known = _measure_ranges(cells.numbers, rows), []
    ranges[:, cells.schema.date_positions] = np.nan  # time goes on
    for field, codes in zip(cells.schema.categories, cells.codes.T, strict=True):
        # The schema may have seen the holdout too. The last two places are for negative codes.
        size = len(field.categories) + 2
        known.append(np.bincount(codes[rows] % size, minlength=size) > 1)
        known[-1][-2:], known[-1][GAP] = False, True
    return Signs(cells.schema, ranges, known, decisions)


def _measure_ranges(numbers: Array, rows: Array) -> Array:
    ordered = np.sort(numbers[_thinned(rows, _CELLS_FOR_RANGES // (numbers.shape[1] + 1))], axis=0)
    places = np.outer(_QUANTILES, (~np.isnan(ordered)).sum(axis=0)).astype(np.intp)
    return np.take_along_axis(ordered, places, axis=0).astype(np.float64)


def _thinned(rows: Array, n_wanted: int) -> Array:
    return rows[:: max(len(rows) // max(n_wanted, _MIN_ROWS), 1)]
