"""Certificates from held-out rows. docs/certificates.md gives the reason for each rule."""

import math
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fastuml import _data, bounds
from fastuml._data.labels import to_label_array
from fastuml._data.types import Array, CostLike, MatrixLike, VectorLike
from fastuml.certificates._certificate import Certificate
from fastuml.certificates._old_holdout import check_groups
from fastuml.certificates._overlap import refuse_coupled_rows, refuse_training_rows
from fastuml.certificates._seed import hash_holdout, is_varied
from fastuml.costs import parse_cost
from fastuml.decision._models import known_labels, model_costs
from fastuml.decision._procedures import check_distribution

_METHODS = ("auto", "binomial", "betting", "gaffke")
_GAFFKE_LEVELS = 2048  # its time grows with the distinct losses, so more than these are rounded up


class _Request(NamedTuple):
    """What a caller asked for. The rows' `hashes` are lazy, as only betting needs them."""

    delta: float
    n_models: int
    method: str
    hashes: Callable[[], Array] | None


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
) -> Certificate:
    """Bound a fitted classifier's expected cost, from rows that it has never seen.

    Parameters
    ----------
    model : fitted classifier
        Anything with `predict`. Pipelines and fitted searches count.
    X, y : held-out rows and their labels
        A plain random sample, which played no part in fitting, preprocessing or tuning. Rows that
        one of fastuml's models was fitted on are refused.
    cost : CostMatrix, array, dict or DataFrame, optional
        Every cost that can arise, actions included. None certifies the error rate, whatever costs
        the model was fitted with; an action then counts as an error.
    delta : float
        The chance that the certificate is false.
    n_models : int
        How many models are tried on this holdout. All their certificates then hold together, so
        you may keep the best. The models must be fixed before any of them is tried.
    groups : sequence, optional
        Rows that depend on each other, such as those of one patient, share a group. The bound is
        then on the mean cost within a new group, and every group counts equally.
    class_prior : dict, Series or sequence, optional
        Certify for this mix of classes, given by label or in sorted order. The holdout may then
        have any mix. A class that it lacks is charged its largest cost.
    method : {"auto", "binomial", "betting", "gaffke"}
        "auto" is the exact binomial bound where all mistakes cost the same, and betting elsewhere.
        "gaffke" is tighter, but see `fastuml.bounds.cost_upper`. Choose before seeing the results.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> model = DummyClassifier().fit([[0]], ["ham"])
    >>> certify(model, np.zeros((200, 1)), ["ham"] * 190 + ["spam"] * 10)
    Certificate(risk=0.05, upper=0.0833..., n=200, delta=0.05, method='binomial')
    """
    request = check_request(delta, n_models, method, cache(lambda: hash_holdout(X)))
    require_classifier(model)
    return answer_request(request, model, X, y, cost, groups, class_prior)


def require_classifier(model: Any) -> None:
    if not hasattr(model, "predict"):
        raise ValueError(f"model must be a fitted classifier, not {type(model).__name__}.")
    if hasattr(model, "__sklearn_tags__") and not hasattr(model, "classes_"):
        _refuse_regressor(model)
    refuse_coupled_rows(model)


def answer_request(
    request: _Request,
    model: Any,
    X: MatrixLike,
    y: VectorLike,
    cost: CostLike,
    groups: VectorLike,
    class_prior: Any,
) -> Certificate:
    """`certify`, once its options and the model are checked."""
    present, codes = _data.encode_labels(y)
    group_codes = check_groups(groups, len(codes))
    labels = known_labels([model], present)
    losses = model_costs(model, X, y, cost, labels)
    refuse_training_rows(model, X)

    if cost is None:
        possible, declared = np.array([0.0, 1.0]), None
    else:
        declared = parse_cost(cost, labels)
        possible, labels = declared.values, declared.labels
    if class_prior is None:
        certificate = certify_mean(losses, group_codes, possible, request)
    else:
        prior = _check_prior(class_prior, np.sort(labels), present, fixed=cost is not None)
        rows_of = dict(zip(present.tolist(), _split(codes), strict=True))
        costs_of = {} if declared is None else dict(zip(labels.tolist(), possible, strict=True))
        shares = {label: share for label, share in prior.items() if share}
        parts = []
        for label in shares:
            rows = rows_of.get(label, codes[:0])
            within = None if group_codes is None else group_codes[rows]
            own = costs_of.get(label, possible)
            parts.append(certify_mean(losses[rows], within, own, request, len(shares)))
        weights = np.array(list(shares.values()))
        certificate = replace(
            parts[0],
            risk=float(weights @ [part.risk for part in parts]),
            upper=float(min(weights @ [part.upper for part in parts], possible.max())),
            loss_range=float(possible.max()),
            n=len(codes) if group_codes is None else int(group_codes.max()) + 1,
            method="+".join(sorted({part.method for part in parts})),
            class_prior=prior,
        )
    return replace(certificate, measure="error rate" if cost is None else "expected cost")


