"""The group lasso by proximal gradient descent, and its duality gap."""

import numpy as np


def centre(X, y, weights):
    shares = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    return (X - shares @ X) * np.sqrt(shares)[:, None], (y - shares @ y) * np.sqrt(shares)


def members(groups, n_features):
    groups = np.arange(n_features) if groups is None else np.asarray(groups)
    return [np.flatnonzero(groups == label) for label in np.unique(groups)]


def fit(X, y, alpha, groups=None, weights=None, n_steps=3000):
    A, b = centre(X, y, weights)
    rate, coef = 1 / np.linalg.norm(A, 2) ** 2, np.zeros(X.shape[1])
    for _ in range(n_steps):
        coef += rate * A.T @ (b - A @ coef)
        for own in members(groups, len(coef)):
            norm = np.linalg.norm(coef[own])
            coef[own] *= max(0, 1 - rate * alpha * np.sqrt(len(own)) / norm) if norm else 0
    return coef


def duality_gap(X, y, coef, alpha, groups=None, weights=None):
    A, b = centre(X, y, weights)
    residual, parts = b - A @ coef, members(groups, len(coef))
    penalty = sum(np.sqrt(len(own)) * np.linalg.norm(coef[own]) for own in parts)
    largest = max(np.linalg.norm(residual @ A[:, own]) / np.sqrt(len(own)) for own in parts)
    dual = residual * min(1, alpha / largest)
    return residual @ residual / 2 + alpha * penalty - (dual @ b - dual @ dual / 2)
