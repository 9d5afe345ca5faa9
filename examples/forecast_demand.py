"""
A regression in time order, with intervals
==========================================

We predict the hourly demand for rental bicycles, with an interval that holds the truth for 90% of
the hours. The rows come in time order, so the model is judged on the latest ones. The data are
generated, so the example needs no download.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import fastuml
from fastuml import plot

rng = np.random.default_rng(0)
hours = pd.date_range("2025-01-01", periods=12_000, freq="h")
weather = rng.choice(["clear", "cloudy", "rain"], len(hours), p=[0.5, 0.3, 0.2])
temperature = rng.normal(14, 6, len(hours)).round(1)
rush = np.exp(-((hours.hour - 8) ** 2) / 4) + np.exp(-((hours.hour - 18) ** 2) / 6)
mean = (30 + 200 * rush) * np.where(weather == "rain", 0.5, 1) * np.exp(temperature / 50)
demand = np.asarray(mean * rng.gamma(25, 1 / 25, len(hours))).round()
table = pd.DataFrame({"hour": hours, "weather": weather, "temperature": temperature})

# %%
# ``time`` names the column that orders the rows. Each fold trains on earlier rows and validates on
# later ones, and the holdout is the last fifth.
past = slice(10_000)
report = fastuml.learn(table[past], demand[past], time="hour", coverage=0.9)
print(report)

# %%
# The intervals are wide in the rush hours, when demand varies most, and narrow at night.
days = slice(10_000, 10_072)
low, high = report.model.predict_interval(table[days]).T
_, ax = plt.subplots(figsize=(9, 3), layout="constrained")
ax.fill_between(hours[days], low, high, alpha=0.3, label="90% interval")
ax.plot(hours[days], report.model.predict(table[days]), label="prediction")
ax.plot(hours[days], demand[days], ".", color="black", label="demand")
ax.set_ylabel("rentals")
ax.legend()

# %%
# The guarantee holds while new hours are like the holdout's. After 1,000 more hours a new railway
# station opens, and demand rises by a third. The monitor sees the intervals miss too often.
demand[11_000:] *= 1.33
monitor = report.monitor()
for start in range(10_000, 12_000, 100):
    monitor.update(table[start : start + 100], demand[start : start + 100])
for alarm in monitor.alarms:
    print(alarm)
plot.monitor(monitor)
plt.show()
