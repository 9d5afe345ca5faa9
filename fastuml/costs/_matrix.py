"""Labelled tables of what each decision costs or earns, for each true class."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from fastuml._core.storage import Versioned
from fastuml._data.labels import to_label_array
from fastuml._data.numbers import to_floats
from fastuml._data.parameters import check_real
from fastuml._data.types import Array, MatrixLike, VectorLike
from fastuml.costs._amounts import read_amounts

USE_A_PAYOFF = "For benefits, or a cost of being right, use payoff_matrix()."


class CostMatrix(Versioned):
    """Costs with named rows and columns. `cost_matrix` is the usual way to make one.

    ``cost[true, predicted]`` reads a cell by name, and ``np.asarray(cost)`` is `values`. Two
    matrices can be added.

    Parameters
    ----------
    values : array of shape (labels, labels + actions)
        The costs, which are non-negative and zero on the diagonal.
    labels : sequence
        The classes, in the order of the rows and of the first columns.
    actions : sequence, default=()
        Names of the further columns, which are decisions that are not classes.

    See Also
    --------
    cost_matrix : Build one from the cells that differ from 0-1 costs.
    payoff_matrix : For benefits, and for decisions that do not include the classes.

    Examples
    --------
    >>> CostMatrix([[0, 1], [5, 0]], ["ham", "spam"])["spam", "ham"]
    5.0
    """

    is_payoff = False
    column: Hashable | None = None

    def __init__(self, values: Any, labels: VectorLike, actions: Iterable[Hashable] = ()) -> None:
        self.labels = _as_labels(labels)
        self.actions = list(actions)
        self.values = to_floats(values, "cost").astype(np.float64)
        self._check_table(self.values)
        diagonal = np.eye(len(self.labels), len(self.outcomes), dtype=bool)
        self._refuse_cells(self.values < 0, f"costs cannot be negative. {USE_A_PAYOFF}")
        self._refuse_cells(
            diagonal & (self.values != 0), f"the diagonal must be zero. {USE_A_PAYOFF}"
        )

    @property
    def outcomes(self) -> Array:
        """The names of the columns: the decisions that are classes, then the actions."""
        return (
            _name_outcomes([*self.labels.tolist(), *self.actions]) if self.actions else self.labels
        )

    @property
    def fixed_losses(self) -> Array:
        """The part of each cell's loss that is the same for every row. A payoff is negated."""
        return self.values

    @property
    def loss_limits(self) -> tuple[float, float]:
        """The least and the greatest loss that any row can have."""
        return float(self.fixed_losses.min()), float(self.fixed_losses.max())

    def amounts(self, X: MatrixLike, names: Sequence[Any] | None = None) -> Array | None:
        """Read the column that this cost scales with.

        Parameters
        ----------
        X : frame, array or records
            The rows.
        names : sequence, optional
            The names of the columns, if `X` does not carry them.

        Returns
        -------
        ndarray of shape (rows,) or None
            The checked amounts, or None if the cost does not scale.
        """
        return None

    def losses(self, truths: Array, choices: Array, amounts: Array | None = None) -> Array:
        """Compute the loss of each row's decision: its cost, or minus its payoff.

        Parameters
        ----------
        truths : array of int
            Positions in `labels`.
        choices : array of int
            Positions in `outcomes`.
        amounts : array of float, optional
            The result of `amounts`.

        Returns
        -------
        ndarray
            The loss of each row.
        """
        return np.asarray(self.fixed_losses[truths, choices])

    def expected_regrets(self, probabilities: Array, amounts: Array | None = None) -> Array:
        """Compute each outcome's expected loss, less a term that all outcomes of a row share.

        Parameters
        ----------
        probabilities : array of shape (rows, labels)
            The probability of each class.
        amounts : array of float, optional
            The result of `amounts`.

        Returns
        -------
        ndarray of shape (rows, outcomes)
            Non-negative figures, of which the least marks the best decision.
        """
        return np.asarray(probabilities @ self.values)

    def per(self, column: Hashable, *, up_to: float) -> "ScaledCost":
        """Read these figures as rates, which multiply a column of X.

        Parameters
        ----------
        column : str or int
            The name of the column or, in an array, its position.
        up_to : float
            The largest amount that can occur. A certificate needs it, to bound the loss of a row.

        Returns
        -------
        ScaledCost
            A cost or payoff to which a fixed one can be added.
        """
        return ScaledCost(self._with_losses(0 * self.fixed_losses), self, column, up_to)

    def select(self, labels: Array) -> "CostMatrix":
        """Keep the rows of some classes.

        Parameters
        ----------
        labels : ndarray
            The classes to keep, in the order that they should have.

        Returns
        -------
        CostMatrix
            The costs among `labels`, with every action.
        """
        rows = self._locate(labels)
        columns = [*rows, *range(len(self.labels), self.values.shape[1])]
        return CostMatrix(self.values[np.ix_(rows, columns)], labels, self.actions)

    def margins(self) -> Array:
        """Return the costs as the margins of a hinge loss, which can only choose a class.

        Returns
        -------
        ndarray of shape (labels, labels)
            The cost, or the regret, of each mistake.
        """
        values = np.ascontiguousarray(self.values)
        if self.actions:
            fault = f"has the action {self.actions[0]!r}"
        elif values.shape[0] != values.shape[1] or values.diagonal().any():
            fault = "does not make each class its own best decision"
        else:
            return values
        raise ValueError(
            f"cost {fault}, and deciding by it takes probabilities. Use a model that has them, "
            "such as MulticlassSGD(loss='logistic')."
        )

    def _with_losses(self, losses: Array) -> "CostMatrix":
        return CostMatrix(losses, self.labels, self.actions)

    def _losses_like(self, other: "CostMatrix") -> Array:
        """`fixed_losses` in the layout of `other`, with zeros for the outcomes that this lacks."""
        own, wanted = self.outcomes.tolist(), other.outcomes.tolist()
        if set(self.labels.tolist()) != set(other.labels.tolist()) or set(own) - set(wanted):
            raise ValueError(
                f"Cannot add a matrix of {describe(self.labels)} by {describe(own)} to one of "
                f"{describe(other.labels)} by {describe(wanted)}. They need the same classes, and "
                "one must have every decision of the other."
            )
        losses = np.zeros(other.fixed_losses.shape)
        losses[:, list(map(wanted.index, own))] = self.fixed_losses[self._locate(other.labels)]
        return losses

    def _locate(self, labels: Array) -> list[int]:
        positions = {label: i for i, label in enumerate(self.labels.tolist())}
        if missing := [label for label in labels.tolist() if label not in positions]:
            message = (
                f"cost has no row for the label {missing[0]!r}; it names {describe(self.labels)}."
            )
            if labels.tolist() == list(range(len(labels))):
                message += (
                    " A meta-estimator, such as bagging or stacking, may have replaced y by 0, 1, "
                    "2 and so on. If so, give cost as a plain array in the sorted order of the "
                    "labels: np.asarray(cost)."
                )
            raise ValueError(message)
        return [positions[label] for label in labels.tolist()]

    def _check_table(self, table: Array) -> None:
        for names in (self.labels.tolist(), self.outcomes.tolist()):
            if len(set(names)) < len(names):
                twice = next(name for name in names if names.count(name) > 1)
                raise ValueError(f"cost names {twice!r} twice.")
        if table.shape != (shape := (len(self.labels), len(self.outcomes))):
            raise ValueError(
                f"cost has shape {table.shape}, but the labels {describe(self.labels)} need "
                f"{shape}. For extra actions, or classes that may be absent, name the rows and "
                "columns with cost_matrix(), a dict or a DataFrame."
            )
        self._refuse_cells(~np.isfinite(table), "costs must be finite, and not NaN.")

    def _refuse_cells(self, is_broken: Array, rule: str) -> None:
        if is_broken.any():
            row, column = np.argwhere(is_broken)[0]
            cell = f"cost[{self.labels.tolist()[row]!r}, {self.outcomes.tolist()[column]!r}]"
            raise ValueError(f"{cell} is {self._table()[row, column]}: {rule}")

    def _table(self) -> Array:
        """The cells as the user wrote them."""
        return self.values

    def __add__(self, other: "CostMatrix") -> "CostMatrix":
        if not isinstance(other, CostMatrix):
            return NotImplemented
        if isinstance(other, ScaledCost):
            return other + self
        narrow, wide = sorted([other, self], key=lambda matrix: len(matrix.outcomes))
        losses = wide.fixed_losses + narrow._losses_like(wide)
        if self.is_payoff or other.is_payoff:
            return Payoff(0 - losses, wide.labels, wide.outcomes.tolist())
        return wide._with_losses(losses)

    def __getitem__(self, cell: tuple[Hashable, Hashable]) -> float:
        true, predicted = cell
        row = dict(zip(self.labels.tolist(), self._table(), strict=True))[true]
        return float(dict(zip(self.outcomes.tolist(), row, strict=True))[predicted])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __eq__(self, other: object) -> bool:
        return (
            type(other) is type(self)
            and self.labels.tolist() == other.labels.tolist()
            and self.outcomes.tolist() == other.outcomes.tolist()
            and np.array_equal(self._table(), other._table())
        )

    def __repr__(self) -> str:
        def shown(count: int) -> list[int | None]:
            return [*range(count)] if count <= 12 else [*range(5), None, *range(count - 5, count)]

        names, values = self.outcomes, self._table()
        rows, columns = map(shown, values.shape)
        corner = "true \\ payoff of" if self.is_payoff else "true \\ predicted"
        table = [[corner, *("..." if j is None else str(names[j]) for j in columns)]]
        for i in rows:
            cells = ("..." if i is None or j is None else f"{values[i, j]:g}" for j in columns)
            table.append(["..." if i is None else str(self.labels[i]), *cells])
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        return "\n".join(
            "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
            for first, *rest in table
        )


