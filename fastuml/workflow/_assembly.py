"""From the winner of a search to the fitted state of a `LearnedModel`."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from fastuml._core.estimator import State
from fastuml._core.threads import count_threads, ordered_map
from fastuml._data import check_real, describe_columns
from fastuml._data.dataset import Dataset
from fastuml._data.fingerprint import take_fingerprint
from fastuml._data.folds import split_dataset, stable_order
from fastuml._data.rows import take_rows
from fastuml._data.table import Table
from fastuml._data.types import Array, Matrix, MatrixLike
from fastuml.trees import Bagging, BoostedRegressor
from fastuml.validation import fit_whole
from fastuml.workflow._candidates import Candidate
from fastuml.workflow._explanation import can_explain, contrasts, contribute
from fastuml.workflow._folds import count_units, splits_in_time_order, training_rows
from fastuml.workflow._margins import LOG_ODDS_NOISE, fit_margins
from fastuml.workflow._members import Blend, Spread
from fastuml.workflow._parts import LinearPart
from fastuml.workflow._search import Search

DEFAULT_COVERAGE = 0.9
_EXPLAINED_ROWS = 100
_MAX_FORWARD_BAGS = 3
_MIN_SPREAD_ROWS = 100
_SPREAD_STOPPING_SHARE = 0.25
_MIN_SPREAD = 0.1  # of the mean absolute error


def open_table(X: MatrixLike) -> Table | None:
    return None if sparse.issparse(X) else Table(X)


def fit_without_holdout(model: Any, data: Dataset) -> State:
    train, table = training_rows(data, open_table(data.X))
    times = np.arange(len(train)) if splits_in_time_order(model.cv, train) else None
    state = assemble(model, Search(model, train, table, times))
    return state | {"_fingerprint": take_fingerprint(state["reader_"].check(train.X))}


def assemble(model: Any, search: Search) -> State:
    """The trees are the bags of the folds. Every other member is refitted on all training rows."""
    inputs, winner = search.inputs, search.winner
    slopes = dict(zip(winner.members, winner.slopes.tolist(), strict=True))
    has_trees, text = search.trees in slopes, search.text
    linear = [each for each in slopes if each.kind in ("linear", "text")]
    given = [each for each in slopes if each.kind == "given"]
    refits = list(dict.fromkeys([*linear, *([text] if text and has_trees else [])]))

    def fit(candidate: Candidate) -> Any:
        return fit_whole(candidate.estimator, inputs.dataset(inputs.input_of(candidate)))

    n_threads = count_threads(search.n_jobs)
    parts = dict(zip(refits, map(LinearPart.of, ordered_map(fit, refits, n_threads)), strict=True))
    names = {"cells" if c.kind == "trees" else inputs.input_of(c) for c in (*slopes, *refits)}
    widened = [_on_all_features(parts[each], search) for each in linear]
    blend = Blend(
        winner.offsets,
        search.data.labels,
        linear=LinearPart.add(widened, [slopes[each] for each in linear]) if linear else None,
        trees=_fit_trees(search) if has_trees else None,
        tree_weight=slopes.get(search.trees, 0.0),  # type: ignore[arg-type]
        others=[(fit(each), inputs.input_of(each), slopes[each]) for each in given],
        moments=_moments(inputs.features if inputs.schema else inputs.cells) if refits else None,
    )
    threshold, spread = _fit_coverage(search, model.coverage)
    names |= {"cells"} if spread and spread.reads_columns else set()
    pipelines = [member for member, name, _ in blend.others if name == "rows"]
    reader = inputs.reader(names, parts[text] if text and has_trees else None, pipelines)
    state = describe_columns(search.data.X, reader.n_columns) | {
        "reader_": reader,
        "blend_": blend,
        "rule_": search.judge.rule,
        "cost_": search.judge.loss.cost,
        "spread_": spread,
        "threshold_": threshold,
        "_is_vector": search.data.y.ndim == 1,
    }
    if search.data.labels is not None:
        state |= {"classes_": search.data.labels, "_class_shares": np.exp(search.judge.log_prior)}
    return state | _weigh_columns(state, search)


def _weigh_columns(state: State, search: Search) -> State:
    """The importance of each column, from its contributions to the true class of some rows."""
    data, cells, reader, blend = search.data, search.inputs.cells, state["reader_"], state["blend_"]
    importances, evidence, scale, margins = None, None, 0.0, None
    is_wide = search.inputs.is_text or (reader.schema is None and blend.trees is None)
    if can_explain(blend) and not is_wide:
        rows = np.arange(0, len(data), max(1, len(data) // _EXPLAINED_ROWS))
        directions, which = np.ones((1, 1)), np.zeros(len(rows), int)
        n_typical, noise = len(rows), abs(search.winner.risk.validation_risk) ** 0.5
        if data.labels is not None:
            rows, noise = np.append(rows, _some_of_each_class(data.y)), LOG_ODDS_NOISE
            directions = contrasts(np.arange(len(data.labels)), state["_class_shares"])
            which = data.y[rows]
        terms, _ = contribute(reader, blend, take_rows(cells, rows), directions, which)
        evidence = np.zeros((len(directions), terms.shape[1]), np.float32)
        np.add.at(evidence, which, terms / np.bincount(which)[which, None])
        sizes = abs(terms[:n_typical])
        scale = float(np.median(sizes.max(axis=1)))
        if reader.schema is not None:
            margins = fit_margins(cells, noise)
        if reader.preprocess is None:
            importances = sizes.sum(axis=0) / (sizes.sum() or 1)
    return {
        "feature_importances_": importances,
        "_class_evidence": evidence,
        "_reason_scale": scale,
        "_reason_margins": margins,
    }


def _some_of_each_class(codes: Array) -> Array:
    counts = np.bincount(codes)
    places = np.linspace(0, 1, -(-_EXPLAINED_ROWS // (2 * len(counts))), endpoint=False)
    starts = (counts.cumsum() - counts)[:, None]
    return np.asarray(stable_order(codes)[starts + (counts[:, None] * places).astype(int)].ravel())


def _fit_trees(search: Search) -> Any:
    assert search.trees is not None
    data, scorer = search.data, search.scorer
    bagging, n_trees = scorer.bagging or search.inputs.bin(search.trees.estimator, data), None
    if not (scorer.bags and scorer.stops_on_folds):
        splits: list[Any] = list(split_dataset(min(5, count_units(data)), data))[: bagging.n_bags]
    elif search.is_forward:  # no forward fold has met the latest rows, which matter most
        splits = [(data.rows, None)] * min(bagging.n_bags, _MAX_FORWARD_BAGS)
        n_trees = scorer.bags[0].n_trees
    else:
        return bagging.assemble([bag for _, bag in sorted(scorer.bags.items())])

    def fit(number: int) -> Any:
        train, stop = splits[number]
        return bagging.fit_bag(train, stop, number, n_trees=n_trees)

    return bagging.assemble(ordered_map(fit, range(len(splits)), count_threads(search.n_jobs)))


def _on_all_features(part: LinearPart, search: Search) -> LinearPart:
    """With zeros for the features that it did not read, and in the user's own units."""
    inputs, coef = search.inputs, part.coef
    if n_unread := inputs.features.shape[1] - coef.shape[1]:
        coef = np.pad(coef, [(0, 0), (n_unread, 0)])
    if len(inputs.cleared):  # naive Bayes weighs even a feature that no row has
        coef = coef.copy("F")
        coef[:, inputs.cleared] = 0
    return replace(part, coef=coef if inputs.column_scales is None else coef * inputs.column_scales)


