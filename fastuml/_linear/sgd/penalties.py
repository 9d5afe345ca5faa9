"""Penalties on the weights W (classes, features), each as a proximal step.

Kernels take gradient steps only. Between blocks of rows the penalty takes one step, as long as the
block's steps together, which keeps a row's cost at O(non-zeros × classes). With t[j] that length
times `alpha` for column j, the proximal step from U is

    argmin over W of  penalty(W) + Σ_j ‖W[:, j] − U[:, j]‖² / (2 t[j]).
"""

import math
from collections.abc import Callable

import numpy as np

from fastuml._data.types import Array

PENALTIES = ("l2", "l1", "group", "nuclear")
_MAX_SHRINKAGE_PER_STEP = 0.02


class Penalty:
    """(alpha / 2) ‖W‖². `strength` is `alpha` times any preconditioner."""

    passes = 1  # roughly what a step costs, in passes over W
    subgradient: Array | None = None

    def __init__(self, strength: float | Array) -> None:
        self.strength = strength
        self.strongest = float(np.asarray(strength).max())

    def prox_interval(self, rate: float, n_steps: int) -> float:
        """How many of `n_steps` gradient steps at this `rate` may pass between its steps."""
        shrinkage = rate * self.strongest
        return _MAX_SHRINKAGE_PER_STEP / shrinkage if shrinkage else math.inf

    def step(self, coef: Array, length: float, memory: float) -> None:
        if self.strongest:
            coef *= np.asarray(1 / (1 + length * self.strength), coef.dtype)


class Norm(Penalty):
    """alpha ‖W‖, for a norm whose proximal step `shrink(U, t)` zeroes parts of W.

    One block's step is too short to undo that block's noise, so nothing would stay at zero. So a
    step first puts back `memory` times its own length of the `subgradient` that earlier steps took
    off, and then shrinks by that much more. The optimum is still the fixed point, but a weight now
    leaves zero only if its gradient beats `alpha` on average over `memory` blocks.
    """

    def __init__(
        self,
        strength: float | Array,
        shrink: Callable[[Array, Array], Array],
        passes: int,
        subgradient: Array,
    ) -> None:
        super().__init__(np.broadcast_to(strength, subgradient.shape[1]))
        self.shrink, self.passes = shrink, passes
        self.subgradient: Array = subgradient

    def prox_interval(self, rate: float, n_steps: int) -> float:
        return math.pow(n_steps, 0.4)  # under the root, so that the last block's length vanishes

    def step(self, coef: Array, length: float, memory: float) -> None:
        lengths = np.asarray(length * self.strength)
        point = self.subgradient * (memory * lengths)
        point += coef
        if np.isfinite(point.sum()):  # an overflow is reported at the end of the epoch
            lengths *= 1 + memory
            shrunk = self.shrink(point, lengths)
            point -= shrunk
            point /= lengths
            coef[:], self.subgradient = shrunk, point


def make_penalty(
    name: str, strength: float | Array, coef: Array, groups: Array | None, subgradient: Array | None
) -> Penalty:
    """`groups` numbers each column's group, and `subgradient` is that of an earlier fit."""
    if name == "l2" or not np.any(strength):
        return Penalty(strength)
    if subgradient is None:
        subgradient = np.zeros_like(coef, np.float64)
    if name == "l1":
        return Norm(strength, shrink_entries, 6, subgradient)
    if name == "group":
        return Norm(strength, lambda U, t: shrink_groups(U, t, groups), 6, subgradient)
    return Norm(strength, shrink_rank, 100, subgradient)


def default_alpha(
    name: str, variance: float, n_rows: float, shape: tuple[int, int], loss_scale: float
) -> float:
    """A light penalty for columns of about this `variance`, in step with X and the costs.

    For the norms it is a fraction of the dual norm that the gradient of pure noise would have.
    """
    if name == "l2":
        return 0.1 * variance / (n_rows * loss_scale)
    n_classes, n_features = shape
    noise = {
        "l1": math.sqrt(2 * math.log(2 * n_classes * n_features)),
        "group": math.sqrt(n_classes) + math.sqrt(2 * math.log(2 * n_features)),
        "nuclear": math.sqrt(n_classes) + math.sqrt(n_features),
    }
    return 0.05 * noise[name] * math.sqrt(variance / (n_rows * n_classes))


def shrink_entries(U: Array, t: Array) -> Array:
    """The proximal step of Σ |W[k, j]|."""
    return np.asarray(U - np.clip(U, -t, t))


def shrink_groups(U: Array, t: Array, groups: Array | None) -> Array:
    """The proximal step of Σ_g ‖W[:, g]‖. Without `groups`, each column is a group."""
    squares = np.einsum("kj,kj->j", U, U)
    if groups is None:
        return np.asarray(U * (1 - t / np.maximum(np.sqrt(squares), t)))
    return U * _group_factors(squares, t, lambda terms: np.bincount(groups, terms)[groups])


def shrink_rank(U: Array, t: Array) -> Array:
    """The proximal step of the sum of the singular values of W.

    That sum is the least Σ_r ‖(QᵀW)[r]‖ over rotations Q, and for a fixed Q this is a group step
    on the rows. Q comes from the point that a plain proximal gradient step would shrink, so each
    round does at least as well as such a step. With equal lengths the first round is exact.
    """
    point = U
    for _ in range(1 if np.ptp(t) == 0 else 4):
        wide = point.shape[0] <= point.shape[1]
        Q = np.linalg.eigh(point @ point.T)[1] if wide else np.linalg.svd(point, False)[0]
        rotated = Q.T @ U
        factors = _group_factors(rotated**2, t, lambda terms: terms.sum(axis=1, keepdims=True))
        W = Q @ (rotated * factors)
        point = W + (U - W) * (t.min() / t)
    return np.asarray(W)


def _group_factors(squares: Array, t: Array, group_sum: Callable[[Array], Array]) -> Array:
    """What a group step multiplies each entry by: m / (m + t), with m its group's new norm.

    m solves Σ squares / (m + t)² = 1, or is 0. Newton's method on the inverse root of that sum
    rises to it monotonically, and is exact at once if t is equal within the group.
    """
    norm = np.zeros(1)
    for _ in range(50):
        inverse = 1 / (norm + t)
        terms = squares * inverse * inverse
        total = np.maximum(group_sum(terms), 1)
        excess = np.sqrt(total) - 1
        if excess.max() < 1e-9:
            break
        norm = norm + excess * total / np.where(excess > 0, group_sum(terms * inverse), 1)
    return np.asarray(norm / (norm + t))
