"""Proximal dual coordinate ascent on the generalized hinge, which `duality` states.

Plain ascent keeps W = V / α and maximises D over one row's q at a time. Where α is small beside a
column's variance, every step is tiny, and a free intercept has no α at all. So each sweep over the
rows works on P plus a spring to an anchor Z,

    Σ_j (m_j / 2) ‖W[:, j] − Z[:, j]‖²,    which makes    W = (V + mZ) / (α + m),

with m_j in proportion to column j's spread, and another spring for the intercept. The first sweep
is then an epoch of preconditioned SGD. Between sweeps the anchor moves up to W, which carries W
on by m / (α + m) of its last move: this is momentum, at no cost a row.

The gap has two parts: the rows' slack, which stiff springs reduce sooner, and the springs' strain
‖V − αW‖² / (2α), which soft ones do. The stiffness adapts to keep them in proportion.

An iteration is a few sweeps over the rows and classes in play, at O(non-zeros × classes in play)
a row, and then a survey of all rows, which estimates the gap and chooses what is in play next.
"""

import math

import numpy as np

from fastuml._data.types import Array
from fastuml._kernels.dual import coast, take_stock
from fastuml._kernels.rows import Weights
from fastuml._kernels.sgd import shuffle
from fastuml._linear.geometry import Geometry
from fastuml._linear.storage import new_coef
from fastuml._linear.svm.duality import DualPoint

_FIRST_STEP = 3.0  # how far a row's first step can move its own score, in typical costs
_INTERCEPT_GAIN = 0.15  # of a row's squared norm
_STRAIN_OVER_SLACK = 0.4  # what the stiffness aims for
_FAR_TOO_STIFF = 100.0  # a ratio of the two that no swing explains
_LEAST_GAIN = 0.3  # in typical costs; a strong penalty must not hold the intercept back
_MARGIN = 0.5  # of a typical score's move between surveys; classes further behind leave play
_FIRST_ROOM, _ROOM = 2, 16  # new classes a row: in the first sweep, and in a survey
_PASSES = 3  # an iteration sweeps between one and this many times as many rows as there are
_SWEEP_OVERHEAD = 100  # Python's time, in rows
_MOST_REPEATS = 3


class Pace:
    """The stiffness, and how many sweeps share an anchor.

    Slack and strain swing in turn, and a stiffness that followed them would pump the swing. So it
    changes only after a stage of iterations, and the stages grow longer. A stage that brings no
    progress shows that the momentum amplifies the sweeps' noise, which repeats then damp.
    """

    def __init__(self, stiffness: float, softest: float) -> None:
        self.stiffness, self.repeats, self._softest = stiffness, 1, softest
        self._n_iter, self._earlier_gap = 0, math.inf
        self._stage: list[tuple[float, float]] = []

    def observe(self, slack: float, strain: float) -> None:
        if strain > _FAR_TOO_STIFF * slack and not self._stage:
            self._scale(0.5)
            return
        self._n_iter += 1
        self._stage.append((slack, strain))
        if 4 * len(self._stage) <= self._n_iter:
            return
        slack, strain = (sum(part) / len(part) for part in zip(*self._stage, strict=True))
        if strain:
            self._scale((_STRAIN_OVER_SLACK * slack / strain) ** 0.25)
        if self._n_iter > 4 and slack + strain > 0.9 * self._earlier_gap:
            self.repeats = min(self.repeats + 1, _MOST_REPEATS)
        self._stage, self._earlier_gap = [], slack + strain

    def _scale(self, factor: float) -> None:
        self.stiffness = max(self.stiffness * min(max(factor, 0.5), 2), self._softest)


