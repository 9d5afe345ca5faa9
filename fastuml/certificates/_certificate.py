"""A certified bound, and the words that must go with it."""

import textwrap
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any

from fastuml._core.storage import Versioned


@dataclass(frozen=True)
class Certificate(Versioned):
    """With probability at least 1 − `delta` over the holdout, the true risk is at most `upper`.

    Print it for the whole claim, with its assumptions.

    Attributes
    ----------
    risk : float
        The estimate from the holdout.
    upper : float
        The bound. It is never below `risk`, nor above `loss_range`.
    n : int
        The number of independent units: rows or, with `groups`, groups.
    delta : float
    method : str
        "binomial", "betting" or "gaffke"; joined by "+" if classes needed different ones.
    measure : str
        What is bounded: "error rate", "expected cost" or "expected loss".
    loss_range : float
        The largest loss that was declared possible.
    n_models : int
        The number of models for which such certificates hold together.
    unit : {"row", "group", "distinct text", "distinct row"}
    class_prior : dict or None
        The mix of classes for which the claim is made, if not the holdout's.
    predictor : str or None
        For a PAC-Bayes bound, the way of combining an ensemble for which the claim is made.
    """

    risk: float
    upper: float
    n: int
    delta: float
    method: str
    measure: str = field(default="expected cost", repr=False)
    loss_range: float = field(default=1.0, repr=False)
    n_models: int = field(default=1, repr=False)
    unit: str = field(default="row", repr=False)
    class_prior: dict[Any, float] | None = field(default=None, repr=False)
    predictor: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        claim = (
            f"With {confidence(self.delta)} confidence, the {self.measure} is at most "
            f"{rounded_up(self.upper)}."
        )
        units = self.unit if self.n == 1 else f"{self.unit}s"
        notes = [f"Measured: {self.risk:.4g} on {self.n:,} held-out {units} ({self.method} bound)."]
        if self.upper >= self.loss_range > 0:
            notes.append("This is vacuous: no model can do worse.")
        if self.class_prior is not None:
            notes.append(
                f"Both figures are for the given class_prior, and only the mix of classes may "
                f"differ from the holdout's. Within each class, it assumes that {self.unit}s"
            )
        else:
            notes.append(f"It assumes that {self.unit}s")
        notes[-1] += " are independent, and that future ones are like the holdout's."
        if self.predictor is not None:
            notes.append(
                f"It is for {self.predictor}. The holdout may set the weights, but must have "
                "played no part in making the members or the prior."
            )
        elif self.n_models == 1:
            notes.append("The holdout must have played no part in making or choosing the model.")
        else:
            notes.append(
                f"It allows for choosing among {self.n_models:,} models made without the holdout."
            )
        if self.measure != "error rate":
            notes.append(f"No case may cost more than {self.loss_range:g}.")
        if self.unit == "group":
            notes.append("Every group counts equally, whatever its size.")
        elif self.unit != "row":
            notes.append("Each counts once; it also holds per row, if the same repeats go on.")
        notes.append("It bounds an average, not each case.")
        return "\n".join([claim, *textwrap.wrap(" ".join(notes), 88)])


def rounded_up(value: float) -> str:
    """Four digits that are not below `value`."""
    return f"{float(Context(4, ROUND_CEILING).create_decimal(repr(float(value)))):g}"


def confidence(delta: float) -> str:
    """1 − δ as a percentage, rounded down so that it never reads 100%."""
    share = Context(8, ROUND_FLOOR).subtract(1, Decimal(repr(float(delta))))
    return f"{float(100 * share):.8g}%"
