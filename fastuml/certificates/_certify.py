"""Certificates from held-out rows. docs/certificates.md gives the reason for each rule."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fastuml import _data
from fastuml._data.dataset import Dataset, check_dataset
from fastuml._data.labels import to_label_array
from fastuml._data.rows import count_rows
from fastuml._data.types import Array, CostLike, MatrixLike, VectorLike
from fastuml.certificates._certificate import Certificate
from fastuml.certificates._goal import Goal, check_goal
from fastuml.certificates._holdout import given_holdout, read_population
from fastuml.certificates._issue import certify_decisions, certify_mean, certify_mix, check_prior
from fastuml.certificates._leaks import find_schema, refuse_joint_predictions, refuse_training_rows
from fastuml.certificates._population import Population
from fastuml.certificates._reading import read_cells, read_rows
from fastuml.costs import is_labelled, unite_labels
from fastuml.validation import own_cost


def certify(
    model: Any,
    X: MatrixLike,
    y: VectorLike,
    *,
    cost: CostLike = None,
    delta: float = 0.05,
    n_models: int = 1,
    groups: VectorLike = None,
    class_prior: Any = None,
    method: str = "auto",
    sample_weight: VectorLike = None,
    max_weight: float | None = None,
    require: Any = None,
    X_train: MatrixLike = None,
    group_duplicates: bool = True,
) -> Certificate:
    """Bound a fitted classifier's expected cost, from rows that it has never seen.

    Parameters
    ----------
    model : fitted classifier
        Anything with `predict`, from any library. Pipelines and fitted searches count.
    X : array, frame, sparse matrix or sequence of str
        The held-out rows: a plain random sample, which played no part in fitting, preprocessing or
        tuning. Rows that one of fastuml's models was fitted on are refused.
    y : sequence of shape (rows,)
        Their true labels.
    cost : CostMatrix, Payoff, array, dict or DataFrame, optional
        Every cost that can arise, actions included. None takes the model's own payoff, if it has
        one. Otherwise it certifies the error rate, whatever costs the model was fitted with; an
        action then counts as an error.
    delta : float, default=0.05
        The chance that the certificate is false.
    n_models : int, default=1
        How many models are tried on this holdout. All their certificates then hold together, so
        you may keep the best. The models must be fixed before any of them is tried.
    groups : sequence, optional
        Rows that depend on each other, such as those of one patient, share a group. The bound is
        then on the mean cost within a new group, and every group counts equally.
    class_prior : dict, Series or sequence, optional
        Certify for this mix of classes, given by label or in sorted order. The holdout may then
        have any mix. A class that it lacks is charged its largest cost.
    method : {"auto", "binomial", "betting", "gaffke"}, default="auto"
        The bound. "auto" is the exact binomial bound where all mistakes cost the same, and
        Gaffke's elsewhere. Choose before seeing the results.
    sample_weight : sequence of float, optional
        The weight of each row. The bound is then on the weighted mean cost.
    max_weight : float, optional
        The largest weight that any row could have. By default, the largest in `sample_weight`.
    require : dict, optional
        Requirements to test, out of ``{"recall": {label: r}, "precision": {label: p},
        "accuracy": a, "share": {decision: s}}``. They take half of `delta`.
    X_train : array, frame, sparse matrix or sequence of str, optional
        The rows that the model was fitted on. With them, the holdout can be checked for training
        rows, and for copies of them, whichever library made the model.
    group_duplicates : bool, default=True
        Allow for repeated rows being copies. Pass False only if new rows will repeat alike.

    Returns
    -------
    Certificate
        The bound and its assumptions. `met` tells whether every requirement was shown.

    See Also
    --------
    certify_losses : Bound the mean of any bounded loss.
    compare : Certify the difference between two models.
    holdout_size : Plan the number of rows.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.dummy import DummyClassifier
    >>> model = DummyClassifier().fit([[0]], ["ham"])
    >>> certificate = certify(model, np.zeros((200, 1)), ["ham"] * 190 + ["spam"] * 10)
    >>> certificate.risk, round(certificate.upper, 4), certificate.method
    (0.05, 0.0833, 'binomial')
    """
    require_classifier(model)
    data = check_holdout(X, y, sample_weight, groups)
    predicted = model.predict(X)
    options = {"delta": delta, "n_models": n_models, "require": require, "method": method}
    goal, prior = find_goal([model], data.labels, [predicted], cost, class_prior, **options)
    population = find_population([model], data, X_train, group_duplicates, max_weight)
    return answer(goal, population, data, predicted, goal.amounts(X), prior)


def certify_losses(
    losses: VectorLike,
    *,
    loss_range: float,
    X: MatrixLike = None,
    delta: float = 0.05,
    n_models: int = 1,
    groups: VectorLike = None,
    method: str = "auto",
    sample_weight: VectorLike = None,
    max_weight: float | None = None,
) -> Certificate:
    """Bound the expectation of any bounded loss, such as a capped squared error.

    With no model to look at, this cannot tell whether the rows were held out.

    Parameters
    ----------
    losses : sequence of float
        The loss of each held-out row, in any order.
    loss_range : float
        The largest loss that is possible, declared beforehand; not the largest that was seen.
    X : array, frame, sparse matrix or sequence of str, optional
        The held-out rows. With them, the bound allows for copies, as that of `certify` does.
    delta : float, default=0.05
        The chance that the certificate is false.
    n_models : int, default=1
        How many models are tried on this holdout.
    groups : sequence, optional
        Rows that depend on each other share a group, and the bound counts groups.
    method : {"auto", "betting", "gaffke"}, default="auto"
        The bound. "auto" is Gaffke's.
    sample_weight : sequence of float, optional
        The weight of each row. The bound is then on the weighted mean loss.
    max_weight : float, optional
        The largest weight that any row could have. By default, the largest in `sample_weight`.

    Returns
    -------
    Certificate
        The bound and its assumptions.

    See Also
    --------
    certify : Bound a classifier's expected cost.

    Examples
    --------
    >>> import numpy as np
    >>> errors = np.random.default_rng(0).normal(size=2000)
    >>> certificate = certify_losses(np.minimum(errors**2, 9), loss_range=9)
    >>> round(certificate.risk, 2), round(certificate.upper, 2)
    (0.99, 1.05)
    """
    loss_range = _data.check_real(loss_range, "loss_range", above=0)
    goal = check_goal(None, delta=delta, n_models=n_models, loss_cap=loss_range, method=method)
    losses = _data.check_numbers(losses, "losses")
    if losses.ndim != 1 or not len(losses):
        raise ValueError(f"losses must hold one number a row, but has shape {losses.shape}.")
    if (outside := (losses < 0) | (losses > loss_range)).any():
        row = outside.argmax()
        raise ValueError(f"losses has {losses[row]} at row {row}, outside [0, {loss_range:g}].")
    if X is not None:
        _data.check_length(losses, count_rows(X), "losses")
    data = check_dataset(losses, None, None, sample_weight, groups)
    reading = read_rows(None if X is None else read_cells(X))
    population = replace(read_population(data, reading, True, max_weight), is_checked=False)
    certificate = certify_mean(goal, population, data.pick(losses), goal.level)
    return replace(certificate, measure="expected loss")


def require_classifier(model: Any, name: str = "model") -> None:
    if not hasattr(model, "predict"):
        raise ValueError(f"{name} must be a fitted classifier, not {type(model).__name__}.")
    if is_regressor(model):
        raise ValueError(
            "A regressor's loss has no upper limit, so no holdout can certify it. Cap the loss of "
            "each row, and pass those to certify_losses."
        )
    refuse_joint_predictions(model)


def is_regressor(model: Any) -> bool:
    return (
        hasattr(model, "__sklearn_tags__")
        and model.__sklearn_tags__().estimator_type == "regressor"
    )


def check_holdout(
    X: MatrixLike, y: VectorLike, sample_weight: VectorLike, groups: VectorLike
) -> Dataset:
    _data.check_aligned(X, y=y, sample_weight=sample_weight, groups=groups)
    return check_dataset(X, y, "classification", sample_weight, groups)


def resolve_cost(cost: CostLike, models: list[Any]) -> CostLike:
    """`cost`, or else a model's own payoff, whose decisions may all be actions, and so errors."""
    payoffs = (each for each in map(own_cost, models) if getattr(each, "is_payoff", False))
    return next(payoffs, None) if cost is None else cost


