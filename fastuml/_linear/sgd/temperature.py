"""Temperature scaling, so that a default logistic model's probabilities hold on new rows.

With many weights for its rows, a lightly penalised model is too sure of itself if the labels are
noisy, and too unsure if they are separable, as in text. Only rows that it has not seen can tell
which. See Guo, Pleiss, Sun and Weinberger (2017), "On calibration of modern neural networks".
"""

import math

import numpy as np

from fastuml._core.decisions import softmax
from fastuml._data.types import Array

_MAX_FACTOR = 8.0
_MIN_Z_SCORE = 2.0
_NEWTON_STEPS = 8


def fit_score_factor(scores: Array, codes: Array, weights: Array | None) -> float:
    """The factor on held-out `scores` that minimises their log loss, shrunk towards 1.

    It is exactly 1 unless it lies two standard errors away, as a few rows of a rare class could
    otherwise move it far.
    """
    shares = np.full(len(codes), 1 / len(codes)) if weights is None else weights / weights.sum()
    leads = scores - scores[np.arange(len(codes)), codes][:, None]
    log_factor, z_score = 0.0, 0.0
    for step in range(_NEWTON_STEPS):
        scaled = leads * math.exp(log_factor)
        terms = softmax(scaled.copy()) * scaled
        slopes = terms.sum(axis=1)
        curvatures = np.einsum("ik,ik->i", terms, scaled) - slopes**2
        slope, curvature = float(shares @ slopes), float(shares @ curvatures) + 1e-12
        if not step:  # the score test, with the larger of the expected and the observed variance
            variance = max(shares**2 @ curvatures, shares**2 @ slopes**2) + 1e-24
            if (z_score := abs(slope) / math.sqrt(variance)) <= _MIN_Z_SCORE:
                return 1.0
        log_factor -= (change := min(max(slope / curvature, -0.5), 0.5))
        if abs(change) < 0.05 or abs(log_factor) > math.log(_MAX_FACTOR):
            break
    return math.exp(log_factor * (1 - (_MIN_Z_SCORE / z_score) ** 4))
