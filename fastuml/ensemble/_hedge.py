"""Hedge as an estimator. The algorithm and its bound are in `_game`."""

import math
from typing import Any, Self

import numpy as np
from sklearn.frozen import FrozenEstimator

from fastuml import _data
from fastuml._core.estimator import State
from fastuml._core.storage import require_array
from fastuml._data.dataset import Dataset
from fastuml._data.parameters import is_auto
from fastuml._data.table import take_rows
from fastuml._data.types import Array, CostLike, MatrixLike, Seed, VectorLike
from fastuml.costs import is_labelled, parse_cost
from fastuml.decision import known_labels
from fastuml.ensemble._base import COMBINATIONS, Ensemble, is_fitted, rows_as_given, seed_draws
from fastuml.ensemble._game import Game
from fastuml.ensemble._tasks import Task, Values, Votes, check_vector, classification

_AUTO_ROUNDS, _MIN_AUTO_BATCH = 50, 32  # each round costs a call to every member that learns


class Hedge(Ensemble):
    """Follow the best of several models on a stream, with no assumption about the stream.

    A round is one call to `partial_fit`: the batch is predicted, each member is charged its loss,
    the weights move, and only then do members learn from it. So `loss_` is what calling `predict`
    before each `partial_fit` costs, and ``regret_ <= regret_bound_`` always.

    Parameters
    ----------
    estimators : list, or dict by name, of classifiers or of regressors
        The members, which are copied. Fitted ones, and rules with only a `predict`, stay fixed;
        unfitted ones learn from the stream by `partial_fit`.
    combine : {"auto", "draw", "vote", "average"}, default="auto"
        How to predict. "auto" is a random draw for classifiers and the average for regressors,
        whose regret grows like √rounds. A "vote" is repeatable, but has a weaker bound.
    cost : CostMatrix, Payoff, array, dict or DataFrame, optional
        For classifiers; by default every mistake costs 1. Under a payoff, a loss is the profit
        that was missed. Regressors pay the squared error.
    eta : float or "auto", default="auto"
        The rate, per unit of loss. "auto" is AdaHedge, which needs no horizon and no range.
    keep_learning : bool, default=False
        Let fitted members go on learning too, if they have `partial_fit`.
    batch_size : int or "auto", default="auto"
        The rows in each round of `fit`. "auto" is one if all members are fixed, else about a 50th.
    shuffle : bool or "auto", default="auto"
        Whether `fit` shuffles the rows first. "auto" does if any member learns.
    random_state : int, Generator or RandomState, optional
        Seeds the shuffle, the draws, and members that have no seed.

    Attributes
    ----------
    estimators_ : list
        The members.
    names_ : list of str
        Their names.
    weights_ : ndarray of shape (members,)
        The weights for the next round.
    losses_ : ndarray of shape (members,)
        Each member's total loss.
    loss_ : float
        The ensemble's total loss; for a draw, its expectation over the draws.
    regret_ : float
        How much that exceeds the best member's.
    regret_bound_ : float
        The bound on `regret_`.
    n_rounds_ : int
        The rounds played. A first batch that meets an unfitted member only teaches it.
    eta_ : float
        The rate of the next round.
    combine_ : str
        How the ensemble predicts.
    classes_ : ndarray
        The sorted labels, for classifiers.

    See Also
    --------
    GibbsEnsemble : Weigh models on a sample, with a certificate.

    References
    ----------
    AdaHedge is due to de Rooij, van Erven, Grünwald and Koolen (2014).

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from fastuml import GaussianNB, MultinomialNB
    >>> X, y = load_digits(return_X_y=True)
    >>> hedge = Hedge([GaussianNB(), MultinomialNB()], random_state=0).fit(X, y)
    >>> hedge.names_[hedge.weights_.argmax()], hedge.regret_ <= hedge.regret_bound_
    ('MultinomialNB 1', True)
    """

    _game: dict[str, Any]
    classes_: Array

    def __init__(
        self,
        estimators: Any,
        *,
        combine: str = "auto",
        cost: CostLike = None,
        eta: float | str = "auto",
        keep_learning: bool = False,
        batch_size: int | str = "auto",
        shuffle: bool | str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.estimators = estimators
        self.combine = combine
        self.cost = cost
        self.eta = eta
        self.keep_learning = keep_learning
        self.batch_size = batch_size
        self.shuffle = shuffle
        self.random_state = random_state

    def _fit(self, data: Dataset, **options: Any) -> State:
        """Start anew, and play the rows as a stream, in rounds of `batch_size`."""
        X, y, weights = _take_batch(data)
        seed, n_rows = _data.draw_seed(self.random_state), len(y)
        # A plain array has a row for every label, even one that no row of any weight has.
        is_array = self.cost is not None and not is_labelled(self.cost)
        game = self._start(data.labels if is_array or data.labels is None else data.classes, seed)
        game.task.on(X)  # it names the user's own row, if an amount is out of range
        learns = bool(game.learners)
        size = max(_MIN_AUTO_BATCH, n_rows // _AUTO_ROUNDS) if learns else 1
        if not is_auto(self.batch_size):
            size = _data.check_integer(self.batch_size, "batch_size")
        shuffle = learns if is_auto(self.shuffle) else _data.check_flag(self.shuffle, "shuffle")
        order = np.random.default_rng(seed).permutation(n_rows) if shuffle else np.arange(n_rows)
        if learns:
            with rows_as_given(game.play, X, y, weights):
                for rows in np.split(order, range(size, n_rows, size)):
                    game.play(
                        take_rows(X, rows), y[rows], None if weights is None else weights[rows]
                    )
        else:
            game.charge(X, y, weights, size, order if shuffle else slice(None))
        return self._describe(game) | seed_draws(seed)

    def partial_fit(
        self,
        X: MatrixLike,
        y: VectorLike,
        classes: VectorLike = None,
        sample_weight: VectorLike = None,
    ) -> Self:
        """Play one round, which may be one row. A refused batch leaves the ensemble as it was.

        Parameters
        ----------
        X : array, frame, sparse matrix or sequence of str
            The rows of the round.
        y : sequence of shape (rows,)
            Their labels or targets.
        classes : sequence, optional
            Every class. The first call needs them, unless fitted members or the cost name them.
        sample_weight : sequence of float, optional
            The weight of each row, which multiplies its loss and reaches the members that learn.

        Returns
        -------
        self
            The updated ensemble.
        """
        if not self.__sklearn_is_fitted__():
            members, has_classes = list(self._members().values()), self._kind() == "classifier"
            classes = self._find_classes(members, classes) if has_classes else None
        elif classes is not None:
            if hasattr(self, "classes_"):
                _data.locate_labels(list(classes), self.classes_, name="classes")
            classes = None
        return self._check_and_partial_fit(X, y, classes, sample_weight)

    def _partial_fit(self, data: Dataset, **options: Any) -> State:
        if not len(data):
            return {}
        if self.__sklearn_is_fitted__():
            game, draws = Game.resume(self._game), {}
            self._require_same_rules(game)
        else:
            seed = _data.draw_seed(self.random_state)
            game, draws = self._start(data.labels, seed), seed_draws(seed)
        game.play(*_take_batch(data))
        return self._describe(game) | draws

    def _require_same_rules(self, game: Game) -> None:
        task, has_same_cost = game.task, self.cost is None
        if isinstance(task, Votes):
            costs: Any = 1 - np.eye(len(task.labels))
            if self.cost is not None:
                costs = parse_cost(self.cost, task.labels).select(task.labels)
            if task.scaled is None and getattr(costs, "column", None) is None:
                has_same_cost = np.array_equal(costs, task.costs)
            else:
                has_same_cost = self.cost is not None and costs == task.scaled
        default = "draw" if isinstance(task, Votes) else "average"
        rules = {
            "eta": self._check_eta() == game.eta,
            "combine": (default if is_auto(self.combine) else self.combine) == game.combine,
            "cost": has_same_cost,
        }
        for name, is_same in rules.items():
            if not is_same:
                raise ValueError(f"{name} has changed, which would void the bound. Call fit.")

    def _stays_fitted(self, member: Any) -> bool:
        return is_fitted(member)

    def _check_eta(self) -> float | None:
        return None if is_auto(self.eta) else _data.check_real(self.eta, "eta", above=0)

    def _start(self, classes: Array | None, seed: int) -> Game:
        members, eta = self._copy_members(seed), self._check_eta()
        fresh = [j for j, member in enumerate(members) if not is_fitted(member)]
        able = [j for j, member in enumerate(members) if _can_learn(member)]
        if stuck := [j for j in fresh if j not in able]:
            name = list(self._members())[stuck[0]]
            raise ValueError(f"{name!r} is not fitted, and has no partial_fit. Fit it first.")
        if _data.check_flag(self.keep_learning, "keep_learning") and not able:
            raise ValueError("keep_learning=True needs a member with partial_fit.")
        return Game(
            members,
            *self._rules(None if classes is None else known_labels(members, classes)),
            eta,
            learners=able if self.keep_learning else fresh,
            fresh=fresh,
            totals=np.zeros(len(members)),
            weights=np.full(len(members), 1 / len(members)),
            rate=eta or math.inf,
        )

    def _rules(self, labels: Array | None) -> tuple[Task, str]:
        """The task, and how to combine."""
        combine = _data.check_choice(self.combine, "combine", COMBINATIONS)
        if labels is None:
            if self.cost is not None or combine == "vote":
                raise ValueError("cost and combine='vote' are for classifiers, not regressors.")
            return Values(math.inf), "average" if combine == "auto" else combine
        if combine == "average":
            raise ValueError(
                "Hedge's bound does not cover an average of classifiers. Use 'draw' or 'vote', or "
                "GibbsEnsemble."
            )
        task = classification([], labels, self.cost, "vote", regrets=True)
        return task, "draw" if combine == "auto" else combine

    def _find_classes(self, members: list[Any], classes: VectorLike) -> Array:
        if classes is None and is_labelled(self.cost):
            classes = parse_cost(self.cost, np.empty(0)).labels
        elif classes is None:
            classes = next((m.classes_ for m in members if hasattr(m, "classes_")), None)
        return known_labels(members, _data.declared_classes(classes, None))

    def _describe(self, game: Game) -> dict[str, Any]:
        return self._describe_members(game.members, game.task, game.combine) | {
            "weights_": game.weights,
            "eta_": game.rate,
            "losses_": game.totals,
            "loss_": game.loss,
            "regret_": game.loss - float(game.totals.min()),
            "regret_bound_": game.regret_bound(),
            "n_rounds_": game.n_rounds,
            "_game": game.store(),
        }

    def _check_fit(self) -> None:
        super()._check_fit()
        game = Game.resume(self._game)
        require_array(game.totals, "totals", (len(game.members),), np.float64)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        draws_by_default = self.combine == "auto" and tags.estimator_type == "classifier"
        tags.non_deterministic = draws_by_default or self.combine == "draw"
        return tags


def _take_batch(data: Dataset) -> tuple[MatrixLike, Array, Array | None]:
    y = data.take_y() if data.labels is not None else check_vector(data.take_y(), "y")
    return data.take_X(), y, data.pick(data.weights)


def _can_learn(member: Any) -> bool:
    """`FrozenEstimator` passes on the `partial_fit` of the model that it is meant to protect."""
    return hasattr(member, "partial_fit") and not isinstance(member, FrozenEstimator)