class Payoff(CostMatrix):
    """What each decision earns, for each true class. `payoff_matrix` is the usual way to make one.

    Its `values` are regrets: how much less a decision earns than the best one for that class. They
    lead to the same decisions as the payoffs, and are the costs that a model sees.

    Parameters
    ----------
    payoffs : array of shape (labels, decisions)
        The profit in each cell. A loss is negative.
    labels : sequence
        The classes, in the order of the rows.
    decisions : sequence
        The names of the columns, which need not be classes.

    See Also
    --------
    payoff_matrix : Build one from a dict or a frame.

    Examples
    --------
    >>> Payoff([[10, 0], [-50, 0]], ["good", "bad"], ["lend", "decline"]).values
    array([[ 0., 10.],
           [50.,  0.]])
    """

    is_payoff = True

    def __init__(self, payoffs: Any, labels: VectorLike, decisions: Iterable[Hashable]) -> None:
        self.labels, self.decisions = _as_labels(labels), list(decisions)
        self.payoffs = to_floats(payoffs, "payoffs").astype(np.float64)
        self._check_table(self.payoffs)
        rank = {label: position for position, label in enumerate(self.labels.tolist())}
        order = np.argsort([rank.get(name, len(rank)) for name in self.decisions], kind="stable")
        self.decisions, self.payoffs = [self.decisions[j] for j in order], self.payoffs[:, order]
        self.actions = [name for name in self.decisions if name not in rank]
        self.values = self.payoffs.max(axis=1, keepdims=True) - self.payoffs

    @property
    def outcomes(self) -> Array:
        return _name_outcomes(self.decisions)

    @property
    def fixed_losses(self) -> Array:
        return np.asarray(0 - self.payoffs)  # a unary minus would print as -0

    def select(self, labels: Array) -> "Payoff":
        return Payoff(self.payoffs[self._locate(labels)], labels, self.decisions)

    def _with_losses(self, losses: Array) -> "Payoff":
        return Payoff(0 - losses, self.labels, self.decisions)

    def _table(self) -> Array:
        return self.payoffs


