"""A distribution over models, with a PAC-Bayes certificate."""

from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if

from fastuml import _data
from fastuml._core.threads import count_threads
from fastuml._data.parameters import is_auto
from fastuml._data.table import as_rows, take_rows
from fastuml._data.types import Array, CostLike, MatrixLike, Seed, VectorLike
from fastuml.certificates._certificate import Certificate
from fastuml.certificates._holdout import check_groups, join_copies, join_duplicates, split_holdout
from fastuml.certificates._overlap import refuse_training_rows, remember_rows
from fastuml.ensemble._base import COMBINATIONS, Ensemble, is_fitted, rows_as_given, seed_draws
from fastuml.ensemble._posterior import (
    Choice,
    Evidence,
    choose_committee,
    choose_draw,
    gather_evidence,
)
from fastuml.ensemble._ranking import RANKING_LOSSES
from fastuml.ensemble._tasks import (
    Rankings,
    Task,
    Values,
    Votes,
    all_have,
    check_opinions,
    check_vector,
    classification,
    restore,
)
from fastuml.validation._fitting import tie_costs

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
        Pipelines count, so X may be text or a mixed frame.
    combine : {"auto", "draw", "vote", "average"}
        A member drawn at random for each row; the weighted vote (a Borda count, for rankers); or
        the weighted average of probabilities, scores or values. "auto" averages probabilities and
        values, and otherwise votes.
    cost : CostMatrix, array, dict or DataFrame, optional
        What the weights, the certificate and an average of probabilities go by. Members keep
        their own costs.
    loss : {"auto", "ndcg", "pairwise"}
        "auto" is the cost for classifiers and the squared error for regressors. The others make
        the members rankers of the rows within each of `groups`, with y as the relevance: 1 − NDCG,
        or the share of wrongly ordered pairs.
    loss_range : float, optional
        Regressors need it: the cap on a row's squared error. The capped error is certified.
    prior : sequence or dict by name, optional
        A weight for each member, chosen without the certifying rows. Uniform by default.
    beta : float or "auto"
        Per unit of loss; 0 keeps the prior. "auto" gives the least bound. A vote or an average
        rounds the weights: to 64ths, or under "auto" as coarsely as the bound prefers.
    prefit : bool
        The members are fitted already, on other rows, and all rows go to the certificate. Rows that
        one of fastuml's models was fitted on are refused; with other models it is up to you.
    test_size : float or int, optional
        The share or number of the rows, or of the groups, that certify: 0.3 unless `prefit`.
    delta : float
        The chance that the certificate is false.
    random_state : int, Generator or RandomState, optional
        Seeds the split, the draws, and members that have no seed.
    n_jobs : int, optional
        Threads, over members. The result does not depend on it.

    Attributes
    ----------
    certificate_ : Certificate
    estimators_, names_ : lists
    weights_, risks_ : arrays of shape (members,)
        The weights in use, and each member's mean loss on the certifying rows.
    beta_, kl_ : float
        `kl_` is what the bound paid for choosing the weights, in nats.
    test_indices_ : array
        The certifying rows.
    combine_, classes_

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
        n_jobs: int | None = None,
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

    def fit(self, X: MatrixLike, y: VectorLike, groups: VectorLike = None) -> Self:
        """Fit the members, unless `prefit`; then weigh and certify.

        Rows that depend on each other share one of `groups`, as do the items of one query. A group
        stays on one side of the split, and is the unit of the certificate.
        """
        X, combine, prior = as_rows(X), self._combine(), self._check_prior()
        beta = None if is_auto(self.beta) else _data.check_real(self.beta, "beta", at_least=0)
        delta = _data.check_real(self.delta, "delta", above=0, below=1)
        seed, groups = _data.draw_seed(self.random_state), check_groups(groups, X.shape[0])
        labels, y = self._check_truth(y, X.shape[0])
        self._check_loss(groups)
        run = Parallel(count_threads(self.n_jobs), require="sharedmem")

        joined, unit = _join_rows(X, groups)
        train, test = self._split(X.shape[0], joined, seed)
        members, X_test = self._copy_members(seed), X if self.prefit else take_rows(X, test)
        refuse_training_rows(SimpleNamespace(estimators=members), X_test)  # those fitted elsewhere
        if not self.prefit:
            X_train = take_rows(X, train)
            learners = [member for member in members if hasattr(member, "fit")]
            if len(labels) and len(_data.factorize(y[train])[0]) < len(labels):
                for member in learners:
                    tie_costs(member, labels)
            run(delayed(_fit_member)(member, X_train, y[train], X, y) for member in learners)

        task = self._choose_task(members, labels)
        groups = joined if groups is None else groups
        units = None if groups is None else _data.factorize(groups[test])[1]
        _data.require_memory(
            task.bytes_a_row * len(test) * len(members), "Weighing these members", _REMEDY
        )
        with rows_as_given(lambda: [task.read(member, X, groups) for member in members]):
            opinions = run(delayed(task.read)(member, X_test, units) for member in members)
        check_opinions(members, opinions, len(test))
        evidence = gather_evidence(task, opinions, y[test], units, prior, delta)
        choose = choose_draw if combine == "draw" else choose_committee
        choice = choose(evidence, None if beta is None else beta * task.worst)
        self._replace_fit(
            **self._describe_members(members, task, combine),
            **remember_rows(X),
            **seed_draws(seed),
            weights_=choice.weights,
            risks_=evidence.risks * task.worst,
            beta_=choice.beta / task.worst,
            kl_=choice.kl,
            test_indices_=test,
            certificate_=self._certificate(choice, evidence, task, unit),
        )
        return self

    def predict(self, X: MatrixLike, groups: VectorLike = None) -> Array:
        """Combine the members' predictions. A draw is made afresh for each row of each call.

        Rankers give scores, highest first, that order the rows within each of `groups`; without
        groups, all rows are one query.
        """
        if groups is not None and self.loss not in RANKING_LOSSES:
            raise ValueError("Only rankers predict by groups.")
        return self._predict(
            X, None if groups is None else check_groups(groups, as_rows(X).shape[0])
        )

    def score(self, X: MatrixLike, y: VectorLike, sample_weight: VectorLike = None) -> float:
        """The accuracy, or R² for regressors. For costs, see `expected_cost`."""
        if self.loss in RANKING_LOSSES:
            raise ValueError(
                "A ranker's scores only order the rows of a query, so they have no accuracy or R². "
                "Its held-out loss is certificate_.risk."
            )
        return super().score(X, y, sample_weight)

    @_averages("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: MatrixLike) -> Array:
        """The weighted average of the members' probabilities (rows, classes)."""
        self._require_fit()
        return self._pool(restore(self._task), X, None)

    @_averages("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: MatrixLike) -> Array:
        """The weighted average of the scores of members that have no probabilities."""
        self._require_fit()
        scores = self._pool(restore(self._task), X, None)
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

    def _check_truth(self, y: VectorLike, n_rows: int) -> tuple[Array, Array]:
        """The distinct labels, if any, and `y` as an array."""
        if self._kind() != "classifier":
            return np.empty(0), check_vector(y, "y", n_rows)
        labels, codes = _data.encode_labels(y)
        _data.check_length(codes, n_rows, "y")
        return labels, labels[codes]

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

    def _split(self, n_rows: int, units: Array | None, seed: int) -> tuple[Array, Array]:
        if not _data.check_flag(self.prefit, "prefit"):
            size = _TEST_SIZE if self.test_size is None else self.test_size
            _data.check_real(size, "test_size", above=0)
            return split_holdout(n_rows, size, seed, units)
        if self.test_size is not None:
            raise ValueError("With prefit=True every row certifies, so test_size does not apply.")
        for name, member in self._members().items():
            if not is_fitted(member):
                raise ValueError(f"prefit=True, but {name!r} is not fitted.")
        return np.empty(0, np.intp), np.arange(n_rows)

    def _certificate(
        self, choice: Choice, evidence: Evidence, task: Task, unit: str
    ) -> Certificate:
        measure = "expected cost" if self.cost is not None else "error rate"
        if not isinstance(task, Votes):
            measure = (
                "capped squared error" if self.loss == "auto" else f"expected {self.loss} loss"
            )
        drawn_for = "query" if isinstance(task, Rankings) else "row"
        return Certificate(
            choice.risk * task.worst,
            max(choice.upper, choice.risk) * task.worst,
            evidence.n,
            evidence.delta,
            choice.method,
            measure=measure,
            loss_range=task.worst,
            unit=unit,
            predictor=_PREDICTORS[self._combine()].format(unit=drawn_for),
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = self.combine == "draw"
        return tags


def _join_rows(X: MatrixLike, groups: Array | None) -> tuple[Array | None, str]:
    """What must stay on one side of the split, and the name of the certificate's unit."""
    joined = join_duplicates(X, groups)
    if joined is not None:
        return joined, "distinct text" if groups is None else "group"
    copies = join_copies(X)  # else members would be certified on rows that they have learnt
    return copies, "row" if copies is None else "distinct row"


def _fit_member(member: Any, X_train: MatrixLike, y_train: Array, X: MatrixLike, y: Array) -> None:
    with rows_as_given(lambda: clone(member).fit(X, y)):
        try:
            member.fit(X_train, y_train)
        except ValueError as error:
            error.add_note(f"Members get {len(y_train)} of the {len(y)} rows; see test_size.")
            raise
