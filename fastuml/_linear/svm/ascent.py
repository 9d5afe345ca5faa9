"""Accelerated proximal dual coordinate ascent on the generalized hinge, which `duality` states.

Plain ascent keeps W = V / α and maximises D over one row's q at a time. Where α is small beside a
column's variance, every step is tiny, and a free intercept has no α at all. So each sweep over the
rows works on a subproblem, which is P plus a proximal term around an anchor Z:

    Σ_j (m_j / 2) ‖W[:, j] − Z[:, j]‖²,    which makes    W = (V + mZ) / (α + m).

The proximal weight m_j follows column j's squared scale, and so acts as a preconditioner. The
intercept has such a term too. Between sweeps the anchor moves up to W, which extrapolates W by
m / (α + m) of its last move. This is the proximal point method around SDCA, as in Shalev-Shwartz
and Zhang, "Accelerated proximal stochastic dual coordinate ascent" (2014).

The gap is the subproblem's gap plus the proximal residual ‖V − αW‖² / (2α). A larger proximal
weight reduces the first, and a smaller one the second. `ProxSchedule` keeps them in proportion.

On a large problem two replicas of W each sweep half of the rows, with the curvature doubled, and
are then averaged. That is CoCoA+ (Ma and others, 2015), which converges for any split of the rows.

An iteration is one sweep over all rows and a few over the active set, at O(non-zeros × classes) a
row. Where classes are many, those few also shrink each row to its active classes, as in liblinear.
The sweeps measure the gap as they go, which slightly overstates what is left after them.
"""

import math
from itertools import chain

import numpy as np

from fastuml._core.threads import chunks, ordered_map
from fastuml._data.types import Array
from fastuml._kernels import dual
from fastuml._kernels.rows import Weights
from fastuml._kernels.sgd import shuffle
from fastuml._linear.geometry import Geometry
from fastuml._linear.storage import new_coef
from fastuml._linear.svm.duality import DualPoint

# How far a row's first step can move its own score, in typical costs. Where rows outnumber the
# features, the steps of different rows interfere more, and should be shorter.
_FIRST_STEP, _FIRST_STEP_IF_TALL = 1.5, 0.9
_INTERCEPT_GAIN = 0.15  # of a row's squared norm
_MIN_GAIN = 0.3  # in typical costs; a strong penalty must not hold the intercept back
_RESIDUAL_OVER_GAP = 0.4  # what the proximal weight aims for
_MAX_RESIDUAL_OVER_GAP = 100.0  # a ratio that no oscillation explains
_MARGIN = 2.0  # of a score's last move; a row that leads by more is inactive
_PASSES_PER_ITERATION = 3
_ROWS_PER_CALL = 100  # what Python spends on a sweep, in rows
_MAX_REPEATS = 3
_MIN_WORK_FOR_REPLICAS = 1e7
_WEIGHTS_PER_CHUNK = 1 << 18


class ProxSchedule:
    """The proximal weight, and how many sweeps share an anchor.

    Gap and residual oscillate in turn, and a weight that followed them would amplify that. So it
    changes only after a stage of iterations, and the stages grow longer. A stage that brings no
    progress shows that extrapolation amplifies the sweeps' noise, which repeats then damp.
    """

    def __init__(self, weight: float, min_weight: float) -> None:
        self.weight, self.repeats, self._min_weight = weight, 1, min_weight
        self._n_iter, self._earlier_total = 0, math.inf
        self._stage: list[tuple[float, float]] = []

    def observe(self, gap: float, residual: float) -> None:
        if residual > _MAX_RESIDUAL_OVER_GAP * gap and not self._stage:
            self._scale(0.5)
            return
        self._n_iter += 1
        self._stage.append((gap, residual))
        if 4 * len(self._stage) <= self._n_iter:
            return
        gap, residual = (sum(part) / len(part) for part in zip(*self._stage, strict=True))
        if residual:
            self._scale((_RESIDUAL_OVER_GAP * gap / residual) ** 0.25)
        if self._n_iter > 4 and gap + residual > 0.9 * self._earlier_total:
            self.repeats = min(self.repeats + 1, _MAX_REPEATS)
        self._stage, self._earlier_total = [], gap + residual

    def _scale(self, factor: float) -> None:
        self.weight = max(self.weight * min(max(factor, 0.5), 2), self._min_weight)


