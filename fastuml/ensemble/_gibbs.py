"""A distribution over models, with a PAC-Bayes certificate."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from fastuml import _data
from fastuml._core.estimator import State
from fastuml._core.threads import count_threads, ordered_map
from fastuml._data.dataset import Dataset, check_dataset
from fastuml._data.labels import to_label_array
from fastuml._data.parameters import is_auto
from fastuml._data.types import Array, CostLike, MatrixLike, Seed, VectorLike
from fastuml.certificates import (
    Bound,
    Certificate,
    Level,
    Population,
    best_constant,
    certify_mean,
    check_goal,
    find_population,
    make_holdout,
    refuse_training_rows,
    state_bound,
)
from fastuml.ensemble._base import COMBINATIONS, Ensemble, is_fitted, rows_as_given, seed_draws
from fastuml.ensemble._posterior import Choice, Evidence, choose_committee, choose_draw
from fastuml.ensemble._ranking import RANKING_LOSSES
from fastuml.ensemble._tasks import (
    Rankings,
    Task,
    Values,
    Votes,
    all_have,
    check_predictions,
    check_vector,
    classification,
    restore,
)
from fastuml.validation import fit_whole

_TEST_SIZE = 0.3
_REMEDY = "Certify on fewer rows, or use combine='vote'."
_PREDICTORS = {
    "draw": "a member drawn afresh for each {unit}, and not for their vote or average",
    "vote": "the members' weighted vote",
    "average": "the members' weighted average",
}


def _averages(method: str) -> Any:
    def check(ensemble: "GibbsEnsemble") -> bool:
        if ensemble.__sklearn_is_fitted__():
            members, combine = ensemble.estimators_, ensemble.combine_
        else:
            members, combine = list(ensemble._members().values()), ensemble._combine()
        best = "predict_proba" if all_have(members, "predict_proba") else "decision_function"
        is_ranker = ensemble.loss in RANKING_LOSSES
        return combine == "average" and method == best and all_have(members, best) and not is_ranker

    return available_if(check)


class GibbsEnsemble(Ensemble):
    """Weigh several models by their held-out loss, and certify the result on the same rows.

    `fit` splits the rows at random. Members are fitted on one part; the other sets the weights,
    ∝ prior·exp(−beta·risk), and gives `certificate_`. PAC-Bayes lets those rows do both jobs. The
    certificate is for the predictor that `combine` names, and members are never refitted.

    Parameters
    ----------
    estimators : list, or dict by name, of classifiers or of regressors
        The members. Pipelines count, so X may be text or a mixed frame.
    combine : {"auto", "draw", "vote", "average"}, default="auto"
        A member drawn at random for each row; the weighted vote (a Borda count, for rankers); or
        the weighted average of probabilities, scores or values. "auto" averages probabilities and
        values, and otherwise votes.
    cost : CostMatrix, Payoff, array, dict or DataFrame, optional
        What the weights, the certificate and an average of probabilities go by. Members keep
        their own costs.
    loss : {"auto", "ndcg", "pairwise"}, default="auto"
        The loss. "auto" is the cost for classifiers and the squared error for regressors. The
        others make the members rankers of the rows within each of `groups`, with y as the
        relevance: 1 − NDCG, or the share of wrongly ordered pairs.
    loss_range : float, optional
        Regressors need it: the cap on a row's squared error. The capped error is certified.
    prior : sequence or dict by name, optional
        A weight for each member, chosen without the certifying rows. Uniform by default.
    beta : float or "auto", default="auto"
        The inverse temperature, per unit of loss; 0 keeps the prior. "auto" gives the least bound.
        A vote or an average rounds the weights to 64ths or, under "auto", more coarsely.
    prefit : bool, default=False
        The members are fitted already, on other rows, and all rows go to the certificate. Rows that
        one of fastuml's models was fitted on are refused; other models cannot be checked.
    test_size : float or int, optional
        The share or number of the rows, or of the groups, that certify: 0.3 unless `prefit`.
    delta : float, default=0.05
        The chance that the certificate is false.
    random_state : int, Generator or RandomState, default=0
        Seeds the split, the draws, and members that have no seed.
    n_jobs : int, default=-1
        Threads, over members. The result does not depend on it.

    Attributes
    ----------
    certificate_ : Certificate
        The bound on the risk of `predict`.
    estimators_ : list
        The fitted members.
    names_ : list of str
        Their names.
    weights_ : ndarray of shape (members,)
        The weights in use.
    risks_ : ndarray of shape (members,)
        Each member's mean loss on the certifying rows.
    beta_ : float
        The inverse temperature that was chosen.
    kl_ : float
        What the bound paid for choosing the weights, in nats.
    test_indices_ : ndarray
        The positions of the certifying rows.
    combine_ : str
        How the ensemble predicts.
    classes_ : ndarray
        The sorted labels, for classifiers.

    See Also
    --------
    Hedge : Weigh models on a stream.
    fastuml.bounds.pac_bayes_kl : The bound for a random draw.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from fastuml import MulticlassSGD, MultinomialNB
    >>> X, y = load_digits(return_X_y=True)
    >>> ensemble = GibbsEnsemble([MulticlassSGD(), MultinomialNB()]).fit(X, y)
    >>> ensemble.combine_, ensemble.certificate_.n, ensemble.certificate_.upper < 0.1
    ('vote', 540, True)
    """

    def __init__(
        self,
        estimators: Any,
        *,
        combine: str = "auto",
        cost: CostLike = None,
        loss: str = "auto",
        loss_range: float | None = None,
        prior: Any = None,
        beta: float | str = "auto",
        prefit: bool = False,
        test_size: float | None = None,
        delta: float = 0.05,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.estimators = estimators
        self.combine = combine
        self.cost = cost
        self.loss = loss
        self.loss_range = loss_range
        self.prior = prior
        self.beta = beta
        self.prefit = prefit
        self.test_size = test_size
        self.delta = delta
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(  # type: ignore[override]  # `groups` was released as the third argument
        self,
        X: MatrixLike,
        y: VectorLike,
        groups: VectorLike = None,
        sample_weight: VectorLike = None,
    ) -> Self:
        """Fit the members, unless `prefit`; then weigh and certify them.

        Parameters
        ----------
        X : array, frame, sparse matrix or sequence of str
            The rows, as the members take them.
        y : sequence of shape (rows,)
            The label, target or relevance of each row.
        groups : sequence, optional
            Rows that depend on each other share a group, as do the items of one query. A group
            stays on one side of the split, and is the unit of the certificate.
        sample_weight : sequence of float, optional
            The weight of each row, for the members and for the certificate.

        Returns
        -------
        self
            The fitted ensemble.
        """
        return self._check_and_fit(X, y, sample_weight, groups)

    def _fit(self, data: Dataset, **options: Any) -> State:
        combine, prior = self._combine(), self._check_prior()
        beta = None if is_auto(self.beta) else _data.check_real(self.beta, "beta", at_least=0)
        delta = _data.check_real(self.delta, "delta", above=0, below=1)
        seed, n_threads = _data.draw_seed(self.random_state), count_threads(self.n_jobs)
        self._check_loss(data.groups)
        if data.labels is None:
            check_vector(data.y, "y")
        members, held, population, indices = self._prepare_members(data, seed, n_threads)

        task = self._choose_task(members, data.labels)
        X, y = held.take_X(), held.take_y()
        groups = None if held.groups is None else _data.factorize(held.pick(held.groups))[1]
        _data.require_memory(
            (task.bytes_per_row + 8) * len(y) * len(members), "Weighing these members", _REMEDY
        )
        with rows_as_given(lambda: [task.read(member, data.X, data.groups) for member in members]):
            predictions = ordered_map(lambda each: task.read(each, X, groups), members, n_threads)
        check_predictions(members, predictions, len(y))
        judged = task.on(data.X, held.rows)
        evidence = Evidence(judged, predictions, y, groups, population.samples, prior, delta)
        choose = choose_draw if combine == "draw" else choose_committee
        choice = choose(evidence, None if beta is None else beta * task.worst)
        certificate, risks = self._certify(choice, evidence, population, held)
        return self._describe_members(members, task, combine) | {
            **seed_draws(seed),
            "weights_": choice.weights,
            "risks_": risks,
            "beta_": choice.beta / task.worst,
            "kl_": choice.kl,
            "test_indices_": indices,
            "certificate_": certificate,
        }

    def predict(self, X: MatrixLike, groups: VectorLike = None) -> Array:
        """Combine the members' predictions. A draw is made afresh for each row of each call.

        Parameters
        ----------
        X : array, frame, sparse matrix or sequence of str
            The rows, as the members take them.
        groups : sequence, optional
            For rankers, the query of each row. By default all rows are one query.

        Returns
        -------
        ndarray of shape (rows,)
            A label, an action or a value for each row. Rankers give scores, which order the rows
            of a query from the highest.
        """
        if groups is not None and self.loss not in RANKING_LOSSES:
            raise ValueError("Only rankers predict by groups.")
        queries = None if groups is None else check_dataset(X, None, None, None, groups).groups
        return self._fitted()._predict(X, queries)

    @_averages("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: MatrixLike) -> Array:
        """Average the members' probabilities.

        Parameters
        ----------
        X : array, frame, sparse matrix or sequence of str
            The rows, as the members take them.

        Returns
        -------
        ndarray of shape (rows, classes)
            The weighted mean probability of each class.
        """
        model = self._fitted()
        return model._pool(restore(model._task), X, None)

    @_averages("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: MatrixLike) -> Array:
        """Average the scores of members that have no probabilities.

        Parameters
        ----------
        X : array, frame, sparse matrix or sequence of str
            The rows, as the members take them.

        Returns
        -------
        ndarray of shape (rows, classes), or (rows,) for two classes
            The weighted mean scores.
        """
        model = self._fitted()
        scores = model._pool(restore(model._task), X, None)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def _stays_fitted(self, member: Any) -> bool:
        return bool(self.prefit) or not hasattr(member, "fit")

    def _kind(self) -> str | None:
        loss = _data.check_choice(self.loss, "loss", ["auto", *RANKING_LOSSES])
        if loss != "auto":
            return None
        # Plain rules do not say what they are, but only regressors have a loss_range.
        is_open = not any(tags.estimator_type for tags in self._member_tags())
        return "regressor" if is_open and self.loss_range is not None else super()._kind()

    def _combine(self) -> str:
        combine, kind = _data.check_choice(self.combine, "combine", COMBINATIONS), self._kind()
        if kind == "regressor" and combine == "vote":
            raise ValueError("Regressors cannot vote; use combine='average' or 'draw'.")
        if combine != "auto":
            return combine
        has_probabilities = all_have(list(self._members().values()), "predict_proba")
        return "average" if kind == "regressor" or has_probabilities else "vote"

    def _choose_task(self, members: list[Any], labels: Array) -> Task:
        if self._kind() == "classifier":
            return classification(members, labels, self.cost, self._combine())
        if self.loss in RANKING_LOSSES:
            return Rankings(1.0, self.loss, borda=self._combine() == "vote")
        return Values(_data.check_real(self.loss_range, "loss_range", above=0))

    def _check_loss(self, groups: Array | None) -> None:
        kind = self._kind()
        if self.cost is not None and kind != "classifier":
            raise ValueError("cost is for classifiers, not for regressors or rankers.")
        if kind == "regressor" and self.loss_range is None:
            raise ValueError(
                "The squared error has no upper limit, so no rows can certify it. Declare a cap on "
                "each row's as loss_range."
            )
        if kind != "regressor" and self.loss_range is not None:
            raise ValueError("loss_range is for regressors; other losses have their own range.")
        if kind is None and groups is None:
            raise ValueError(f"loss={self.loss!r} needs groups, which give the query of each row.")

    def _check_prior(self) -> Array:
        names, given = list(self._members()), self.prior
        if hasattr(given, "items"):
            named = {str(name): weight for name, weight in given.items()}
            if named.keys() != set(names):
                raise ValueError(f"prior names {list(named)}, but the members are {names}.")
            given = [named[name] for name in names]
        prior = np.ones(len(names)) if given is None else _data.check_numbers(given, "prior")
        if prior.shape != (len(names),) or prior.min() < 0 or not prior.any():
            raise ValueError(
                f"prior must be a weight for each of the {len(names)} members, none negative and "
                f"not all zero, but is {prior}."
            )
        return np.asarray(prior / prior.sum())

    def _prepare_members(
        self, data: Dataset, seed: int, n_threads: int
    ) -> tuple[list[Any], Dataset, Population, Array]:
        """The fitted members; the rows that certify, and their population; `test_indices_`."""
        members = self._copy_members(seed)
        if _data.check_flag(self.prefit, "prefit"):
            if self.test_size is not None:
                raise ValueError("With prefit=True all rows certify, so test_size does not apply.")
            for name, member in self._members().items():
                if not is_fitted(member):
                    raise ValueError(f"prefit=True, but {name!r} is not fitted.")
            return members, data, find_population(members, data), data.rows
        size = _TEST_SIZE if self.test_size is None else self.test_size
        _data.check_real(size, "test_size", above=0)
        holdout = make_holdout(data, test_size=size, seed=seed)
        frozen = [member for member in members if hasattr(member, "fit") and is_fitted(member)]
        are_checked = [refuse_training_rows(member, holdout.held.take_X()) for member in frozen]
        population = replace(holdout.population, is_checked=all(are_checked))
        trained = holdout.trained.with_X(holdout.trained.take_X())
        members = ordered_map(partial(_fit_member, trained, data), members, n_threads)
        return members, holdout.held, population, holdout.indices

    def _certify(
        self, choice: Choice, evidence: Evidence, population: Population, held: Dataset
    ) -> tuple[Certificate, Array]:
        """The certificate, and the members' risks, in the units of the user's loss."""
        task, combine, constant = evidence.task, self._combine(), None
        if isinstance(task, Votes):
            goal = check_goal(task.labels, cost=self.cost, delta=self.delta)
            truths = _data.locate_labels(held.take_y(), to_label_array(goal.classes))
            constant = best_constant(goal, truths, task.amounts)
        else:
            goal = check_goal(None, loss_cap=task.worst, delta=self.delta)

        def in_units(scaled: Any) -> Any:
            return goal.possible.least + task.worst * scaled

        level, is_ranker = Level(self.delta, choice.kl), isinstance(task, Rankings)
        if combine == "draw":
            risk, upper, n, method = choice.bound
            found, lower = Bound(in_units(risk), in_units(upper), n, method), in_units(choice.lower)
            losses = in_units(choice.weights @ evidence.losses)
            certificate = state_bound(
                goal, population, choice.sample, found, lower, losses, level, constant
            )
        else:  # a committee is one hypothesis among many, so any bound on a mean serves
            losses = in_units(evidence.pooled_losses(choice.weights))
            certificate = certify_mean(goal, population, losses, level, constant)
            certificate = replace(certificate, method=f"PAC-Bayes {certificate.method}")
        certificate = replace(
            certificate,
            measure=f"expected {self.loss} loss" if is_ranker else certificate.measure,
            predictor=_PREDICTORS[combine].format(unit="query" if is_ranker else "row"),
        )
        return certificate, in_units(evidence.risks)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = self.combine == "draw"
        return tags


def _fit_member(trained: Dataset, whole: Dataset, member: Any) -> Any:
    if not hasattr(member, "fit"):
        return member
    with rows_as_given(fit_whole, member, whole):
        try:
            return fit_whole(member, trained)
        except ValueError as error:
            error.add_note(f"Members get {len(trained)} of the {len(whole)} rows; see test_size.")
            raise