def certify_losses(
    losses: VectorLike,
    *,
    loss_range: float,
    X: MatrixLike = None,
    delta: float = 0.05,
    n_models: int = 1,
    groups: VectorLike = None,
    method: str = "auto",
) -> Certificate:
    """Bound the expectation of any bounded loss, such as a capped squared error.

    With no model to look at, this cannot tell whether the rows were held out.

    Parameters
    ----------
    losses : sequence of float
        One for each held-out row, in any order.
    loss_range : float
        The largest loss that is possible, declared beforehand; not the largest that was seen.
    X : the held-out rows, optional
        They seed the one shuffle that betting needs. Without them, a wider bound is used that
        ignores the order.
    delta, n_models, groups, method
        As in `certify`. "auto" is betting.

    Examples
    --------
    >>> errors = np.random.default_rng(0).normal(size=2000)
    >>> certificate = certify_losses(np.minimum(errors**2, 9), loss_range=9)
    >>> certificate.risk < certificate.upper < 1.15
    True
    """
    request = check_request(delta, n_models, method, None if X is None else lambda: hash_holdout(X))
    loss_range = _data.check_real(loss_range, "loss_range", above=0)
    losses = _data.check_numbers(losses, "losses")
    if losses.ndim != 1 or not len(losses):
        raise ValueError(f"losses must hold one number a row, but has shape {losses.shape}.")
    if (outside := (losses < 0) | (losses > loss_range)).any():
        row = outside.argmax()
        raise ValueError(f"losses has {losses[row]} at row {row}, outside [0, {loss_range:g}].")
    possible = np.array([0, loss_range / 2, loss_range])  # any value may occur, not just the ends
    certificate = certify_mean(losses, check_groups(groups, len(losses)), possible, request)
    return replace(certificate, measure="expected loss")


def is_binary(possible: Array) -> bool:
    """Whether all mistakes cost the same. Only the declared costs may decide this."""
    return bool(np.isin(possible, (0, possible.max())).all())


def certify_mean(
    losses: Array, groups: Array | None, possible: Array, request: _Request, n_parts: int = 1
) -> Certificate:
    """Bound one mean, with an equal share of δ among the models and the `n_parts` of each."""
    worst, method = float(possible.max()), request.method
    countable = groups is None and is_binary(possible)
    if method == "auto":
        method = "binomial" if countable else "betting"
    elif method == "binomial" and not countable:
        raise ValueError("method='binomial' needs no groups, and the same cost for every mistake.")
    losses = np.sort(losses if groups is None else _group_means(losses, groups)).clip(max=worst)
    if not (len(losses) and worst):
        risk = upper = worst
    else:
        risk = min(float(losses.mean()), worst)
        upper = _upper(losses, worst, request._replace(method=method), n_parts)
    return Certificate(
        risk,
        max(upper, risk),
        len(losses),
        request.delta,
        method,
        loss_range=worst,
        n_models=request.n_models,
        unit="row" if groups is None else "group",
    )


def _upper(losses: Array, worst: float, request: _Request, n_parts: int) -> float:
    """The bound from `losses`, which are sorted, and are shuffled in place for betting."""
    delta, log_size = request.delta, math.log(request.n_models * n_parts)
    if request.method == "binomial":
        errors = np.count_nonzero(losses)
        return worst * float(bounds.binomial_upper(errors, len(losses), delta, log_size=log_size))
    values, counts = np.unique(losses, return_counts=True)
    if request.method == "gaffke":
        if len(values) > _GAFFKE_LEVELS:
            values = np.ceil(values / worst * _GAFFKE_LEVELS) / _GAFFKE_LEVELS * worst
        values, counts = np.append(values, worst), np.append(counts, 0)
        return float(bounds.cost_upper(values, counts, delta, log_size=log_size))

    def bet(bound: Callable[..., Any]) -> float:
        return float(bound(losses, delta, log_size=log_size, loss_range=worst))

    if request.hashes is None:
        return bet(bounds.betting_mixture)
    # One shuffle for all samples would be a fixed pattern of ranks, which is not random at all. The
    # losses themselves vary it, as shares of the range, so that their unit changes nothing.
    hashes, parts = request.hashes(), (counts.astype("<i8"), (values / worst).astype("<f4"))
    seed = [int(hashes.sum()), *(zlib.crc32(part.tobytes()) for part in parts)]
    np.random.default_rng(seed).shuffle(losses)
    upper = bet(bounds.betting_upper)
    # The higher of the two, since to switch between them by the data would add their failures.
    return upper if is_varied(hashes) else max(upper, bet(bounds.betting_mixture))


def _group_means(losses: Array, groups: Array) -> Array:
    order = losses.argsort()  # sums then round alike, whatever the order of the rows
    sizes = np.bincount(groups)
    return np.asarray(np.bincount(groups[order], losses[order])[sizes > 0] / sizes[sizes > 0])


def _split(codes: Array) -> list[Array]:
    return np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])


def check_request(
    delta: float, n_models: int, method: str, hashes: Callable[[], Array] | None
) -> _Request:
    return _Request(
        _data.check_real(delta, "delta", above=0, below=1),
        _data.check_integer(n_models, "n_models"),
        _data.check_choice(method, "method", _METHODS),
        hashes,
    )


def _check_prior(given: Any, labels: Array, present: Array, *, fixed: bool) -> dict[Any, float]:
    """The share of each label. If the classes are not `fixed` by a cost, it may name new ones."""
    if hasattr(given, "items"):
        named = dict(given.items())
        names, given = to_label_array(list(named)).tolist(), list(named.values())
    else:
        names = labels.tolist()
    shares = check_distribution(given, "class_prior")
    if shares.shape != (len(names),):
        raise ValueError(f"class_prior has shape {shares.shape}, but the labels are {labels}.")
    prior = dict(zip(names, (shares / shares.sum()).tolist(), strict=True))
    if missing := [label for label in present.tolist() if label not in prior]:
        raise ValueError(f"class_prior lacks the label {missing[0]!r}. Give it a share, if only 0.")
    if fixed and (unknown := prior.keys() - labels.tolist()):
        raise ValueError(f"class_prior names {unknown.pop()!r}, for which cost has no row.")
    return prior


def _refuse_regressor(model: Any) -> None:
    from sklearn.base import is_regressor

    if is_regressor(model):
        raise ValueError(
            "A regressor's loss has no upper limit, so no holdout can certify it. Cap the loss of "
            "each row, and pass those to certify_losses."
        )