def _moments(features: Matrix) -> Array:
    """The mean of each feature, and of its square: the average row, to which reasons refer."""
    if isinstance(features, np.ndarray):
        sums = [features.sum(axis=0, dtype=float), np.einsum("ij,ij->j", features, features)]
    else:
        sums = [np.bincount(features.indices, features.data**k, features.shape[1]) for k in (1, 2)]
    return np.asarray(np.array(sums) / features.shape[0])


def _fit_coverage(search: Search, coverage: float | None) -> tuple[float | None, Spread | None]:
    """The threshold of sets or intervals, from the folds. A holdout gives a certified one."""
    data, winner = search.data, search.winner
    if coverage is None and data.labels is not None:
        return None, None
    coverage = DEFAULT_COVERAGE if coverage is None else coverage
    coverage = check_real(coverage, "coverage", above=0, below=1)
    rows, spread = np.concatenate(search.scorer.folds.tests[: winner.n_folds]), None
    if data.labels is not None:
        scores = 1 - winner.held_out[np.arange(len(rows)), data.y[rows]]
    elif data.y.ndim > 1:
        scores = abs(winner.held_out - data.y[rows]).max(axis=1)
    else:
        errors = abs(winner.held_out[:, 0] - data.y[rows])
        spread, spreads = _fit_spread(search, rows, errors)
        scores = errors / spreads
    return float(np.quantile(scores, coverage, method="higher")), spread


def _fit_spread(search: Search, rows: Array, errors: Array) -> tuple[Spread | None, Any]:
    """Trees that predict the size of the out-of-fold error, from the columns and the prediction."""
    inputs, n_rows = search.inputs, len(search.data)
    targets, predictions = np.zeros(n_rows), np.zeros((n_rows, 1))
    targets[rows], predictions[rows] = errors, search.winner.held_out
    data = replace(search.data, y=targets, subset=np.unique(rows))
    if count_units(data) < _MIN_SPREAD_ROWS or not errors.any():
        return None, 1.0
    trees = BoostedRegressor(
        learning_rate=0.2, max_leaves=8, random_state=search.seed, n_jobs=search.n_jobs
    )
    if reads_columns := inputs.schema is not None and not inputs.is_text:
        bagging = inputs.bin(trees, data, predictions)
    else:
        bagging = Bagging(trees, replace(data, X=predictions))
    train, stop = next(iter(split_dataset(_SPREAD_STOPPING_SHARE, data)))
    bag = bagging.fit_bag(train, stop, 0, search.deadline)
    least = _MIN_SPREAD * float(errors.mean())
    return Spread(bagging.assemble([bag]), reads_columns, least), bag.scores(rows).clip(least)
