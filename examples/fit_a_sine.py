"""
Underfitting and overfitting a sine
===================================

We fit polynomials to 15 noisy points of a sine wave. A line is too simple, a polynomial of degree
11 is too rich, and the same polynomial does well once its coefficients are penalised.
"""

import matplotlib.pyplot as plt
import numpy as np

from fastuml import Ridge, RidgeCV

N_ROWS, NOISE, N_SAMPLES = 15, 0.25, 100
rng = np.random.default_rng(0)
grid = np.linspace(-1, 1, 501)
truth = np.sin(np.pi * grid)
inputs = rng.uniform(-1, 1, (N_SAMPLES, N_ROWS))
samples = [(x, np.sin(np.pi * x) + rng.normal(scale=NOISE, size=N_ROWS)) for x in inputs]


def powers(x, degree):
    return x[:, None] ** np.arange(1, degree + 1)


# %%
# Each thin line is the fit to one sample of 15 points. The lines of a simple model agree with each
# other and miss the truth. Those of a rich model follow the noise, and so disagree.
least_squares, ridge = Ridge(alpha=0), RidgeCV(np.geomspace(1e-3, 1, 10))
panels = {
    "Degree 1": (least_squares, 1),
    "Degree 11": (least_squares, 11),
    "Degree 11, with a ridge penalty": (ridge, 11),
}
_, axes = plt.subplots(1, 3, figsize=(9, 3), sharey=True, layout="constrained")
for ax, (title, (model, degree)) in zip(axes, panels.items(), strict=True):
    for x, y in samples[:15]:
        fitted = model.fit(powers(x, degree), y).predict(powers(grid, degree))
        ax.plot(grid, fitted, color="C0", linewidth=0.6)
    ax.plot(grid, truth, color="black")
    ax.set(title=title, ylim=(-2, 2))


# %%
# The test error has three parts. No model can predict the *noise*. The *approximation error* is
# that of the best polynomial of a degree, and falls as the degree grows. The *estimation error* is
# the price of choosing a polynomial from few points, and grows with the degree.
def excess_error(model, degree):
    """The test error, less the noise."""
    return np.mean((model.predict(powers(grid, degree)) - truth) ** 2)


def measure(model, degree):
    """The median training error and excess error, over all the samples."""
    found = []
    for x, y in samples:
        model.fit(powers(x, degree), y)
        training = np.mean((model.predict(powers(x, degree)) - y) ** 2)
        found.append((training, excess_error(model, degree)))
    return np.median(found, axis=0)


print("Degree  Training       Test  Approximation  Estimation")
for degree in (1, 2, 3, 5, 7, 9, 11):
    approximation = excess_error(least_squares.fit(powers(grid, degree), truth), degree)
    training, excess = measure(least_squares, degree)
    print(
        f"{degree:6}  {training:8.3f}  {NOISE**2 + excess:9.3f}  {approximation:13.3f}  "
        f"{excess - approximation:10.3f}"
    )
print(f"With ridge, degree 11 has a test error of {NOISE**2 + measure(ridge, 11)[1]:.3f}.")
plt.show()
