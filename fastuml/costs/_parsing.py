"""Every way to write a cost or a payoff."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastuml._data.labels import factorize
from fastuml._data.memory import require_memory
from fastuml._data.numbers import is_pandas
from fastuml._data.parameters import check_real
from fastuml._data.types import Array, CostLike, VectorLike
from fastuml.costs._matrix import USE_A_PAYOFF, CostMatrix, Payoff, describe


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

    Returns
    -------
    CostMatrix
        The costs, which any ``cost=`` argument takes.

    See Also
    --------
    payoff_matrix : For benefits, and for decisions that do not include the classes.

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
            raise ValueError(f"{argument} names {name!r}, which is not among {describe(names)}.")
        return columns[name]

    def per_class(given: Any, argument: str, default: float) -> Array:
        if not (isinstance(given, Mapping) or is_pandas(given, "Series")):
            return np.full(len(names), _check_cost(given, argument))
        costs = np.full(len(names), default)
        for name, value in given.items():
            costs[position(name, argument)] = _check_cost(value, f"{argument}[{name!r}]")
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
        values[cell] = _check_cost(value, f"pairs[{pair!r}]")
    return CostMatrix(values, names, actions)


def payoff_matrix(payoffs: Any) -> Payoff:
    """Build a table of what each decision earns, for each true class.

    Any ``cost=`` argument takes the result. Reports and certificates then speak of profit.

    Parameters
    ----------
    payoffs : dict or DataFrame
        ``{true: {decision: profit}}``, or a pandas frame whose index is the true class. A loss is
        negative. The decisions need not be classes, and every cell must be given.

    Returns
    -------
    Payoff
        The payoffs. For a part that scales with a column, add ``rate.per(column, up_to=limit)``.

    See Also
    --------
    cost_matrix : For the cost of mistakes, where a right answer costs nothing.

    Examples
    --------
    >>> payoff_matrix({"good": {"lend": 10, "decline": 0}, "bad": {"lend": -50, "decline": 0}})
    true \\ payoff of  lend  decline
    bad                -50        0
    good                10        0
    """
    rows = _as_nested(payoffs, "payoffs must be {true: {decision: profit}}, or a pandas frame.")
    labels = _sorted(list(rows))
    decisions = list({name: None for row in rows.values() for name in row})

    def cell(true: Any, decision: Any) -> float:
        name = f"payoffs[{true!r}, {decision!r}]"
        if decision not in rows[true]:
            raise ValueError(f"{name} is missing; every decision needs a payoff for every class.")
        return check_real(rows[true][decision], name)

    return Payoff([[cell(i, j) for j in decisions] for i in labels], labels, decisions)


def is_labelled(cost: CostLike) -> bool:
    """Whether `cost` names its own classes."""
    return isinstance(cost, CostMatrix | Mapping) or is_pandas(cost, "DataFrame")


def parse_cost(cost: CostLike, labels: Array) -> CostMatrix:
    """Read any way to write a cost.

    Parameters
    ----------
    cost : CostMatrix, array, dict, DataFrame or None
        The cost. None stands for 0-1 costs.
    labels : ndarray
        The names of the rows of a plain array, or of 0-1 costs. A labelled cost keeps all its own
        classes, so follow with `CostMatrix.select` to get those of a model.

    Returns
    -------
    CostMatrix
        The whole of `cost`.

    Examples
    --------
    >>> parse_cost([[0, 1], [5, 0]], np.array(["ham", "spam"]))["spam", "ham"]
    5.0
    """
    if cost is None:
        return cost_matrix(labels).select(labels)
    if isinstance(cost, CostMatrix):
        return cost.select(cost.labels)  # this checks it again, as its arrays may have been edited
    if is_labelled(cost):
        usage = "A dict as cost must be {true: {predicted: cost}}. See also cost_matrix()."
        return _parse_nested(_as_nested(cost, usage))
    if hasattr(cost, "columns"):
        raise ValueError(
            "A frame without an index cannot name the true classes: give cost as a dict."
        )
    return CostMatrix(cost, labels)


def fit_cost(cost: CostLike, data: Any) -> CostMatrix | None:
    """`cost` among the classes of the `Dataset` that a model is being fitted to, or None."""
    return None if cost is None else parse_cost(cost, data.labels).select(data.classes)


def _as_nested(table: Any, usage: str) -> Mapping[Any, Mapping[Any, Any]]:
    if is_pandas(table, "DataFrame"):
        for names in (table.index, table.columns):
            if names.has_duplicates:
                raise ValueError(f"cost names {names[names.duplicated()][0]!r} twice.")
        table = table.to_dict("index")
    rows = table.values() if isinstance(table, Mapping) else ()
    if not rows or not all(isinstance(row, Mapping) for row in rows) or not any(rows):
        raise ValueError(usage)
    return table  # type: ignore[no-any-return]


def _check_cost(value: Any, name: str) -> float:
    if (cost := check_real(value, name)) < 0:
        raise ValueError(f"{name} is {value}: costs cannot be negative. {USE_A_PAYOFF}")
    return cost


def _parse_nested(cost: Mapping[Any, Any]) -> CostMatrix:
    names = _sorted(list(cost))
    actions = list({name: None for row in cost.values() for name in row if name not in cost})

    def cell(true: Any, predicted: Any) -> float:
        name = f"cost[{true!r}, {predicted!r}]"
        if predicted not in cost[true] and predicted != true:
            raise ValueError(f"{name} is missing; every mistake needs a cost.")
        return _check_cost(cost[true].get(predicted, 0), name)

    return CostMatrix([[cell(i, j) for j in names + actions] for i in names], names, actions)


def _sorted(names: list[Any]) -> list[Any]:
    try:
        return sorted(names)
    except TypeError:
        raise ValueError(
            f"The labels of a cost must be of one type, not {describe(names)}."
        ) from None
