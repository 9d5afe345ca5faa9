"""Bayes, admissible and minimax procedures. Mixtures lead to small linear programs."""

from typing import Any, NamedTuple

import numpy as np

from fastuml._core.decisions import cheapest
from fastuml._data import check_flag, check_integer, check_numbers, check_real
from fastuml._data.types import Array, MatrixLike, VectorLike
from fastuml.decision._names import align_states, name_actions

_HIGHS = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
_LARGEST_GAP = 1e-8  # HiGHS reads entries under 1e-9 as zero


class Minimax(NamedTuple):
    """A minimax rule, as `minimax` and `minimax_regret` return it.

    Parameters
    ----------
    weights : ndarray
        The probability of using each procedure.
    value : float
        The worst risk of that mixture.
    prior : ndarray or None
        A least favourable prior, if the rule may be randomized.
    """

    weights: Array
    value: float
    prior: Array | None


def bayes_procedure(R: MatrixLike, prior: VectorLike) -> tuple[int, float]:
    """Find the column of least mean risk under `prior`. No mixture does better.

    It is admissible if the prior has full support, or if no other column ties with it.
    A dict or Series as `prior` is matched to the index of a DataFrame `R`.

    Parameters
    ----------
    R : array or DataFrame of shape (states, procedures)
        The risk of each procedure in each state.
    prior : sequence, dict or Series
        The chance of each state.

    Returns
    -------
    index : int
        The best column.
    risk : float
        Its mean risk under `prior`.

    Examples
    --------
    >>> bayes_procedure([[0, 2, 8], [12, 6, 2]], [0.5, 0.5])
    (1, 4.0)
    """
    prior, R = align_states(prior, R, "prior", "R")
    R, prior = _check_table(R, "R"), check_distribution(prior, "prior")
    if prior.shape != R.shape[:1]:
        raise ValueError(f"prior has shape {prior.shape}, but R has {len(R)} states.")
    risks = prior @ R
    index = int(_least_risk(prior, R))
    return index, float(risks[index])


def bayes_action(proba: MatrixLike, cost: MatrixLike) -> Any:
    """Find the action of least expected cost, for each distribution in `proba`.

    The rows of `cost` are the truth. It may have further columns, such as declining to answer, and
    any entries. The action is optimal only if `proba` is the true law of the class.

    A labelled cost gives the names of its columns instead of their numbers. Its rows are matched to
    the columns of a frame `proba`; those of an array are in the sorted order of the labels.

    Parameters
    ----------
    proba : array or frame of shape (classes,) or (rows, classes)
        The probability of each class.
    cost : array, CostMatrix, Payoff, dict or DataFrame
        The cost of each action, for each true class.

    Returns
    -------
    int, label or ndarray
        The best action for each distribution.

    Examples
    --------
    >>> bayes_action([[0.7, 0.3], [0.6, 0.4]], cost=[[0, 1], [2, 0]])
    array([0, 1])
    >>> bayes_action([0.05, 0.95], cost={"spam": {"ham": 1}, "ham": {"spam": 100}})
    'ham'
    """
    cost, names = name_actions(cost)
    proba, cost = align_states(proba, cost, "proba", "cost")
    proba, cost = check_distribution(proba, "proba"), _check_table(cost, "cost")
    if proba.shape[-1] != len(cost):
        raise ValueError(f"proba has {proba.shape[-1]} classes, but cost has {len(cost)} rows.")
    actions = _least_risk(proba, cost)
    if names is None:
        return actions if actions.ndim else int(actions)
    return names[actions] if actions.ndim else names.tolist()[actions]


