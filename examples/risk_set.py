"""
Bayes, minimax and admissible procedures
========================================

A shop must choose one of five ways to order stock, and does not know whether the season will be
warm or cold. The table gives the risk of each procedure in each of those two states.
"""

import matplotlib.pyplot as plt
import numpy as np

from fastuml import decision, plot

names = np.array(["A", "B", "C", "D", "E"])
risks = np.array([[0, 2, 8, 5, 7], [12, 6, 2, 5, 9]])
prior = [0.8, 0.2]

# %%
# A procedure is *admissible* if no other is as good in both states and better in one. D passes that
# test against every single rival, but a coin tossed between B and C beats it.
print("Admissible:", *names[decision.admissible(risks)])
print("Admissible against mixtures too:", *names[decision.admissible(risks, mixtures=True)])

# %%
# With a belief about the season, the *Bayes* procedure has the least mean risk. Without one, the
# *minimax* procedure has the least risk in its worse state.
best, risk = decision.bayes_procedure(risks, prior)
print(f"Bayes, if the chance of warmth is {prior[0]}: {names[best]}, with a risk of {risk:.1f}")
weights, worst, _ = decision.minimax(risks, randomized=True)
mixture = " and ".join(f"{w:.0%} {name}" for name, w in zip(names, weights, strict=True) if w)
print(f"Minimax: {mixture}, with a risk of {worst:.1f}")

# %%
# The *risk set* holds the risks of every mixture. Its lower left edge is admissible.
plot.risk_set(risks, prior=prior, names=names, states=["warm", "cold"])
plt.show()