class Ascent:
    """Moves `point`. `best` is the [coef, intercept] of least objective so far, on centred rows."""

    def __init__(
        self, point: DualPoint, geometry: Geometry, loss_scale: float, dtype: type, seed: int
    ) -> None:
        self._point, self._geometry, self._loss_scale = point, geometry, loss_scale
        self._dtype, self._seed = dtype, seed
        self._n_sweeps = self._n_surveys = 0
        self._coef, self._anchor, self._surveyed = (self._zeros() for _ in range(3))
        self._intercept, self._intercept_anchor = np.zeros((2, point.n_classes))
        self._intercept_surveyed = np.zeros(point.n_classes)
        self._by_feature = not self._coef.flags.c_contiguous
        self._weights = Weights(self._coef, self._intercept)
        self.best, self._least = [self._zeros(), np.zeros(point.n_classes)], math.inf
        self._margin = self._slack = 0.0
        squared_norm = geometry.mean_squared_norm(geometry.spread)
        self._pace = Pace(
            squared_norm / (_FIRST_STEP * len(point.rows) * loss_scale),
            softest=1e-3 * point.alpha / float(geometry.spread.max()),  # as good as no springs
        )
        self._set_springs(self._pace.stiffness)

    def iterate(self, aim: float) -> float:
        """Work towards a relative gap of `aim`, and return an estimate of the gap of `best`."""
        if self._n_sweeps:
            self._descend(enough=max(self._slack / 4, aim * self._least / 2))
        else:
            self._start()
        return self._survey()

    def use_double(self) -> None:
        """Go on in float64, from a W that is free of the rounding so far."""
        if self._dtype is np.float64:
            return
        self._dtype = np.float64
        self._anchor, self._surveyed = self._anchor.astype(float), self._surveyed.astype(float)
        self._coef = self._point.pull()
        self._coef += self._springs * self._anchor
        self._coef /= self._point.alpha + self._springs
        self._weights = Weights(self._coef, self._intercept)
        self._set_springs(self._stiffness)
        self.best, self._least = [self._zeros(), np.zeros_like(self._intercept)], math.inf

    def _start(self) -> None:
        """Sweep all rows and classes. Sparse rows do so thrice: most stay in play at first."""
        self._sweep(self._point.rows.copy(), _FIRST_ROOM)
        for _ in range(2 * self._rows.sparse):
            self._move_anchor()
            self._sweep(self._point.rows.copy(), 2 * _FIRST_ROOM)

    def _descend(self, enough: float) -> None:
        """Sweep until the slack in play is `enough`, or a new survey is due."""
        order = self._point.rows
        # A small problem that takes many iterations is ill-conditioned, and can afford longer ones.
        spent, a_pass = 0, len(order) + (3 + self._n_surveys / 5) * _SWEEP_OVERHEAD
        while spent < _PASSES * a_pass:
            self._move_anchor()
            for _ in range(self._pace.repeats):
                order = self._point.in_play(order)
                slack = self._sweep(order)
                spent += len(order) + _SWEEP_OVERHEAD
            if slack <= enough and spent >= a_pass:
                break

    def _sweep(self, order: Array, room: int = 0) -> float:
        self._n_sweeps += 1
        shuffle(order, (self._seed + self._n_sweeps * 0x9E3779B9) % 2**64)
        return self._point.sweep(order, self._rows, self._weights, self._gain, self._margin, room)

    def _move_anchor(self) -> None:
        """W moves too, so as to stay (V + mZ) / (α + m), also where the springs m change."""
        momentum, carry = self._momentum, 1.0
        if (stiffness := self._pace.stiffness) != self._stiffness:
            softening, gain = self._stiffness / stiffness, self._gain
            self._set_springs(stiffness)
            momentum, carry = self._momentum * softening, self._gain / gain if gain else 0.0
        coast(self._lines(self._coef), self._lines(self._anchor), momentum, self._by_feature)
        move = self._intercept - self._intercept_anchor
        self._intercept_anchor[:] = self._intercept
        self._intercept += carry * move

    def _set_springs(self, stiffness: float) -> None:
        point, geometry = self._point, self._geometry
        self._stiffness, self._springs = stiffness, stiffness * geometry.spread
        curvature = point.alpha + self._springs
        gain = _INTERCEPT_GAIN * geometry.mean_squared_norm(curvature)
        self._gain = point.fit_intercept * max(gain, _LEAST_GAIN * self._loss_scale)
        self._rows = point.cursor(self._dtype, 1 / np.sqrt(curvature))
        self._momentum: Array = (self._springs / curvature).astype(self._dtype)

    def _survey(self) -> float:
        point, self._n_surveys = self._point, self._n_surveys + 1
        size, strain, travel = take_stock(
            self._lines(self._coef),
            self._lines(self._anchor),
            self._lines(self._surveyed),
            self._springs * (self._springs / (2 * point.alpha)),
            self._geometry.power,
            self._by_feature,
        )
        # The intercept's spring is stretched by the imbalance of q, which costs about this to undo.
        stretch = float(np.abs(self._intercept - self._intercept_anchor).sum())
        imbalance = self._loss_scale * stretch / self._gain if self._gain else 0.0
        travel += float(np.square(self._intercept - self._intercept_surveyed).sum())
        self._intercept_surveyed[:] = self._intercept
        self._margin = _MARGIN * math.sqrt(travel / point.n_classes)
        loss, self._slack = point.survey(self._coef, self._intercept, self._margin, _ROOM)
        self._pace.observe(self._slack, strain + imbalance)
        objective = loss + point.alpha / 2 * size
        if objective < self._least:
            self._least = objective
            self.best[0][...], self.best[1][:] = self._coef, self._intercept
        lower = objective - self._slack - strain - imbalance
        return 1 - lower / self._least if self._least else 0.0

    def _zeros(self) -> Array:
        return new_coef(self._point.X, self._point.n_classes, self._dtype)

    def _lines(self, coef: Array) -> Array:
        """A C-ordered view."""
        return coef.T if self._by_feature else coef