def find_goal(
    models: list[Any],
    present: Array,
    predictions: list[VectorLike],
    cost: CostLike,
    class_prior: Any = None,
    **options: Any,
) -> tuple[Goal, dict[Any, float] | None]:
    """The goal for the labels of a holdout and of the models, and any checked `class_prior`."""
    labels, decisions, cost = present, dict[Any, None](), resolve_cost(cost, models)
    require = options.get("require")  # only a cap on a share can name an action
    caps_shares = isinstance(require, Mapping) and "share" in require
    for model, predicted in zip(models, predictions, strict=True):
        made = present[:0]
        if not hasattr(model, "classes_") or caps_shares:
            made = _data.factorize(predicted, name="The model's prediction")[0]
        if hasattr(model, "classes_") or not is_labelled(cost):
            labels = unite_labels(labels, np.asarray(getattr(model, "classes_", made)))
        decisions |= dict.fromkeys([*getattr(model, "_outcomes", made).tolist(), *made.tolist()])
    known = set(labels.tolist())
    actions = [name for name in decisions if name not in known]
    goal = check_goal(
        present if is_labelled(cost) else labels, cost=cost, actions=actions, **options
    )
    if class_prior is None:
        return goal, None
    if goal.requirements:
        raise ValueError("require is tested in the holdout's mix of classes, not in class_prior.")
    prior = check_prior(class_prior, to_label_array(sorted(goal.classes)))
    if missing := [label for label in present.tolist() if label not in prior]:
        raise ValueError(f"class_prior lacks the label {missing[0]!r}. Give it a share, if only 0.")
    if cost is None:
        return replace(goal, labels=unite_labels(labels, to_label_array(list(prior)))), prior
    if unknown := prior.keys() - goal.classes:
        raise ValueError(f"class_prior names {unknown.pop()!r}, for which cost has no row.")
    return goal, prior


