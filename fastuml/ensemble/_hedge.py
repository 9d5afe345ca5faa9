"""Hedge as an estimator. The algorithm and its bound are in `_game`."""

import math
from typing import Any, Self

import numpy as np
from sklearn.frozen import FrozenEstimator

from fastuml import _data
from fastuml._data.fingerprint import Fingerprint
from fastuml._data.parameters import is_auto
from fastuml._data.table import as_rows, take_rows
from fastuml._data.types import Array, CostLike, MatrixLike, Seed, VectorLike
from fastuml.certificates._overlap import remember_rows
from fastuml.costs import is_labelled, parse_cost
from fastuml.decision._models import known_labels
from fastuml.ensemble._base import COMBINATIONS, Ensemble, is_fitted, rows_as_given, seed_draws
from fastuml.ensemble._game import Game
from fastuml.ensemble._tasks import Task, Values, Votes, check_vector, classification

_AUTO_ROUNDS, _LEAST_AUTO_BATCH = 50, 32  # each round costs a call to every member that learns


class Hedge(Ensemble):
    """Follow the best of several models on a stream, with no assumption about the stream.

    A round is one call to `partial_fit`: the batch is predicted, each member is charged its loss,
    the weights move, and only then do members learn from it. So `loss_` is what calling `predict`
    before each `partial_fit` costs, and ``regret_ <= regret_bound_`` always.

    Parameters
    ----------
    estimators : list, or dict by name, of classifiers or of regressors
        They are copied. Fitted ones, and rules with only a `predict`, stay fixed; unfitted ones
        learn from the stream by `partial_fit`.
    combine : {"auto", "draw", "vote", "average"}
        "auto" is a random draw for classifiers and the average for regressors, whose regret grows
        like √rounds. Classifiers may "vote", which is repeatable but has a weaker bound.
    cost : CostMatrix, array, dict or DataFrame, optional
        For classifiers; by default every mistake costs 1. Regressors pay the squared error.
    eta : float or "auto"
        The rate, per unit of loss. "auto" is AdaHedge, which needs no horizon and no range.
    keep_learning : bool
        Let fitted members go on learning too, if they have `partial_fit`.
    batch_size : int or "auto"
        The rows in each round of `fit`. "auto" is one if all members are fixed, else about a 50th.
    shuffle : bool or "auto"
        Whether `fit` shuffles the rows first. "auto" does if any member learns.
    random_state : int, Generator or RandomState, optional
        Seeds the shuffle, the draws, and members that have no seed.

    Attributes
    ----------
    estimators_, names_ : lists
    weights_ : array of shape (members,)
        For the next round.
    losses_ : array of shape (members,)
        Each member's total loss.
    loss_ : float
        The ensemble's total loss; for a draw, its expectation over the draws.
    regret_, regret_bound_ : float
        ``loss_ - losses_.min()``, and its bound.
    n_rounds_ : int
        A first batch that meets an unfitted member only teaches it, and is no round.
    eta_, combine_, classes_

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
    _fingerprint: Fingerprint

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

    def fit(self, X: MatrixLike, y: VectorLike) -> Self:
        """Start anew, and play the rows as a stream, in rounds of `batch_size`."""
        X, seed = as_rows(X), _data.draw_seed(self.random_state)
        labels = _data.encode_labels(y)[0] if self._kind() == "classifier" else None
        game, n_rows = self._start(labels, seed), X.shape[0]
        y, learns = _check_truth(game.task, y, n_rows), bool(game.learners)
        size = max(_LEAST_AUTO_BATCH, n_rows // _AUTO_ROUNDS) if learns else 1
        if not is_auto(self.batch_size):
            size = _data.check_integer(self.batch_size, "batch_size")
        shuffle = learns if is_auto(self.shuffle) else _data.check_flag(self.shuffle, "shuffle")
        order = np.random.default_rng(seed).permutation(n_rows) if shuffle else np.arange(n_rows)
        if learns:
            with rows_as_given(game.play, X, y):
                for rows in np.split(order, range(size, n_rows, size)):
                    game.play(take_rows(X, rows), y[rows])
        else:
            game.charge(X, y, size, order if shuffle else slice(None))
        self._replace_fit(**self._describe(game), **remember_rows(X), **seed_draws(seed))
        return self

    def partial_fit(self, X: MatrixLike, y: VectorLike, classes: VectorLike = None) -> Self:
        """Play one round, which may be one row. A refused batch leaves the ensemble as it was.

        The first call needs all the `classes`, unless fitted members or the cost name them.
        """
        X, earlier, draws = as_rows(X), None, {}
        if self.__sklearn_is_fitted__():
            game, earlier = Game.resume(self._game), self._fingerprint
            if classes is not None and isinstance(game.task, Votes):
                _data.locate_labels(list(classes), game.task.classes, name="classes")
            if self._check_eta() != game.eta:
                raise ValueError("eta has changed, which would void the bound. Call fit.")
        else:
            seed = _data.draw_seed(self.random_state)
            game, draws = self._start(classes, seed), seed_draws(seed)
        game.play(X, _check_truth(game.task, y, X.shape[0]))
        self._update_fit(**self._describe(game), **remember_rows(X, earlier), **draws)
        return self

    def _stays_fitted(self, member: Any) -> bool:
        return is_fitted(member)

    def _check_eta(self) -> float | None:
        return None if is_auto(self.eta) else _data.check_real(self.eta, "eta", above=0)

    def _start(self, classes: VectorLike, seed: int) -> Game:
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
            *self._rules(members, classes),
            eta,
            learners=able if self.keep_learning else fresh,
            fresh=fresh,
            totals=np.zeros(len(members)),
            weights=np.full(len(members), 1 / len(members)),
            rate=eta or math.inf,
        )

    def _rules(self, members: list[Any], classes: VectorLike) -> tuple[Task, str]:
        """The task, and how to combine."""
        combine = _data.check_choice(self.combine, "combine", COMBINATIONS)
        if self._kind() == "regressor":
            if self.cost is not None or combine == "vote":
                raise ValueError("cost and combine='vote' are for classifiers, not regressors.")
            return Values(math.inf), "average" if combine == "auto" else combine
        if combine == "average":
            raise ValueError(
                "Hedge's bound does not cover an average of classifiers. Use 'draw' or 'vote', or "
                "GibbsEnsemble."
            )
        if classes is None and is_labelled(self.cost):
            classes = parse_cost(self.cost, np.empty(0)).labels
        elif classes is None:
            classes = next((m.classes_ for m in members if hasattr(m, "classes_")), None)
        labels = known_labels(members, _data.declared_classes(classes, None))
        return classification(
            [], labels, self.cost, "vote"
        ), "draw" if combine == "auto" else combine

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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        draws_by_default = self.combine == "auto" and tags.estimator_type == "classifier"
        tags.non_deterministic = draws_by_default or self.combine == "draw"
        return tags


def _check_truth(task: Task, y: VectorLike, n_rows: int) -> Array:
    if not isinstance(task, Votes):
        return check_vector(y, "y", n_rows)
    codes = _data.locate_labels(y, task.classes)
    _data.check_length(codes, n_rows, "y")
    return task.classes[codes]


def _can_learn(member: Any) -> bool:
    """`FrozenEstimator` passes on the `partial_fit` of the model that it is meant to protect."""
    return hasattr(member, "partial_fit") and not isinstance(member, FrozenEstimator)
