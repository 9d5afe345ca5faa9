"""A certified bound, and the words that must go with it."""

import math
import textwrap
from dataclasses import dataclass, field, fields, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any, Self

from fastuml._core.storage import Versioned

PROFIT = "expected profit"
MISS_RATE = "miss rate"
_WIDTH = 88


@dataclass(frozen=True)
class Claim(Versioned):
    """A statement of a certificate beside its bound: a requirement, or a coverage.

    Parameters
    ----------
    name : {"recall", "precision", "accuracy", "share", "coverage"}
        The proportion that the claim is about.
    label : label or None
        The class, or the decision, that the proportion refers to.
    target : float
        The least proportion that was required, or the greatest for a share.
    measured : float or None
        The proportion on the holdout, or None if no row counted towards it.
    n : int
        The number of independent units that counted towards it.
    met : bool
        Whether the holdout passed the test of this claim.
    n_needed : int or None
        If it did not, the `n` that would pass at the measured proportion. Where that is on the
        wrong side of the target, it is the `n` that would pass with no failure at all.
    population : str, default=""
        The rows that the claim is true for, in words, unless those are simply new rows.
    unit : str, default="row"
        What `n` counts.

    See Also
    --------
    Certificate : The bound that a claim goes with.

    Examples
    --------
    >>> print(Claim("recall", "bad", 0.8, 0.91, 200, True, None))
    The recall of 'bad' is at least 0.8 (measured: 0.91 on 200 cases).
    """

    name: str
    label: Any
    target: float
    measured: float | None
    n: int
    met: bool
    n_needed: int | None
    population: str = field(default="", repr=False)
    unit: str = field(default="row", repr=False)

    @property
    def subject(self) -> str:
        """The proportion, in words."""
        return name_proportion(self.name, self.label)

    def __str__(self) -> str:
        is_cap = self.name == "share"
        subject = f"{self.subject} {self.population}".strip()
        claim = f"{subject} is at {'most' if is_cap else 'least'} {self.target:g}"
        found = "no row counted towards it"
        if self.measured is not None:
            cases = count(self.n, "case" if self.unit == "row" else self.unit)
            found = f"measured: {self.measured:.4g} on {cases}"
        if self.met:
            return f"The {claim} ({found})."
        margin = 0 if self.measured is None else self.measured - self.target
        is_promising = margin < 0 if is_cap else margin > 0
        condition = "at this rate" if is_promising else "even if none of them failed"
        return (
            f"It could not be shown that the {claim} ({found}). Showing it takes "
            f"{self.n_needed:,} such held-out {self.unit}s, {condition}."
        )


