"""
Quick start
===========

One call leads from handwritten digits, and the cost of each mistake, to a certified model.
"""

# sphinx_gallery_thumbnail_path = "images/ratios.png"

from time import perf_counter

from sklearn.datasets import load_digits

from fastuml import cost_matrix, expected_cost, learn

X, y = load_digits(return_X_y=True)

# Missing an 8 or a 9 costs ten times as much as any other mistake, and asking a person costs 0.3.
cost = cost_matrix(y, miss={8: 10, 9: 10}, actions={"ask": 0.3})

start = perf_counter()
report = learn(X, y, cost=cost)
print(f"Learned from {len(y):,} digits in {perf_counter() - start:.2f} s.")
print(f"Chose {report.leaderboard[0].name}.")

held_out = report.test_indices  # the same for both, as the split does not depend on the costs
blind = learn(X, y).model.predict(X[held_out])
print(f"Test cost: {report.test_risk:.3f}")
print(f"Test cost of a cost-blind model: {expected_cost(y[held_out], blind, cost):.3f}")
print(report.certificate)
