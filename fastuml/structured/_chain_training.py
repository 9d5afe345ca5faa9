"""Fit the weights and links of a chain, by the descent that fits a classifier."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastuml._data import require_memory, working_dtype
from fastuml._data.types import Array
from fastuml._kernels.chain import ChainStepper
from fastuml._kernels.rows import Rows, Weights
from fastuml._linear.moments import count_columns, measure
from fastuml._linear.narrowing import columns_in_use, narrow, widen
from fastuml._linear.problem import Problem
from fastuml._linear.sgd.descent import Lane, Workload
from fastuml._linear.sgd.plan import Plan, Settings
from fastuml._linear.sgd.training import require_room, uncentre
from fastuml._linear.storage import new_coef
from fastuml._linear.threads import runner
from fastuml.structured._sequences import cut_pieces

LONGEST_PIECE = 128  # a step on a whole long sequence would be one step of batch gradient descent
_LINK_SHARE = 0.3  # of a row's squared norm
_WORK_A_ROW = 500  # in multiply-adds, besides those of its scores and links


class Chain(NamedTuple):
    coef: Array
    intercept: Array
    links: Array
    alpha: float
    losses: Array  # the mean loss a row met in each epoch


def train_chain(problem: Problem, starts: Array, settings: Settings) -> Chain:
    """Sequence i is the rows ``starts[i]:starts[i + 1]`` of `problem`, which share one weight."""
    X, weights, n_classes = problem.X, problem.labelling.weights, len(problem.labelling.classes)
    require_room(problem, settings)
    require_memory(
        48 * n_classes**2, f"A chain of {n_classes:,} classes", "Are these really classes?"
    )
    if (columns := columns_in_use(X)) is not None:
        chain = train_chain(replace(problem, X=narrow(X, columns)), starts, settings)
        return chain._replace(coef=widen(chain.coef, columns, X.shape[1]))
    pieces = cut_pieces(starts, problem.labelling.codes, n_classes, LONGEST_PIECE)
    if weights is not None:
        pieces = pieces[weights[pieces[:, 0]] > 0]
    with runner(settings.n_threads) as run:
        moments = measure(X, problem.rows, weights, run)
        plan = Plan(settings, moments, n_classes, problem.loss_scale)
        work = n_classes * moments["non_zeros"] + (n_classes**2 + _WORK_A_ROW) * moments["n_rows"]
        n_weights = n_classes * (count_columns(moments) + n_classes)
        workload = Workload(len(pieces), work / len(pieces), n_weights)
        result = plan.descend(
            lambda: _lane(problem, pieces, plan), np.arange(len(pieces)), workload, run
        )
    coef, intercept = uncentre(result.model[:2], plan.centre(working_dtype(X)))
    return Chain(coef, intercept, result.model[2], plan.alpha, result.losses / moments["weight"])


def _lane(problem: Problem, pieces: Array, plan: Plan) -> Lane:
    X, dtype, n_classes = problem.X, working_dtype(problem.X), len(problem.labelling.classes)

    def zeros() -> list[Array]:
        links = np.zeros((n_classes + 1, n_classes + 1))
        return [new_coef(X, n_classes, dtype), np.zeros(n_classes), links]

    coef, intercept, links = parameters = zeros()
    lags, scale = zeros() if plan.settings.average else [], plan.scale(dtype)
    stepper = ChainStepper(
        Rows(X, dtype == np.float32, plan.centre(dtype), scale),
        Weights(coef, intercept),
        links,
        pieces,
        problem.labelling.codes,
        problem.labelling.weights,
        longest=LONGEST_PIECE,
        cost=problem.cost,
        intercept_gain=plan.steps.intercept_gain,
        link_gain=1.0 if scale is None else _LINK_SHARE * plan.steps.squared_norm,
        guarded=scale is not None,
        lag=Weights(*lags[:2]) if lags else None,
        link_lag=lags[2] if lags else None,
    )
    return Lane(parameters, stepper, lags)