def admissible(R: MatrixLike, *, mixtures: bool = False, tol: float = 1e-9) -> Array:
    """Find the columns for which no rival is as good in every state and better in one.

    Parameters
    ----------
    R : array or DataFrame of shape (states, procedures)
        The risk of each procedure in each state.
    mixtures : bool, default=False
        Whether rivals may be mixtures of columns, which leaves fewer admissible.
    tol : float, default=1e-9
        The total gain, as a share of the range of `R`, that a mixture must exceed. Single columns
        are compared exactly.

    Returns
    -------
    ndarray of bool
        Whether each column is admissible.

    Examples
    --------
    >>> R = [[0, 2, 8, 5, 0], [12, 6, 2, 5, 14]]
    >>> admissible(R)
    array([ True,  True,  True,  True, False])
    >>> admissible(R, mixtures=True)
    array([ True,  True,  True, False, False])
    """
    R, tol = _check_table(R, "R"), check_real(tol, "tol", at_least=0)
    undominated = np.array(
        [not ((own >= R).all(axis=0) & (own > R).any(axis=0)).any() for own in R.T[:, :, None]]
    )
    if check_flag(mixtures, "mixtures"):
        rivals = _unit_scale(R)[:, undominated]
        totals = rivals.sum(axis=0)
        for index, own in zip(np.flatnonzero(undominated), rivals.T, strict=True):
            best = _minimise(totals, rivals, own, len(totals))
            undominated[index] = own.sum() - best.fun <= tol
    return undominated


def minimax(R: MatrixLike, *, randomized: bool = False) -> Minimax:
    """Find the column, or the mixture of columns, whose worst risk is least.

    The mixture q solves: minimise v subject to Rq ≤ v. The multipliers of those constraints are a
    prior under which no procedure does better than v, and this is checked before returning.
    Randomizing helps only if nature does not see the draw. A minimax rule can be inadmissible.

    Parameters
    ----------
    R : array or DataFrame of shape (states, procedures)
        The risk of each procedure in each state.
    randomized : bool, default=False
        Whether the rule may be a mixture of columns.

    Returns
    -------
    Minimax
        The `weights` of the columns, which are one-hot unless `randomized`; their worst `value`;
        and, if `randomized`, a least favourable `prior`.

    Examples
    --------
    >>> R = [[0, 2, 8, 5], [12, 6, 2, 5]]
    >>> minimax(R).value
    5.0
    >>> weights, value, prior = minimax(R, randomized=True)
    >>> weights, round(value, 9), prior
    (array([0. , 0.6, 0.4, 0. ]), 4.4, array([0.4, 0.6]))
    """
    R = _check_table(R, "R")
    n_states, n_procedures = R.shape
    worst = R.max(axis=0)
    pure = (np.arange(n_procedures) == worst.argmin()).astype(np.float64)
    if not check_flag(randomized, "randomized"):
        return Minimax(pure, float(worst.min()), None)
    scaled = _unit_scale(R)
    if not scaled.any():
        return Minimax(pure, float(worst.min()), np.full(n_states, 1 / n_states))
    objective = np.append(np.zeros(n_procedures), 1)
    constraints = np.column_stack([scaled, -np.ones(n_states)])
    solution = _minimise(objective, constraints, np.zeros(n_states), n_procedures)
    weights, prior = _normalised(solution.x[:-1]), _normalised(-solution.ineqlin.marginals)
    if (gap := (scaled @ weights).max() - (prior @ scaled).min()) > _LARGEST_GAP:
        raise RuntimeError(f"The minimax program was solved only to a gap of {gap:.1e}.")
    if worst.min() <= (R @ weights).max():
        weights = pure
    return Minimax(weights, float((R @ weights).max()), prior)


def minimax_regret(R: MatrixLike, *, randomized: bool = False) -> Minimax:
    """Apply `minimax` to the regret, which is each risk minus the least in its state.

    Adding a column can change the choice between the others.

    Parameters
    ----------
    R : array or DataFrame of shape (states, procedures)
        The risk of each procedure in each state.
    randomized : bool, default=False
        Whether the rule may be a mixture of columns.

    Returns
    -------
    Minimax
        The `weights` of the columns, which are one-hot unless `randomized`; their worst `value`;
        and, if `randomized`, a least favourable `prior`.

    Examples
    --------
    >>> minimax_regret([[0, 2, 8, 5], [12, 6, 2, 5]])
    Minimax(weights=array([0., 1., 0., 0.]), value=4.0, prior=None)
    """
    R = _check_table(R, "R")
    return minimax(R - R.min(axis=1, keepdims=True), randomized=randomized)


