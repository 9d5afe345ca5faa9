r"""
One step on the generalized hinge
=================================

A picture shows a cat, a dog or no animal. Confusing a cat with a dog costs 0.2, and any other
mistake costs 1. We follow one step of stochastic gradient descent on a picture of a dog.
"""

import matplotlib.pyplot as plt
import numpy as np

from fastuml import MulticlassSGD, cost_matrix, generalized_hinge

animals = ["cat", "dog", "no animal"]
cost = cost_matrix(animals, pairs={("cat", "dog"): 0.2, ("dog", "cat"): 0.2})
print(cost)

# %%
# A linear model scores the class :math:`y` by :math:`\langle w, \Psi(x, y) \rangle`. The joint
# feature map :math:`\Psi(x, y)` puts the features :math:`x` into the block of :math:`y`, and zeros
# elsewhere, so each class has a block of the weights :math:`w` to itself.
x = np.array([1.0, 2.0])
w = np.array([0.4, 0.2, 0.1, 0.2, 0.1, 0.1])
psi = dict(zip(animals, np.kron(np.eye(3), x), strict=True))
for animal in animals:
    print(f"Ψ(x, {animal}) =".ljust(17), psi[animal], f" score {w @ psi[animal]:.1f}")

# %%
# The generalized hinge asks the true class :math:`y` to lead each rival :math:`k` by the cost of
# that mistake:
#
# .. math::
#     \ell = \max_k \; \mathrm{cost}(y, k) + \langle w, \Psi(x, k) - \Psi(x, y) \rangle .
#
# The model would say "cat", but "no animal" sets the loss. That mistake is five times dearer, and
# the dog leads it by only 0.2.
scores = np.array([w @ psi[animal] for animal in animals])
print("Loss:", generalized_hinge([scores], ["dog"], cost))

_, ax = plt.subplots(figsize=(6, 2.5), layout="constrained")
ax.barh(animals, scores, label="score")
ax.barh(animals, cost.values[1], left=scores, label="cost of saying this of a dog")
ax.axvline(scores[1], color="black", linestyle=":", label="the dog's score")
ax.invert_yaxis()
ax.set_xlim(0, 1.9)
ax.legend(loc="upper right")

# %%
# A step of size 0.1 adds :math:`0.1\,(\Psi(x, \text{dog}) - \Psi(x, \text{no animal}))` to the
# weights. The cat's weights stay as they are. :class:`~fastuml.multiclass.MulticlassSGD` takes
# exactly that step when it is given a constant learning rate.
print("By hand:      ", w + 0.1 * (psi["dog"] - psi["no animal"]))

model = MulticlassSGD("hinge", cost=cost, learning_rate=0.1, alpha=0, fit_intercept=False)
model.partial_fit([[0, 0]], ["dog"], classes=animals)
model.coef_ = w.reshape(3, 2)
print("MulticlassSGD:", model.partial_fit([x], ["dog"]).coef_.ravel())
plt.show()