def find_population(
    models: list[Any],
    data: Dataset,
    X_train: MatrixLike = None,
    group_duplicates: bool = True,
    max_weight: float | None = None,
) -> Population:
    """What the rows of `data` are a sample of. Training rows are refused."""
    schema = find_schema(models[0]) if len(models) == 1 else None
    reading, X = read_rows(read_cells(data.X, schema) if X_train is None else None), data.take_X()
    are_checked = [refuse_training_rows(model, X, reading.keys) for model in models]
    if X_train is None:
        population = read_population(data, reading, group_duplicates, max_weight)
        return replace(population, is_checked=all(are_checked))
    holdout = given_holdout(
        data,
        Dataset(X_train),
        group_duplicates=group_duplicates,
        schema=schema,
        max_weight=max_weight,
        names=("X", "X_train"),
    )
    return replace(holdout.population, is_checked=holdout.population.is_checked or all(are_checked))


def answer(
    goal: Goal,
    population: Population,
    data: Dataset,
    predicted: VectorLike,
    amounts: Array | None,
    prior: dict[Any, float] | None,
) -> Certificate:
    """`certify`, once all that needs the model or X is done."""
    truths, choices = map(data.pick, goal.encode(data, predicted))
    if prior is None:
        return certify_decisions(goal, population, truths, choices, data.pick(amounts))
    return certify_mix(goal, population, truths, choices, data.pick(amounts), prior)
