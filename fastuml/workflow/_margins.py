"""How large a contribution chance alone could give to a cell. A smaller one is no reason."""

import numpy as np

from fastuml._data.table import UNSEEN, Cells
from fastuml._data.types import Array

LOG_ODDS_NOISE = 3.0  # 1 / sqrt(p (1 - p)), for a typical row's p of one in eight
_MIN_STANDARD_ERRORS = 3
_TERMS_PER_DATE = 9  # its trend, season and weekday
_LEVELS_PER_NUMBER = 3  # below the highest training value, a gap, or at least that value


def fit_margins(cells: Cells, noise: float) -> Array:
    """A margin for each level of each column. `noise` is the standard error from a single row.

    The effect of a category, a gap or either of two values is a mean over the rows that have it,
    less the mean over all rows. That of any other number comes from terms fitted on all rows.
    """
    n_rows, fields = len(cells), cells.schema.numbers

    def variances_of_means(counts: Array) -> Array:
        return np.asarray(1 / counts.clip(1) - 1 / n_rows)

    low, high = np.array([(f.low, f.high) for f in fields], cells.numbers.dtype).reshape(-1, 2).T
    counts = np.stack(
        [
            np.count_nonzero(cells.numbers <= low, axis=0),
            np.count_nonzero(np.isnan(cells.numbers), axis=0),
            np.count_nonzero(cells.numbers >= high, axis=0),
        ],
        axis=1,
    )
    n_terms = np.array([_TERMS_PER_DATE if f.kind == "date" else f.width for f in fields])
    numbers, has_more_values = variances_of_means(counts), counts.sum(axis=1) < n_rows
    numbers[has_more_values, ::2] = n_terms[has_more_values, None] / n_rows
    categories = (
        variances_of_means(np.bincount(codes - UNSEEN, minlength=len(field.categories) - UNSEEN))
        for field, codes in zip(cells.schema.categories, cells.codes.T, strict=True)
    )
    variances = np.concatenate([numbers.ravel(), *categories])
    return np.asarray(_MIN_STANDARD_ERRORS * noise * np.sqrt(variances), np.float32)


def look_up_margins(margins: Array, cells: Cells) -> Array:
    """The margin of each cell, as (rows, columns). A text has none."""
    numbers, categories = cells.schema.numbers, cells.schema.categories
    high = np.array([field.high for field in numbers], cells.numbers.dtype)
    levels = np.isnan(cells.numbers) + 2 * (cells.numbers >= high), cells.codes - UNSEEN
    sizes = [_LEVELS_PER_NUMBER] * len(numbers) + [len(f.categories) - UNSEEN for f in categories]
    starts, found = np.cumsum([0, *sizes])[:-1], np.zeros(cells.shape, margins.dtype)
    found[:, [f.position for f in (*numbers, *categories)]] = margins[np.hstack(levels) + starts]
    return found
