"""What held-out rows are a sample of: their independent units, and the words for that."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastuml._data import check_real
from fastuml._data.types import Array
from fastuml.certificates._certificate import rounded_up
from fastuml.certificates._mean import Sample

_OVERSAMPLED = 1.25  # from this ratio between the classes' copies a row, the two mixes differ


@dataclass(frozen=True)
class Population:
    """The ways to count a holdout's rows, and the conditions under which they were drawn.

    Repeated rows may be copies, or may be what new rows are like, and the data cannot tell which.
    There is then a sample for each case, and a certificate takes the highest of their bounds.
    The last of `samples` counts every row. So does `drawn`, which no condition narrows.
    """

    samples: list[Sample]
    drawn: Sample
    conditions: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    is_checked: bool = True

    def describe(self, sample: Sample, qualifier: str = "") -> str:
        """The words that follow "the error rate" in a claim from `sample`."""
        words = f"on new {sample.unit}s"
        if sample.unit == "group":
            words = "averaged over a new group" + " of rows" * bool(self.conditions)
        if self.conditions:
            words += " " + " and ".join(self.conditions)
        qualifiers = ", ".join(filter(None, [sample.qualifier, qualifier]))
        return f"{words}, {qualifiers}," if qualifiers else words

    def given(self, condition: str, mask: Array | None = None) -> Self:
        """This population under one more condition, which only the rows of `mask` meet."""
        if mask is not None and not mask.all():
            self = replace(self, samples=[sample.where(mask) for sample in self.samples])
        return replace(self, conditions=(*self.conditions, condition))

    def dated(self, dates: dict[Any, Array]) -> Self:
        spans = describe_spans(dates)
        return self.given(f"with {spans}") if spans else self


def describe_spans(dates: dict[Any, Array]) -> str:
    spans = []
    for name, days in dates.items():
        if not np.isnan(days).all():
            ends = np.floor([np.nanmin(days), np.nanmax(days)]).astype(int).astype("M8[D]")
            spans.append(f"{name!r} from {ends[0]} to {ends[1]}")
    return " and ".join(spans)


@dataclass(frozen=True)
class Pool:
    """Rows of which some are held out, numbered from 0.

    Attributes
    ----------
    originals : the first row that each row copies, or itself; None if there are no copies
    classes, groups, weights : of each row, or None
    """

    originals: Array | None
    classes: Array | None
    groups: Array | None
    weights: Array | None
    noun: str = "row"
    max_weight: float | None = None

    def population(self, held: Array, is_drawn: Array | None = None) -> Population:
        """That of the rows at `held`, of which those that `is_drawn` are a plain random sample."""
        plain, notes = Sample(mask=is_drawn), []
        if self.groups is not None:
            plain = replace(plain, unit="group", units=self.groups[held])
        if self.weights is not None:
            largest = float(self.weights.max())
            if self.max_weight is not None:
                largest = check_real(self.max_weight, "max_weight", at_least=largest)
            qualifier = "weighted by sample_weight"
            plain = replace(
                plain, weights=self.weights[held], max_weight=largest, qualifier=qualifier
            )
            notes.append(f"The bound assumes that no row weighs more than {rounded_up(largest)}.")
        elif self.max_weight is not None:
            raise ValueError("max_weight is a limit on sample_weight, which was not given.")
        if self.originals is None or not (
            n_copies := np.count_nonzero(self.originals[held] != held)
        ):
            return Population([plain], plain, notes=tuple(notes))
        notes.append(
            f"{n_copies:,} of {len(held):,} held-out {self.noun}s repeat others, so this is the "
            f"higher of the bounds with them and with each distinct {self.noun} counted once."
        )
        return Population([*self._distinct(plain, held), plain], plain, notes=tuple(notes))

    def _distinct(self, plain: Sample, held: Array) -> list[Sample]:
        assert self.originals is not None
        originals = self.originals[held]
        if self.groups is not None:
            return [plain.where(originals == held)]
        is_held = np.zeros(len(self.originals), bool)
        is_held[held if plain.mask is None else held[plain.mask]] = True
        distinct = replace(
            plain, unit=f"distinct {self.noun}", mask=is_held[originals], units=originals
        )
        if self.classes is None:
            return [distinct]
        # Oversampling changes the mix of classes, and a claim about these rows is read as for that.
        copies = _copies_per_row(self.classes, self.originals, held)
        if copies.max() < _OVERSAMPLED * copies[copies > 0].min():
            return [distinct]
        weights = copies[self.classes[held]] * (1 if plain.weights is None else plain.weights)
        qualifier = ", ".join(filter(None, [plain.qualifier, "in the classes' mix with copies"]))
        limit = plain.max_weight * copies.max()
        return [distinct, replace(distinct, weights=weights, max_weight=limit, qualifier=qualifier)]


def _copies_per_row(classes: Array, originals: Array, held: Array) -> Array:
    """For each class, its rows over its distinct rows; zero if none of it is held out."""
    n_classes = int(classes.max()) + 1
    n_distinct = np.bincount(
        np.unique(originals * n_classes + classes) % n_classes, None, n_classes
    )
    is_held = np.bincount(classes[held], minlength=n_classes) > 0
    return np.asarray(is_held * np.bincount(classes) / n_distinct.clip(min=1))
