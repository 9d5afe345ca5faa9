"""The labelled cost matrix, and the one parser of every way to write a cost."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from fastuml._core.storage import Versioned
from fastuml._data.labels import factorize, to_label_array
from fastuml._data.memory import require_memory
from fastuml._data.numbers import is_pandas, to_floats
from fastuml._data.parameters import check_real
from fastuml._data.types import Array, CostLike, VectorLike


class CostMatrix(Versioned):
    """Costs with named rows and columns. `cost_matrix` is the usual way to make one.

    Parameters
    ----------
    values : array of shape (labels, labels + actions)
    labels : sequence
        The classes, in the order of the rows and of the first columns.
    actions : sequence
        Names of the further columns: decisions that are not classes.

    Attributes
    ----------
    values, labels, actions
        As given. ``cost[true, predicted]`` reads a cell by name; ``np.asarray(cost)`` is `values`.
    """

    def __init__(self, values: Any, labels: VectorLike, actions: Iterable[Hashable] = ()) -> None:
        self.labels = labels if isinstance(labels, np.ndarray) else to_label_array(list(labels))
        self.actions = list(actions)
        self.values = to_floats(values, "cost").astype(np.float64)
        self._check()

    @property
    def outcomes(self) -> Array:
        """The names of the columns: the labels, then the actions."""
        if not self.actions:
            return self.labels
        names = [*self.labels.tolist(), *self.actions]
        # Beside a numeric action, NumPy would turn True into 1, or 1 into 1.0.
        if len(set(map(type, names))) > 1:
            return np.fromiter(names, object)
        return to_label_array(names)

    def select(self, labels: Array) -> "CostMatrix":
        """The costs among `labels`, in that order, with every action."""
        positions = {label: i for i, label in enumerate(self.labels.tolist())}
        if missing := [label for label in labels.tolist() if label not in positions]:
            raise ValueError(
                f"cost has no row for the label {missing[0]!r}; it names {_list(self.labels)}."
            )
        rows = [positions[label] for label in labels.tolist()]
        columns = [*rows, *range(len(self.labels), self.values.shape[1])]
        return CostMatrix(self.values[np.ix_(rows, columns)], labels, self.actions)

    def _check(self) -> None:
        outcomes = self.outcomes.tolist()
        if len(set(outcomes)) < len(outcomes):
            twice = next(name for name in outcomes if outcomes.count(name) > 1)
            raise ValueError(f"cost names {twice!r} twice.")
        if self.values.shape != (shape := (len(self.labels), len(outcomes))):
            raise ValueError(
                f"cost has shape {self.values.shape}, but the labels {_list(self.labels)} need "
                f"{shape}. For extra actions, or classes that may be absent, name the rows and "
                "columns with cost_matrix(), a dict or a DataFrame."
            )
        faults = {
            "costs must be finite, and not NaN": ~np.isfinite(self.values),
            "costs cannot be negative": self.values < 0,
            "the diagonal must be zero": np.eye(*shape, dtype=bool) & (self.values != 0),
        }
        for rule, broken in faults.items():
            if broken.any():
                row, column = np.argwhere(broken)[0]
                cell = f"cost[{outcomes[row]!r}, {outcomes[column]!r}]"
                raise ValueError(f"{cell} is {self.values[row, column]}: {rule}.")

    def __getitem__(self, cell: tuple[Hashable, Hashable]) -> float:
        true, predicted = cell
        row = dict(zip(self.labels.tolist(), self.values, strict=True))[true]
        return float(dict(zip(self.outcomes.tolist(), row, strict=True))[predicted])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, CostMatrix)
            and self.outcomes.tolist() == other.outcomes.tolist()
            and np.array_equal(self.values, other.values)
        )

    def __repr__(self) -> str:
        def shown(count: int) -> list[int | None]:
            return [*range(count)] if count <= 12 else [*range(5), None, *range(count - 5, count)]

        names = self.outcomes
        rows, columns = map(shown, self.values.shape)
        table = [["true \\ predicted", *("..." if j is None else str(names[j]) for j in columns)]]
        for i in rows:
            cells = ("..." if i is None or j is None else f"{self.values[i, j]:g}" for j in columns)
            table.append(["..." if i is None else str(names[i]), *cells])
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        return "\n".join(
            "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
            for first, *rest in table
        )


def cost_matrix(
    labels: VectorLike,
    *,
    miss: float | Mapping[Any, float] | None = None,
    pairs: Mapping[tuple[Any, Any], float] | None = None,
    actions: Mapping[Any, float | Mapping[Any, float]] | None = None,
) -> CostMatrix:
    """Build a labelled cost matrix, starting from a cost of 1 for every mistake.

    Parameters
    ----------
    labels : sequence
        The classes, or simply ``y``. Rows and columns are in sorted order.
    miss : float or dict, optional
        The cost of any mistake, or ``{true: cost}`` for the classes where it is not 1.
    pairs : dict, optional
        ``{(true, predicted): cost}`` for single cells. Each sets one direction only.
    actions : dict, optional
        Further decisions, such as sending the case to a person: ``{name: cost}``, or
        ``{name: {true: cost}}`` with a cost for every class.

    Examples
    --------
    >>> cost_matrix(["ham", "spam"], miss={"ham": 10}, actions={"ask": 0.3})
    true \\ predicted  ham  spam  ask
    ham                 0    10  0.3
    spam                1     0  0.3
    """
    listed = labels if hasattr(labels, "__array__") else list(labels)
    names = _sorted(factorize(listed, name="labels")[0].tolist())
    actions = actions or {}
    require_memory(
        32 * len(names) ** 2, f"A cost for {len(names):,} labels", "Are these really classes?"
    )
    columns = {name: j for j, name in enumerate([*names, *actions])}

    def position(name: Any, argument: str, count: int = len(names)) -> int:
        if columns.get(name, count) >= count:
            raise ValueError(f"{argument} names {name!r}, which is not among {_list(names)}.")
        return columns[name]

    def per_class(given: Any, argument: str, default: float) -> Array:
        if not (isinstance(given, Mapping) or is_pandas(given, "Series")):
            return np.full(len(names), check_real(given, argument, at_least=0))
        costs = np.full(len(names), default)
        for name, value in given.items():
            costs[position(name, argument)] = check_real(value, f"{argument}[{name!r}]", at_least=0)
        return costs

    mistakes = per_class(1 if miss is None else miss, "miss", 1.0)[:, None] * (
        1 - np.eye(len(names))
    )
    further = [per_class(given, f"actions[{name!r}]", np.nan) for name, given in actions.items()]
    values = np.column_stack([mistakes, *further])
    for pair, value in (pairs or {}).items():
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise ValueError(f"The keys of pairs must be (true, predicted), not {pair!r}.")
        cell = position(pair[0], "pairs"), position(pair[1], "pairs", values.shape[1])
        values[cell] = check_real(value, f"pairs[{pair!r}]", at_least=0)
    return CostMatrix(values, names, actions)


def is_labelled(cost: CostLike) -> bool:
    """Whether `cost` names its own classes."""
    return isinstance(cost, CostMatrix | Mapping) or is_pandas(cost, "DataFrame")


def parse_cost(cost: CostLike, labels: Array) -> CostMatrix:
    """Return the whole of `cost` as a `CostMatrix`.

    `labels` names the rows of a plain array, or of the 0-1 costs that None stands for. A labelled
    cost keeps all its own classes: follow with `CostMatrix.select` to get those of a model.
    """
    if cost is None:
        return cost_matrix(labels).select(labels)
    if isinstance(cost, CostMatrix):
        return CostMatrix(cost.values, cost.labels, cost.actions)  # its arrays may have been edited
    if is_pandas(cost, "DataFrame"):
        for names in (cost.index, cost.columns):
            if names.has_duplicates:
                raise ValueError(f"cost names {names[names.duplicated()][0]!r} twice.")
        cost = cost.to_dict("index")
    if isinstance(cost, Mapping):
        return _parse_nested(cost)
    if hasattr(cost, "columns"):
        raise ValueError(
            "A frame without an index cannot name the true classes: give cost as a dict."
        )
    return CostMatrix(cost, labels)


def fit_cost(cost: CostLike, data: Any) -> CostMatrix | None:
    """`cost` among the classes of the `Dataset` that a model is being fitted to, or None."""
    labels = data.named if hasattr(data, "named") else data.labels  # TRANSITIONAL: Labelling
    return None if cost is None else parse_cost(cost, labels).select(data.classes)


def _parse_nested(cost: Mapping[Any, Any]) -> CostMatrix:
    if not cost or not all(isinstance(row, Mapping) for row in cost.values()):
        raise ValueError(
            "A dict as cost must be {true: {predicted: cost}}. See also cost_matrix()."
        )
    names = _sorted(list(cost))
    actions = list({name: None for row in cost.values() for name in row if name not in cost})

    def cell(true: Any, predicted: Any) -> float:
        name = f"cost[{true!r}, {predicted!r}]"
        if predicted not in cost[true] and predicted != true:
            raise ValueError(f"{name} is missing; every mistake needs a cost.")
        return check_real(cost[true].get(predicted, 0), name, at_least=0)

    return CostMatrix([[cell(i, j) for j in names + actions] for i in names], names, actions)


def _sorted(names: list[Any]) -> list[Any]:
    try:
        return sorted(names)
    except TypeError:
        raise ValueError(f"The labels of a cost must be of one type, not {_list(names)}.") from None


def _list(names: Any) -> str:
    return np.array2string(np.asarray(names, dtype=object), threshold=20, separator=", ")