@dataclass(frozen=True)
class Certificate(Versioned):
    """A bound on a model's true risk, which holds with probability at least 1 − `delta`.

    Print it for the whole claim, with its assumptions. `upper` and the `claims` hold together.
    The figures are losses, so under a payoff they are profits with the sign reversed.

    Parameters
    ----------
    risk : float
        The mean loss on the holdout.
    upper : float
        The bound on the true risk. It is never below `risk`, nor above `loss_range`.
    n : int
        The number of independent units that the bound counted.
    delta : float
        The chance that the certificate is false.
    method : str
        The bound that was used, such as "binomial" or "gaffke".
    measure : str, default="expected cost"
        What is bounded, such as "error rate", "expected profit" or an interval's "miss rate".
    loss_range : float, default=1.0
        The largest loss that was declared possible.
    n_models : int, default=1
        The number of models for which such certificates hold together.
    unit : {"row", "group", "distinct text", "distinct row"}, default="row"
        What `n` counts.
    class_prior : dict, optional
        The mix of classes for which the claim is made, if not the holdout's.
    predictor : str, optional
        For a PAC-Bayes bound, the way of combining an ensemble for which the claim is made.
    lower : float, default=0.0
        A lower bound on the true risk. It is a separate statement, which is also false with
        probability at most `delta`.
    population : str, default=""
        The rows that the claim is true for, in words.
    claims : tuple of Claim, default=()
        The requirements, and the coverage, that were tested.
    constant : float, optional
        The mean loss, on the same rows, of the best constant decision that meets the requirements.
    constant_decision : label, optional
        That decision.
    is_checked : bool, default=True
        Whether the holdout was compared with the model's training rows.
    notes : tuple of str, default=()
        Further findings and assumptions, as sentences.

    See Also
    --------
    certify : Make a certificate for a fitted classifier.

    Examples
    --------
    >>> from fastuml import certify_losses
    >>> certificate = certify_losses([0] * 90 + [2] * 10, loss_range=2)
    >>> round(certificate.lower, 3), certificate.risk, round(certificate.upper, 3)
    (0.111, 0.2, 0.327)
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
    lower: float = field(default=0.0, repr=False)
    population: str = field(default="", repr=False)
    claims: tuple[Claim, ...] = field(default=(), repr=False)
    constant: float | None = field(default=None, repr=False)
    constant_decision: Any = field(default=None, repr=False)
    is_checked: bool = field(default=True, repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)

    @property
    def met(self) -> bool:
        """Whether every one of the `claims` was shown."""
        return all(claim.met for claim in self.claims)

    @property
    def profit(self) -> float:
        """The least expected profit a case, which is minus `upper`."""
        return 0 - self.upper

    def with_note(self, sentence: str) -> Self:
        """Add a finding to the printed certificate.

        Parameters
        ----------
        sentence : str
            The finding.

        Returns
        -------
        Certificate
            A copy, with one more of the `notes`.
        """
        return replace(self, notes=(*self.notes, sentence))

    def to_dict(self) -> dict[str, Any]:
        """Convert the certificate to plain data, which `json.dumps` accepts.

        Returns
        -------
        dict
            Every field, `met`, and the printed certificate as "text". `class_prior` becomes a list
            of pairs, as JSON's keys can only be strings.
        """
        return {**to_plain(self), "met": self.met, "text": " ".join(self.paragraphs())}

    def paragraphs(self) -> list[str]:
        """Write the certificate out, without wrapping its lines.

        Returns
        -------
        list of str
            Any claim that failed, the bound, the other claims, and last the assumptions.
        """
        failed = [str(claim) for claim in self.claims if not claim.met]
        passed = [claim for claim in self.claims if claim.met]
        if failed and passed:  # each was tested at the whole level, which is sound only for all
            names = " and the ".join(claim.subject for claim in passed)
            failed.append(f"The {names} passed, but the claims are only certified together.")
        others = [] if failed else [str(claim) for claim in passed]
        if self.measure == MISS_RATE:
            others = []  # the headline is the claim
        return [*failed, self._headline(), *others, " ".join(self._assumptions())]

    def __str__(self) -> str:
        headline = self._headline()
        return "\n".join(p if p == headline else wrap(p) for p in self.paragraphs())

    def _headline(self) -> str:
        if self.measure == PROFIT:
            subject, limit = PROFIT, f"at least {rounded_down(self.profit)} a case"
        elif self.measure == MISS_RATE:
            if not self.met:
                return "There is no certificate, and so the intervals are infinite."
            subject, limit = "intervals' coverage", f"at least {self.claims[0].target:g}"
        else:
            subject, limit = self.measure, f"at most {rounded_up(self.upper)}"
        subject = f"{subject} {self.population}".strip()
        return f"With {confidence(self.delta)} confidence, the {subject} is {limit}."

    def _assumptions(self) -> list[str]:
        measured = {PROFIT: 0 - self.risk, MISS_RATE: 1 - self.risk}.get(self.measure, self.risk)
        units = count(self.n, f"held-out {self.unit}" if self.is_checked else self.unit)
        lines = [f"Measured: {measured:.4g} on {units} ({self.method} bound)."]
        if self.upper >= self.loss_range and self.measure != MISS_RATE:
            lines.append("This is vacuous: no model can do worse.")
        lines += self.notes
        if not self.is_checked:
            lines.append("fastuml could not check that the model was fitted on other rows.")
        lines.append(
            f"It assumes that {self.unit}s are independent, and that future ones are like the "
            "holdout's."
        )
        if self.class_prior is not None:
            lines.append("Only the mix of classes may differ.")
        if self.predictor is not None:
            lines.append(
                f"It is for {self.predictor}. The holdout may set the weights, but must have "
                "played no part in making the members or the prior."
            )
        elif self.n_models == 1:
            lines.append("The holdout must have played no part in making or choosing the model.")
        else:
            lines.append(
                f"It allows for choosing among {self.n_models:,} models made without the holdout."
            )
        if self.measure not in ("error rate", MISS_RATE):
            verb = "loses" if self.measure == PROFIT else "costs"
            lines.append(f"The bound assumes that no case {verb} more than {self.loss_range:g}.")
        if self.unit == "group":
            lines.append("Every group counts equally, whatever its size.")
        return [*lines, "It bounds an average, not each case."]


def name_proportion(name: str, label: Any) -> str:
    if name == "accuracy":
        return "accuracy on the answered rows"
    return name if label is None else f"{name} of {label!r}"


def to_plain(value: Any) -> Any:
    """Nested lists, dicts, strings and finite numbers."""
    if hasattr(value, "__dataclass_fields__"):
        return {each.name: to_plain(getattr(value, each.name)) for each in fields(value)}
    if isinstance(value, dict | list | tuple):
        return list(map(to_plain, value.items() if isinstance(value, dict) else value))
    value = value.item() if hasattr(value, "item") else value
    is_plain = isinstance(value, int | None) or (isinstance(value, float) and math.isfinite(value))
    return value if is_plain else str(value)


def wrap(paragraph: str) -> str:
    return textwrap.fill(paragraph, _WIDTH, break_on_hyphens=False)


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def rounded_up(value: float) -> str:
    """Four digits that are not below `value`."""
    return f"{float(Context(4, ROUND_CEILING).create_decimal(repr(float(value)))):g}"


def rounded_down(value: float) -> str:
    """Four digits that are not above `value`."""
    return f"{float(Context(4, ROUND_FLOOR).create_decimal(repr(float(value)))):g}"


def confidence(delta: float) -> str:
    """1 − δ as a percentage, rounded down so that it never reads 100%."""
    share = Context(8, ROUND_FLOOR).subtract(1, Decimal(repr(float(delta))))
    return f"{float(100 * share):.8g}%"
