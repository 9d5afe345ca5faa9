"""The inversions of `fastuml.bounds`, straight from their definitions, in high precision."""

import itertools
import math

import mpmath as mp
import numpy as np


def kl(r, q):
    with mp.workdps(60):
        r, q = mp.mpf(r), mp.mpf(q)
        if q in (0, 1):
            return mp.mpf(0) if q == r else mp.inf
        return (r * mp.log(r / q) if r else 0) + (1 - r) * (
            mp.log1p(-r) - mp.log1p(-q) if r < 1 else 0
        )


def log_binomial_tail(counts, n, p):
    """ln P(Bin(n, p) is among `counts`)."""
    with mp.workdps(60):
        p = mp.mpf(p)
        return mp.log(mp.fsum(math.comb(n, i) * p**i * (1 - p) ** (n - i) for i in counts))


def log_growth(n, dim, k):
    labelings = sum(math.comb(n, i) * math.comb(k, 2) ** i for i in range(min(dim, n) + 1))
    return math.log(min(labelings, k**n))


def bets(losses, level, anytime=False):
    total, squares, stakes = 0.5, 0.25, []
    for t, loss in enumerate(losses, start=1):
        horizon, cap = (t * math.log(1 + t), 0.75) if anytime else (len(losses), 1)
        stakes.append(min(cap, math.sqrt(2 * level / (horizon * squares / t))))
        total += loss
        squares += (loss - total / (t + 1)) ** 2
    return np.array(stakes)


def betting(losses, level, anytime):
    """The bound after the last loss, by bisection on the largest log wealth."""
    stakes, low, high = bets(losses, level, anytime), 0.0, 1.0
    for _ in range(70):
        middle = (low + high) / 2
        wealth = np.cumsum(np.log1p(stakes * (middle - np.array(losses))))
        low, high = (low, middle) if wealth.max() >= level else (middle, high)
    return high


def dirichlet_tail(values, counts, u):
    """P(Σ value·W > u) for W ~ Dirichlet(counts): a divided difference of (t − u)₊ⁿ."""
    with mp.workdps(1500):
        knots = [
            mp.mpf(float(value)) + copy * mp.mpf(10) ** -30
            for value, count in zip(values, counts, strict=True)
            for copy in range(count)
        ]
        return mp.fsum(
            (t - u) ** (len(knots) - 1) / mp.fprod(t - other for other in knots if other != t)
            for t in knots
            if t > u
        )


def rademacher(losses):
    """The mean over every sign vector."""
    losses = np.array(losses)
    signs = np.array(list(itertools.product([-1, 1], repeat=len(losses))))
    return (signs @ losses).max(axis=1).mean() / len(losses)


def restarted_evidence(ratios):
    """After each row, the wealth of all gamblers who started earlier, plus the unspent stakes."""
    bets, wealth, evidence = 0.5 ** np.arange(1, 8), np.zeros(7), []
    for t, ratio in enumerate(ratios, 1):
        wealth = (wealth + 1 / (t * (t + 1))) * (1 + bets * (ratio - 1))
        evidence.append(wealth.mean() + 1 / (t + 1))
    return np.array(evidence)