class ScaledCost(CostMatrix):
    """A cost or a payoff that differs from row to row: ``fixed + amount * rate``.

    It is made by ``fixed + rate.per(column, up_to=limit)``, and holds only plain data.

    Parameters
    ----------
    fixed : CostMatrix or Payoff
        The part that is the same for every row.
    rate : CostMatrix or Payoff
        The part for each unit of the amount.
    column : str or int
        The column of X that holds the amount.
    up_to : float
        The largest amount that can occur. The least is zero.

    See Also
    --------
    CostMatrix.per : Turn a matrix into rates.

    Examples
    --------
    >>> rate = Payoff([[0.1, 0], [-0.6, 0]], ["good", "bad"], ["lend", "decline"])
    >>> rate.per("amount", up_to=5000).loss_limits
    (-500.0, 3000.0)
    """

    def __init__(self, fixed: CostMatrix, rate: CostMatrix, column: Hashable, up_to: float) -> None:
        if column is None or fixed.column is not None or rate.column is not None:
            raise ValueError("A cost can scale with exactly one column.")
        whole = fixed + rate  # it has the kind, and the decisions, that both parts need
        self.fixed, self.rate = (whole._with_losses(p._losses_like(whole)) for p in (fixed, rate))
        self.column, self.up_to = column, check_real(up_to, "up_to", above=0)
        self.labels, self.actions, self.is_payoff = whole.labels, whole.actions, whole.is_payoff

    @property
    def values(self) -> Array:  # type: ignore[override]
        """There is no one matrix, so code that knows nothing of the amounts gets an error."""
        raise ValueError(
            f"cost scales with the column {self.column!r}, but one matrix for all rows is needed "
            "here. Use a model with probabilities, or learn."
        )

    @property
    def outcomes(self) -> Array:
        return self.fixed.outcomes

    @property
    def fixed_losses(self) -> Array:
        return self.fixed.fixed_losses

    @property
    def loss_limits(self) -> tuple[float, float]:
        ends = np.stack(
            [self.fixed_losses, self.fixed_losses + self.up_to * self.rate.fixed_losses]
        )
        return float(ends.min()), float(ends.max())

    def amounts(self, X: MatrixLike, names: Sequence[Any] | None = None) -> Array:
        return read_amounts(X, self.column, self.up_to, names)

    def losses(self, truths: Array, choices: Array, amounts: Array | None = None) -> Array:
        scaled = self._require(amounts) * self.rate.losses(truths, choices)
        return np.asarray(self.fixed.losses(truths, choices) + scaled)

    def expected_regrets(self, probabilities: Array, amounts: Array | None = None) -> Array:
        scaled = self._require(amounts)[:, None] * self.rate.expected_regrets(probabilities)
        return np.asarray(self.fixed.expected_regrets(probabilities) + scaled)

    def per(self, column: Hashable, *, up_to: float) -> "ScaledCost":
        return ScaledCost(self.fixed, self, column, up_to)

    def select(self, labels: Array) -> "ScaledCost":
        fixed, rate = self.fixed.select(labels), self.rate.select(labels)
        return ScaledCost(fixed, rate, self.column, self.up_to)

    def _require(self, amounts: Array | None) -> Array:
        if amounts is None:
            raise ValueError(f"cost scales with the column {self.column!r}, so X is needed too.")
        return amounts

    def __add__(self, other: CostMatrix) -> "ScaledCost":
        if not isinstance(other, CostMatrix):
            return NotImplemented
        rate = self.rate
        if isinstance(other, ScaledCost) and other.column == self.column:
            if other.up_to != self.up_to:
                raise ValueError(f"The column {self.column!r} has two different values of up_to.")
            rate, other = rate + other.rate, other.fixed
        if other.column is not None:
            raise ValueError("A cost can scale with exactly one column.")
        return ScaledCost(self.fixed + other, rate, self.column, self.up_to)

    def __eq__(self, other: object) -> bool:
        parts = "fixed", "rate", "column", "up_to"
        return type(other) is type(self) and all(vars(self)[p] == vars(other)[p] for p in parts)

    def __repr__(self) -> str:
        rates = f"For each unit of {self.column!r}, up to {self.up_to:,g}:\n{self.rate!r}"
        return f"{self.fixed!r}\n{rates}" if self.fixed_losses.any() else rates


def describe(names: Any) -> str:
    return np.array2string(np.asarray(names, dtype=object), threshold=20, separator=", ")


def _as_labels(labels: VectorLike) -> Array:
    return labels if isinstance(labels, np.ndarray) else to_label_array(list(labels))


def _name_outcomes(names: list[Any]) -> Array:
    """Beside a numeric action, NumPy would turn True into 1, or 1 into 1.0."""
    return np.fromiter(names, object) if len(set(map(type, names))) > 1 else to_label_array(names)
