"""How far a search goes, from a selector's parameters."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from fastuml._data import check_choice, check_integer, check_real
from fastuml._data.parameters import is_auto
from fastuml.ridge import require_spare_rows
from fastuml.selection._features import Features
from fastuml.selection._size import RULES


@dataclass(frozen=True)
class Plan:
    """`rule` chooses among the sizes up to `max_size`, or is None if the size is given.

    Sizes count the features that can move, and so leave out the kept ones.
    """

    features: Features
    shrinks: bool
    n_moves: int
    rule: str | None
    max_size: int
    is_capped_by_n_samples: bool = False

    @classmethod
    def of(cls, selector: Any, features: Features, n_rows: int) -> "Plan":
        rule = check_choice(selector.rule, "rule", RULES)
        shrinks, total = selector._shrinks, len(features)
        if not is_auto(wanted := selector.n_features):
            if rule == "min" or selector.max_features is not None:
                raise ValueError(
                    f"rule and max_features apply to n_features='auto', not {wanted!r}."
                )
            size = _count_moving(wanted, "n_features", features)
            plan = cls(features, shrinks, total - size if shrinks else size, None, size)
        elif selector.max_features is not None:
            limit = check_integer(selector.max_features, "max_features")
            size = _count_moving(min(limit, total + features.n_kept), "max_features", features)
            plan = cls(features, shrinks, total if shrinks else size, rule, size)
        elif selector._is_adaptive and not shrinks and total >= n_rows > 2:
            # Among so many, some column always helps by chance, until the rows are interpolated.
            size = math.ceil(n_rows / math.log(n_rows))
            plan = cls(features, shrinks, size, rule, size, is_capped_by_n_samples=True)
        else:
            plan = cls(features, shrinks, total, rule, total)
        if selector.criterion in ("aic", "bic"):
            widest = np.sort(features.widths(np.arange(total)))[::-1]
            n_columns = len(features.kept) + widest[: total if shrinks else plan.n_moves].sum()
            require_spare_rows(selector.criterion, n_rows, n_rows, int(n_columns) + 1)
        return plan


def _count_moving(size: Any, name: str, features: Features) -> int:
    """How many features besides the kept ones make a subset of this size, or this share of all."""
    total = len(features) + features.n_kept
    if isinstance(size, float | np.floating):
        size = max(1, int(total * check_real(size, name, above=0, at_most=1) + 1e-9))
    elif not isinstance(size, Integral):
        raise ValueError(f"{name} must be 'auto', a count or a share, not {size!r}.")
    if (count := check_integer(size, name)) > total:
        raise ValueError(f"{name}={count}, but X has {total} feature(s); a group counts as one.")
    if count < features.n_kept:
        raise ValueError(f"{name}={count}, but keep alone has {features.n_kept} features.")
    return count - features.n_kept
