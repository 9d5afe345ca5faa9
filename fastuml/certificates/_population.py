"""What held-out rows are a sample of: their independent units, and the words for that."""

from dataclasses import dataclass, replace
from typing import Self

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

    def dated(self, spans: str) -> Self:
        return self.given(f"with {spans}") if spans else self


@dataclass(frozen=True)
class Pool:
    """Rows of which some are held out, numbered from 0.

    Attributes
    ----------
    ends : the result of `find_originals`
    targets, classes, groups, weights : of each row, or None
    """

    ends: Array | None
    targets: Array | None
    classes: Array | None
    groups: Array | None
    weights: Array | None
    noun: str = "row"
    max_weight: float | None = None

    @property
    def originals(self) -> Array | None:
        """The row that each row copies, or itself; None if there are no copies."""
        return None if self.ends is None else self.ends[0]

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
        if self.ends is None:
            return Population([plain], plain, notes=tuple(notes))
        is_fresh = np.ones(self.ends.shape[1], bool)  # whether no training row was made from it
        if is_drawn is None:  # otherwise, the draw saw to that
            is_fresh[np.delete(self.ends, held, axis=1)] = False
        if not (n_copies := np.count_nonzero((self.ends[0, held] != held) | ~is_fresh[held])):
            return Population([plain], plain, notes=tuple(notes))
        notes.append(
            f"{n_copies:,} of {len(held):,} held-out {self.noun}s repeat others, so this is the "
            f"higher of the bounds with them and with each distinct {self.noun} counted once."
        )
        return Population(
            [*self._distinct(plain, held, is_fresh), plain], plain, notes=tuple(notes)
        )

    def _distinct(self, plain: Sample, held: Array, is_fresh: Array) -> list[Sample]:
        assert self.ends is not None
        originals, partners = self.ends[:, held]
        if self.groups is not None:
            return [plain.where((originals == held) & is_fresh[held])]
        is_held = np.zeros(len(is_fresh), bool)
        is_held[plain.pick(held)] = True
        counts = (is_held & is_fresh)[originals] & (originals == partners)
        distinct = replace(plain, unit=f"distinct {self.noun}", mask=counts, units=originals)
        if self.classes is None:
            return [distinct]
        # Oversampling changes the mix of classes, and a claim about these rows is read as for that.
        if plain.mask is None:
            copies = _copies_per_row(self.classes[held], originals, counts)
        else:
            copies = _copies_per_row(self.classes, self.ends[0], self.ends[0] == self.ends[1])
        copies = copies[self.classes[held]]
        if not counts.any() or copies.max() < _OVERSAMPLED * copies[counts].min():
            return [distinct]
        weights = copies * (1 if plain.weights is None else plain.weights)
        qualifier = ", ".join(filter(None, [plain.qualifier, "in the classes' mix with copies"]))
        limit = plain.max_weight * copies.max()
        return [distinct, replace(distinct, weights=weights, max_weight=limit, qualifier=qualifier)]


def _copies_per_row(classes: Array, originals: Array, counts: Array) -> Array:
    """For each class, its rows over those of its distinct rows that count."""
    n_classes = int(classes.max()) + 1
    distinct = np.unique((originals * n_classes + classes)[counts]) % n_classes
    return np.asarray(np.bincount(classes) / np.bincount(distinct, None, n_classes).clip(min=1))
