"""
Choosing a few predictors
=========================

We select features, and then measure honestly how well they predict. The data are baseball salaries
(Hitters) if the folder named by ``FASTUML_DATA`` holds them, and otherwise the diabetes set.
"""

import csv
import os
from collections import Counter
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

from fastuml import ForwardSelector, Ridge, TopKSelector, cross_validate, learn, plot


def load_table():
    file = Path(os.environ.get("FASTUML_DATA", ""), "hitters.csv")
    if not file.exists():
        diabetes = load_diabetes()
        return diabetes.data, diabetes.target, np.array(diabetes.feature_names)
    with file.open(newline="", encoding="utf-8") as lines:
        players = [row for row in csv.DictReader(lines) if row["Salary"] not in ("", "NA")]
    names = [name for name, cell in players[0].items() if name != "Salary" and cell.isdigit()]
    X = np.array([[row[name] for name in names] for row in players], float)
    return X, np.array([row["Salary"] for row in players], float), np.array(names)


X, y, names = load_table()
selector = ForwardSelector(rule="min").fit(X, y)
print(f"Forward selection keeps {', '.join(names[selector.get_support()])}.")

plot.selection_path(selector)

# %%
# The selector kept whatever its folds happened to favour, so its own figure flatters it.
procedure = make_pipeline(ForwardSelector(rule="min"), Ridge(alpha=0))
honest = cross_validate(procedure, X, y, cv=10)
print(f"Squared error by the selector's own folds: {selector.risks_.min():,.0f}")
print(f"With selection repeated inside each fold:  {honest.validation_risk:,.0f}")

votes = Counter()
for rows, _ in KFold(10, shuffle=True, random_state=0).split(X):
    votes.update(names[ForwardSelector(rule="min").fit(X[rows], y[rows]).get_support()].tolist())
print("Times chosen in ten folds:", ", ".join(f"{name} {n}" for name, n in votes.most_common()))

# %%
# The same mistake is at its worst when the labels are coin flips, and there are many columns to
# pick from.
rng = np.random.default_rng(0)
noise, coins = rng.normal(size=(300, 5000)), rng.integers(2, size=300)
picked = TopKSelector(n_features=100).fit_transform(noise, coins)
leaky = learn(picked, coins)
sound = learn(noise, coins, preprocess=TopKSelector(n_features=100))
print("\nOn coin flips, where every model errs half of the time, the certified error is at most")
print(f"  {leaky.certificate.upper:.2f} if columns are chosen before learn, which is false;")
print(f"  {sound.certificate.upper:.2f} if they are chosen by its preprocess.")
plt.show()
