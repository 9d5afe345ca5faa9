"""Ridge on a fold at many values of `alpha`, from merged statistics and one decomposition."""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from fastuml._core.parts import Answer, Part, Request
from fastuml._data import check_flag, check_real
from fastuml._data.types import Array, Matrix
from fastuml.ridge._design import Design, spans
from fastuml.ridge._solve import solve, solve_scatter
from fastuml.ridge._spectrum import decompose
from fastuml.ridge._statistics import Means, Scatter

_MOST_FACTORISATIONS = 4  # an eigendecomposition costs about this many of Cholesky's
_MOST_THIN_ORDER = 2000  # a larger sparse problem is quicker by conjugate gradients
_CELLS_A_PRODUCT = 1 << 23


def answer_folds(models: Sequence[Any], request: Request) -> Iterator[list[Answer]]:
    alphas = np.array([check_real(model.alpha, "alpha", at_least=0) for model in models])
    centred = check_flag(models[0].fit_intercept, "fit_intercept")
    coefs, means = _solve_all(request.train, alphas, centred)
    shape = np.asarray(request.train.sample.y).shape[1:]
    most_cells = max(map(len, request.queries)) * coefs.shape[2]
    for span in spans(len(alphas), max(1, _CELLS_A_PRODUCT // most_cells)):
        predict = partial(_predict, coefs[:, span], means)
        outputs = [query.map_rows(predict, query.sample.features()) for query in request.queries]
        for position in range(span.stop - span.start):
            yield [Answer(output[:, position].reshape(-1, *shape)) for output in outputs]


def _solve_all(train: Part, alphas: Array, centred: bool) -> tuple[Array, Means]:
    """The coefficients (features, alphas, targets)."""
    design = _design(train, centred)
    is_large = min(design.n_rows, design.n_features) > _MOST_THIN_ORDER
    if (design.is_thin and is_large) or (design.is_wide and len(alphas) == 1):
        return np.stack([solve(design, alpha) for alpha in alphas], axis=1), Means.of(design)
    scatter = None if design.is_wide else _scatter(train, centred)
    if scatter is not None and len(alphas) <= _MOST_FACTORISATIONS:
        found = [coef for alpha in alphas if (coef := solve_scatter(scatter, alpha)) is not None]
        if len(found) == len(alphas):
            return np.stack(found, axis=1), scatter.means
    spectrum = decompose(design, alphas.min(), scatter)
    return spectrum.coefficients(alphas[:, None]), spectrum.means


def _design(part: Part, centred: bool) -> Design:
    sample = part.sample
    X = sample.features()
    rows = None if np.array_equal(part.rows, np.arange(X.shape[0])) else part.rows
    return Design(
        X, np.asarray(sample.y).reshape(X.shape[0], -1), sample.weights, rows, centred=centred
    )


def _scatter(train: Part, centred: bool) -> Scatter:
    def measure(part: Part) -> Scatter:
        return Scatter.of(_design(part, centred))

    if not train.pieces:
        return measure(train)
    scatters = (
        piece.remember(("scatter", centred), partial(measure, piece)) for piece in train.pieces
    )
    return reduce(Scatter.merge, scatters)


def _predict(coefs: Array, means: Means, X: Matrix) -> Array:
    flat = coefs.reshape(len(coefs), -1)
    fitted = (X @ flat - means.x @ flat).reshape(X.shape[0], *coefs.shape[1:])
    return np.asarray(fitted + means.y)
