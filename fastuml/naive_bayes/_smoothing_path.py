"""Score the sparse rows of a fold under a dozen values of `alpha` in one pass.

Most words never occur in most classes, and all such weights of a class are equal. So a score is

    intercept[class] + slope[class]·Σx + Σ x[word]·gain[word, class]

where only the cells, the pairs (word, class) that occur, have a gain. No table of classes ×
features is built, and whole-numbered counts share their logarithms. That makes a search over
`alpha` about 2.5 times as quick as a model for each value on merged counts.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastuml._core.threads import chunks
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array, Matrix
from fastuml._kernels import bayes
from fastuml._kernels.rows import Rows
from fastuml._linear.storage import aligned_zeros
from fastuml.naive_bayes._blocks import CELLS_PER_CALL

_MAX_ALPHAS, _VECTOR = 12, 4  # what `bayes.score_cells` takes
_MAX_NUMBERS = 1 << 24  # in a table of scores or of gains


@dataclass(frozen=True)
class CellCounts:
    """A table (classes, features) in CSC form, and the weight of each class's rows."""

    starts: Array
    classes: Array
    values: Array
    documents: Array

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.documents), len(self.starts) - 1

    @property
    def class_totals(self) -> Array:
        return np.bincount(self.classes, self.values, len(self.documents))

    def __array__(self, dtype: None = None, copy: None = None) -> Array:
        table = sparse.csc_array((self.values, self.classes, self.starts), self.shape)
        return np.asarray(table.toarray(order="C"))


class Terms(NamedTuple):
    """Each cell reads one of the `lines` of `gains`. The rest have a column for each alpha."""

    lines: Array
    gains: Array
    slopes: Array
    intercepts: Array


def count_cells(fold: Dataset, threshold: float | None, documents: Array) -> CellCounts:
    """The counts of a view of CSR rows. Its cells are those of all the rows, so some are zero."""
    X, codes = fold.X, fold.y
    # Views share this memo even if their labels were replaced. Holding them keeps their id unique.
    _, (starts, classes, by_class) = fold._features.remember(
        ("cells", id(codes)), lambda: (codes, _find_cells(fold))
    )

    def count(part: Dataset) -> Array:
        counts, order = np.zeros(len(classes)), part.rows[_by_class(codes[part.rows])]
        rows = Rows(X, False), order, codes, fold.weights, _as_stored(threshold, X)
        bayes.count_cells(*rows, *by_class, np.empty(X.shape[1], np.int32), counts)
        return counts

    pieces = [p.memo.remember(("cells", threshold), partial(count, p)) for p in fold.pieces]
    counts = reduce(np.add, pieces) if pieces else count(fold)
    if len(fold.classes) < len(fold.labels):
        is_present = np.bincount(codes[fold.rows], minlength=len(fold.labels)) > 0
        kept = is_present[classes]
        starts = np.append(0, kept.cumsum()).astype(np.int32)[starts]
        classes, counts = (is_present.cumsum(dtype=np.int32) - 1)[classes[kept]], counts[kept]
    return CellCounts(starts, classes, counts, documents)


def _find_cells(data: Dataset) -> tuple[Array, Array, tuple[Array, Array, Array]]:
    """The cells word by word, and the same class by class with their places in the first order."""
    X, shape = data.X, (len(data.labels), data.n_features)
    words = np.empty(min(X.nnz, shape[0] * shape[1]) + 1, np.int32)
    sizes, last_class = np.zeros(shape[0] + 1, np.intp), np.full(shape[1], -1, np.int32)
    bayes.list_cells(Rows(X, False), _by_class(data.y), data.y, last_class, words, sizes[1:])
    class_starts = sizes.cumsum()
    numbers, words = np.arange(class_starts[-1], dtype=np.int32), words[: class_starts[-1]]
    by_word = sparse.csr_array((numbers, words, class_starts.astype(np.int32)), shape).tocsc()
    places = np.empty_like(numbers)
    places[by_word.data] = numbers
    starts, classes = (a.astype(np.int32, copy=False) for a in (by_word.indptr, by_word.indices))
    return starts, classes, (words, class_starts, places)


def score_path(
    counts: CellCounts,
    find_terms: Callable[[slice], Terms],
    n_alphas: int,
    X: Matrix,
    threshold: float | None,
    only_highest: bool,
) -> Iterator[Array]:
    """For each alpha, the best class of each row, or else the scores (rows, classes)."""
    n_rows, n_classes = X.shape[0], counts.shape[0]
    per_alpha = max(len(counts.values), 1 if only_highest else n_rows * n_classes)
    for group in chunks(n_alphas, max(per_alpha, _MAX_NUMBERS // _MAX_ALPHAS), _MAX_NUMBERS):
        terms, shape = find_terms(group), (group.stop - group.start, n_rows)
        out = np.empty(shape, np.intp) if only_highest else np.empty((*shape, n_classes))
        rows, totals = Rows(X, False), _aligned(*terms.slopes.shape)
        model = _as_stored(threshold, X), counts.starts, counts.classes, *terms, totals
        for block in chunks(n_rows, X.nnz / n_rows + n_classes, CELLS_PER_CALL):
            outputs = (None, out[:, block]) if only_highest else (out[:, block], None)
            bayes.score_cells(rows, block.start, *model, *outputs)
        yield from out


def pad(values: list[Any]) -> Array:
    """One for each alpha, along the last axis, with the last repeated to fill a vector."""
    return np.transpose([*values, *values[-1:] * (-len(values) % _VECTOR)]).copy()


def share_lines(firsts: Array, seconds: Array | float) -> tuple[Array, Array]:
    """Each cell's line, and a cell of each line. The cells of a line have the same two values."""
    lines, examples = np.empty(len(firsts), np.int32), np.empty(len(firsts), np.intp)
    known = np.full((256, 256), -1, np.int32)
    size = bayes.share_lines(firsts, np.broadcast_to(seconds, len(firsts)), known, lines, examples)
    return lines, examples[:size]


def log_ratios(tops: Array, bottoms: Array | float, alphas: Array) -> Array:
    """log((top + alpha) / (bottom + alpha)), with a column for each alpha."""
    ratios = _aligned(len(tops), len(alphas))
    bayes.log_ratios(tops, np.broadcast_to(bottoms, len(tops)), alphas, ratios)
    return ratios


def _by_class(codes: Array) -> Array:
    return codes.astype(np.min_scalar_type(codes.max(initial=0))).argsort(kind="stable")


def _aligned(height: int, width: int) -> Array:
    return aligned_zeros(height * width).reshape(height, width)


def _as_stored(threshold: float | None, X: Matrix) -> float | None:
    """A fit compares float32 values with the threshold in float32."""
    return None if threshold is None else float(X.dtype.type(threshold))
