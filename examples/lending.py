"""
Lending, from a raw table to a monitored model
==============================================

A lender can approve a loan, decline it or pass it to a reviewer. The profit depends on the amount,
the reviewers can take one application in ten, and a regulator wants 85% of bad loans to be
declined. The applications are generated, so the example needs no download.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import fastuml
from fastuml import plot


def make_applications(n, seed):
    rng = np.random.default_rng(seed)
    income, amount = rng.lognormal(10.7, 0.4, n).round(-2), rng.uniform(1000, 20_000, n).round(-2)
    late_payments, job = rng.poisson(0.5, n), rng.choice(["salaried", "freelance", "student"], n)
    risk = -5.5 + 9 * amount / income + 1.4 * late_payments + 1.2 * (job == "student")
    table = {
        "income": np.where(rng.random(n) < 0.05, np.nan, income),
        "amount": amount,
        "late_payments": late_payments,
        "job": job,
        "region": rng.choice(["north", "south", "east", "west"], n),
    }
    return pd.DataFrame(table), np.where(risk + rng.logistic(size=n) > 0, "bad", "good")


X, y = make_applications(20_000, seed=0)
print(X.head())

# %%
# A good loan earns 12% of its amount, and a bad one loses 50%. A review costs 150, and stops
# four bad loans in five. To decide "good" is to approve the loan, and "bad" is to decline it.
fees = fastuml.payoff_matrix(
    {label: {"good": 0, "bad": 0, "review": -150} for label in ("good", "bad")}
)
rates = fastuml.payoff_matrix(
    {"good": {"good": 0.12, "review": 0.12}, "bad": {"good": -0.5, "review": -0.1}}
)
payoff = fees + rates.per("amount", up_to=20_000)
print(payoff)

# %%
# ``learn`` looks for the most profitable rule that provably meets both requirements.
require = {"recall": {"bad": 0.85}, "share": {"review": 0.1}}
report = fastuml.learn(X, y, cost=payoff, require=require)
print(report)

# %%
# The model takes one application as a dict, and can give its reasons.
applicant = {
    "income": 31_000,
    "amount": 18_000,
    "late_payments": 2,
    "job": "salaried",
    "region": "east",
}
reasons = report.model.explain(applicant)
print(reasons)
plot.explanation(reasons)

# %%
# After the release, a monitor watches each week's applications. In the sixth week, another system
# starts to send incomes in thousands. The monitor needs no labels to notice.
monitor = report.monitor()
for week in range(1, 9):
    batch, _ = make_applications(200, seed=week)
    if week >= 6:
        batch["income"] /= 1000
    monitor.update(batch)
for alarm in monitor.alarms:
    print(alarm)
plot.monitor(monitor)
plt.show()