class Ascent:
    """Moves `point`. The anchor, `coef` and `intercept`, is the solution so far on centred rows."""

    def __init__(self, point: DualPoint, geometry: Geometry, seed: int) -> None:
        self._point, self._geometry, self._seed = point, geometry, seed
        self._n_sweeps = self._n_iter = 0
        self._margin = math.inf
        n_rows, scales = len(point.rows), geometry.squared_scale
        n_replicas = 2 if n_rows * point.work_per_row >= _MIN_WORK_FOR_REPLICAS else 1
        self.coef, self.intercept = self._new_model()
        # If weights lie by feature, listed classes are scored one value at a time, not in vectors.
        n_scalars = 0 if self.coef.flags.c_contiguous else point.X.size / point.X.shape[0]
        self._active_classes = None
        if point.n_classes > 2 * n_scalars + 3 * dual.BLOCK:
            self._active_classes = np.full((point.X.shape[0], dual.BLOCK), -1, np.int32)
        self._replicas = [self._new_model() for _ in range(n_replicas)]
        step = _FIRST_STEP_IF_TALL if n_rows > len(scales) else _FIRST_STEP
        squared_norm = geometry.mean_squared_norm(scales)
        self._schedule = ProxSchedule(
            n_replicas * squared_norm / (step * n_rows * point.loss_scale),
            min_weight=1e-3 * float((point.alphas / scales).min()),  # as good as none
        )
        self._set_proximal_weight(self._schedule.weight)

    def iterate(self, aim: float) -> float:
        """Work towards a relative gap of `aim`, and return an estimate of the gap reached."""
        rows, self._n_iter = self._point.rows, self._n_iter + 1
        # A small problem that takes many iterations is ill-conditioned, and can afford longer ones.
        one_pass = len(rows) + (3 + self._n_iter / 5) * _ROWS_PER_CALL
        active, loss, full_gap = self._sweep(rows.copy(), shrunk=False)
        gap, spent, n_repeats = full_gap, 0, 1
        while True:
            if n_repeats < self._schedule.repeats:
                self._average()
                n_repeats += 1
            else:
                penalty, residual, move = self._extrapolate()
                n_repeats, self._margin = 1, _MARGIN * move
                objective = max(loss - full_gap, 0) + penalty + gap
                estimate = (gap + residual) / objective if objective else 0.0
                is_done = gap <= full_gap / 8 and spent >= one_pass
                if estimate <= aim or is_done or spent >= _PASSES_PER_ITERATION * one_pass:
                    break
            spent += len(active) + _ROWS_PER_CALL
            active, _, gap = self._sweep(active, shrunk=True)
        self._schedule.observe(gap, residual)
        return estimate

    def use_double(self) -> None:
        """Go on in float64, from a W that is free of the rounding so far."""
        point = self._point
        if point.dtype is np.float64:
            return
        point.use_double()
        coef, self.coef = np.zeros_like(self.coef, np.float64), self.coef.astype(np.float64)
        coef[: point.n_classes] = point.weighted_sum()
        coef += self._proximal * self.coef
        coef /= point.alphas + self._proximal
        self._replicas = [(coef.copy("K"), intercept) for _, intercept in self._replicas]
        self._set_proximal_weight(self._weight)

    def _sweep(self, order: Array, shrunk: bool) -> tuple[Array, float, float]:
        """Step on these rows. Return those that stay active, and the loss and the gap met."""
        self._n_sweeps += 1
        shuffle(order, (self._seed + self._n_sweeps * 0x9E3779B9) % 2**64)
        point, count, is_active = self._point, len(self._replicas), np.empty(len(order), bool)

        def sweep_share(replica: int) -> list[tuple[float, float]]:
            share = slice(len(order) * replica // count, len(order) * (replica + 1) // count)
            rows, flags, sweep = order[share], is_active[share], point.kernels[replica].sweep
            state = *self._views[replica], point.duals, self._active_classes
            return [
                sweep(rows[part], *state, flags[part], self._gain, self._margin, count, shrunk)
                for part in chunks(len(rows), point.work_per_row, point.WORK_PER_CHUNK)
            ]

        loss = gap = 0.0
        for sums in chain(*ordered_map(sweep_share, range(count), point.count_threads(len(order)))):
            loss, gap = loss + sums[0], gap + sums[1]
        return order[is_active], loss, max(gap, 0.0)

    def _average(self) -> None:
        if len(self._replicas) == 2:
            for first, second in zip(*self._replicas, strict=True):
                first[...] = second[...] = (first + second) / 2

    def _extrapolate(self) -> tuple[float, float, float]:
        """Move the anchor, and W so that it stays (V + mZ) / (α + m), also where m changes.

        Returns the penalty and the proximal residual at the new anchor, and a score's typical move.
        """
        point, momentum, factors, gain = self._point, self._momentum, self._factors, self._gain
        if (ratio := self._weight / self._schedule.weight) != 1:
            self._set_proximal_weight(self._schedule.weight)
            momentum = self._momentum * point.dtype(ratio)
        (first, one), (second, other) = self._replicas[0], self._replicas[-1]
        by_feature = not self.coef.flags.c_contiguous
        arrays = [each.T if by_feature else each for each in (first, second, self.coef)]

        def move_part(lines: slice) -> tuple[float, float, float]:
            own = lines if by_feature else slice(None)
            a, b, anchor = (each[lines] for each in arrays)
            return dual.extrapolate(a, b, anchor, momentum[own], factors[own], by_feature)

        if self.coef.size <= _WEIGHTS_PER_CHUNK:
            penalty, residual, travel = move_part(slice(None))
        else:
            parts = list(chunks(len(arrays[0]), arrays[0].shape[1], _WEIGHTS_PER_CHUNK))
            sums = ordered_map(move_part, parts, point.n_threads)
            penalty, residual, travel = np.sum(sums, axis=0).tolist()
        if gain:
            mean = (one + other) / 2
            move, self.intercept = mean - self.intercept, mean
            one[:] = other[:] = mean + self._gain / gain * move
            # The move is the imbalance of q times the gain, which costs about this much to undo.
            residual += point.loss_scale * sum(map(abs, move.tolist())) / gain
            travel += math.hypot(*move.tolist()) ** 2
        return penalty, residual, math.sqrt(travel / point.n_classes)

    def _set_proximal_weight(self, weight: float) -> None:
        point, geometry = self._point, self._geometry
        self._weight, self._proximal = weight, weight * geometry.squared_scale
        curvature = point.alphas + self._proximal
        gain = _INTERCEPT_GAIN * geometry.mean_squared_norm(curvature)
        self._gain = point.fit_intercept * max(gain, _MIN_GAIN * point.loss_scale)
        scale: Array = (1 / np.sqrt(curvature)).astype(point.dtype)
        self._views = [(point.cursor(point.dtype, scale), Weights(*r)) for r in self._replicas]
        self._momentum: Array = (self._proximal / curvature).astype(point.dtype)
        self._factors = np.empty((len(scale), 3))
        self._factors[:, 0], self._factors[:, 2] = point.alphas / 2, geometry.mean_square
        self._factors[:, 1] = self._proximal * (self._proximal / (2 * point.alphas))

    def _new_model(self) -> tuple[Array, Array]:
        """Sparse rows are quickest if each feature's weights fill whole vectors."""
        point = self._point
        is_padded = not isinstance(point.X, np.ndarray) and point.n_classes > 4
        n_classes = -(-point.n_classes // 4) * 4 if is_padded else point.n_classes
        return new_coef(point.X, n_classes, point.dtype), np.zeros(n_classes)