def supporting_prior(R: MatrixLike, index: int, *, tol: float = 1e-9) -> Array | None:
    """Find a prior under which column `index` is a Bayes procedure.

    Of all such priors, it has the largest least entry. That entry is positive exactly when the
    column is admissible against mixtures. A column that misses being Bayes by at most `tol`, as a
    share of the range of `R`, still gets a prior.

    Parameters
    ----------
    R : array or DataFrame of shape (states, procedures)
        The risk of each procedure in each state.
    index : int
        The column to justify.
    tol : float, default=1e-9
        How far the column may be from the best.

    Returns
    -------
    ndarray or None
        The prior, or None if there is none.

    Examples
    --------
    >>> R = [[0, 2, 8, 5], [12, 6, 2, 5]]
    >>> supporting_prior(R, 0), supporting_prior(R, 3)
    (array([0.75, 0.25]), None)
    """
    R, tol = _check_table(R, "R"), check_real(tol, "tol", at_least=0)
    n_states, n_procedures = R.shape
    if check_integer(index, "index", at_least=0) >= n_procedures:
        raise ValueError(f"index is {index}, but R has {n_procedures} procedures.")
    scaled = _unit_scale(R)
    excess = scaled[:, [index]] - scaled
    # Nature, choosing the prior, plays minimax against the column's best rival.
    shortfall = minimax(excess.T, randomized=True).value
    if shortfall > tol + 1e-14:
        return None
    constraints = np.block(
        [[excess.T, np.zeros((n_procedures, 1))], [-np.eye(n_states), np.ones((n_states, 1))]]
    )
    limits = np.append(np.full(n_procedures, shortfall), np.zeros(n_states))
    solution = _minimise(np.append(np.zeros(n_states), -1), constraints, limits, n_states)
    return _normalised(solution.x[:-1])


def check_distribution(values: Any, name: str) -> Array:
    """Return `values`, which must hold a distribution along its last axis."""
    array = check_numbers(values, name)
    if not array.ndim or not array.shape[-1]:
        raise ValueError(f"{name} must be a vector of probabilities, but has shape {array.shape}.")
    if array.min(initial=0) < 0:
        raise ValueError(f"{name} has the negative probability {array.min()}.")
    totals = np.ravel(array @ np.ones(array.shape[-1]))
    if (wrong := np.abs(totals - 1) > 1e-6).any():
        where = f" in row {wrong.argmax()}" if array.ndim > 1 else ""
        raise ValueError(f"{name} must sum to 1, not {totals[wrong.argmax()]}{where}.")
    return array


def _check_table(values: MatrixLike, name: str) -> Array:
    table = check_numbers(values, name)
    if table.ndim != 2 or not table.size:
        raise ValueError(f"{name} must be a non-empty matrix, but has shape {table.shape}.")
    return table


def _least_risk(chances: Array, table: Array) -> Array:
    """Regrets are non-negative, so their rounding errors are relative, as `cheapest` assumes."""
    return cheapest(chances @ (table / 2 - table.min(axis=1, keepdims=True) / 2))


def _unit_scale(R: Array) -> Array:
    """`R` shifted and scaled to [0, 1], so that tolerances mean the same in any units."""
    shifted = R / 2 - R.min() / 2
    return np.asarray(shifted / (shifted.max() or 1))


def _normalised(solution: Array) -> Array:
    weights = np.where(solution > 0, solution, 0.0)
    return np.asarray(weights / weights.sum())


def _minimise(objective: Array, constraints: Array, limits: Array, n_weights: int) -> Any:
    """Minimise objective·x subject to constraints·x ≤ limits.

    The first `n_weights` entries of x form a distribution, and any others are free.
    """
    from scipy.optimize import linprog

    is_weight = np.arange(len(objective)) < n_weights
    bounds = [(0 if weight else None, None) for weight in is_weight]
    solution = linprog(objective, constraints, limits, [is_weight], [1], bounds, options=_HIGHS)
    if not solution.success:
        raise RuntimeError(f"The linear program failed: {solution.message}")
    return solution
