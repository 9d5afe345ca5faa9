"""Score sparse rows under a dozen values of `alpha` in one pass.

Most words never occur in most classes, and all such weights of a class are equal. So a score is

    intercept[class] + slope[class]·Σx + Σ x[word]·gain[word, class]

where only the cells, the pairs (word, class) that occur, have a gain. No table of classes ×
features is built, and whole-numbered counts share their logarithms.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastuml._core.parts import Answer, Part, Request, Sample, answer_from_scores, wants_highest
from fastuml._data import Labelling
from fastuml._data.folds import stable_order
from fastuml._data.types import Array, Matrix
from fastuml._kernels import bayes
from fastuml._kernels.rows import Rows
from fastuml._linear.storage import aligned_zeros
from fastuml.naive_bayes._base import NaiveBayes, Settings, log_prior
from fastuml.naive_bayes._bernoulli import BernoulliNB
from fastuml.naive_bayes._blocks import MOST_CELLS, blocks
from fastuml.naive_bayes._linear import may_be_zero
from fastuml.naive_bayes._multinomial import ComplementNB, MultinomialNB

_MOST_ALPHAS, _VECTOR = 12, 4  # what `bayes.score_cells` takes
_MOST_DENSE_FEATURES = 64
_MOST_NUMBERS = 1 << 24  # in a table of scores or of gains


@dataclass(frozen=True)
class Cells:
    """The cells of a sample, word by word, and the same listed class by class."""

    starts: Array
    classes: Array
    words_by_class: Array
    class_starts: Array
    places: Array  # of `words_by_class` in the first order


@dataclass(frozen=True)
class Counts:
    """What a fold's training rows hold."""

    starts: Array
    classes: Array  # of each cell, among the classes of these rows
    values: Array  # of each cell
    documents: Array  # each class's weight

    @property
    def n_features(self) -> int:
        return len(self.starts) - 1

    @property
    def class_totals(self) -> Array:
        return np.bincount(self.classes, self.values, len(self.documents))


class Terms(NamedTuple):
    """Each cell reads one of the `lines` of `gains`. The rest have a column for each alpha."""

    lines: Array
    gains: Array
    slopes: Array
    intercepts: Array


def applies(model: NaiveBayes, states: list[dict[str, Any]], request: Request) -> bool:
    settings = [state["_settings"] for state in states]
    return (
        type(model) in _TERMS
        # The complement's scores come out shifted alike in every class.
        and (type(model) is not ComplementNB or request.method != "scores")
        and all(_suits(part.sample.features()) for part in (request.train, *request.queries))
        and (len(states) > 2 or sparse.issparse(request.train.sample.features()))
        and len({each.get("absent_words") for each in settings}) == 1
        and not any(np.ndim(s["alpha"]) or may_be_zero(s) or s.get("norm") for s in settings)
    )


def answer(
    model: NaiveBayes, states: list[dict[str, Any]], labelling: Labelling, request: Request
) -> Iterator[list[Answer]]:
    settings, is_complement = states[0]["_settings"], type(model) is ComplementNB
    counts = _count(request.train, labelling, settings.get("threshold"))
    only_highest = all(wants_highest(state, request.method) for state in states)
    n_scores = 1 if only_highest else sum(map(len, request.queries)) * len(labelling.classes)
    most_by_gains = max(1, _MOST_NUMBERS // len(counts.values) // _VECTOR) * _VECTOR
    size = min(_MOST_ALPHAS, most_by_gains, max(1, _MOST_NUMBERS // n_scores))
    for group in (states[start : start + size] for start in range(0, len(states), size)):
        padded = [state["_settings"] for state in group + group[-1:] * (-len(group) % _VECTOR)]
        terms = _TERMS[type(model)](counts, np.array([each["alpha"] for each in padded]), settings)
        if not is_complement:
            statistics = {"class_count": counts.documents}
            terms.intercepts[:] += np.transpose([log_prior(statistics, each) for each in padded])
        score = partial(_score, counts, terms, settings.get("threshold"), len(group), only_highest)
        for state, *outputs in zip(group, *map(score, request.queries), strict=True):
            yield [
                Answer(output, state["_outcomes"])
                if only_highest
                else answer_from_scores(output, state, request.method)
                for output in outputs
            ]


def _suits(X: Matrix) -> bool:
    """BLAS is quicker on wide dense rows."""
    return bool(0 < X.size < 2**31 and (sparse.issparse(X) or X.shape[1] <= _MOST_DENSE_FEATURES))


def _as_csr(sample: Sample) -> Matrix:
    if sparse.issparse(X := sample.features()):
        return X

    def spell_out() -> Matrix:
        columns = np.tile(np.arange(X.shape[1], dtype=np.int32), len(X))
        starts = np.arange(0, X.size + 1, X.shape[1], dtype=np.int32)
        return sparse.csr_array((X.ravel(), columns, starts), X.shape)

    return sample.remember("csr", spell_out)


def _find_cells(sample: Sample, n_classes: int) -> Cells:
    X, codes = _as_csr(sample), np.asarray(sample.y)
    n_features = X.shape[1]
    words = np.empty(min(X.nnz, n_classes * n_features) + 1, np.int32)
    sizes, last_class = np.zeros(n_classes + 1, np.intp), np.full(n_features, -1, np.int32)
    bayes.list_cells(Rows(X, False), stable_order(codes), codes, last_class, words, sizes[1:])
    class_starts = sizes.cumsum()
    numbers, words = np.arange(class_starts[-1], dtype=np.int32), words[: class_starts[-1]]
    by_class = numbers, words, class_starts.astype(np.int32)
    by_word = sparse.csr_array(by_class, (n_classes, n_features)).tocsc()
    places = np.empty_like(numbers)
    places[by_word.data] = numbers
    starts, classes = (a.astype(np.int32, copy=False) for a in (by_word.indptr, by_word.indices))
    return Cells(starts, classes, words, class_starts, places)


def _count(train: Part, labelling: Labelling, threshold: float | None) -> Counts:
    sample, named = train.sample, labelling.named
    X, codes = _as_csr(sample), np.asarray(sample.y)
    cells = sample.remember("cells", partial(_find_cells, sample, len(named)))

    def count(part: Part) -> Array:
        counts, order = np.zeros(len(cells.places)), part.rows[stable_order(codes[part.rows])]
        rows = Rows(X, False), order, codes, sample.weights, _as_stored(threshold, X)
        lists = cells.words_by_class, cells.class_starts, cells.places
        bayes.count_cells(*rows, *lists, np.empty(X.shape[1], np.int32), counts)
        return counts

    pieces = [p.remember(("cells", threshold), partial(count, p)) for p in train.pieces]
    counts = reduce(np.add, pieces) if pieces else count(train)
    documents = np.bincount(codes[train.rows], train.pick(sample.weights), len(named))
    starts, classes, present = cells.starts, cells.classes, documents > 0
    if not present.all():
        kept = present[classes]
        starts = np.append(0, kept.cumsum()).astype(np.int32)[starts]
        classes, counts = (present.cumsum(dtype=np.int32) - 1)[classes[kept]], counts[kept]
    if not len(counts):  # kernels take no empty arrays, so the first word gets an empty cell
        starts = np.sign(np.arange(len(starts), dtype=np.int32))
        classes, counts = np.zeros(1, np.int32), np.zeros(1)
    return Counts(starts, classes, counts, documents[present].astype(np.float64))


def _score(
    counts: Counts,
    terms: Terms,
    threshold: float | None,
    n_alphas: int,
    only_highest: bool,
    query: Part,
) -> Array:
    """Classes (alphas, rows), or scores (alphas, rows, classes)."""
    X, shape = _as_csr(query.sample), terms.slopes.shape
    out = (
        np.empty((n_alphas, len(query)), np.intp)
        if only_highest
        else np.empty((n_alphas, len(query), shape[0]))
    )
    rows, totals = Rows(X, False), _aligned(*shape)
    model = _as_stored(threshold, X), counts.starts, counts.classes, *terms, totals
    for block in blocks(len(query), X.nnz // X.shape[0] + shape[0], MOST_CELLS):
        outputs = (None, out[:, block]) if only_highest else (out[:, block], None)
        bayes.score_cells(rows, query.rows[block], *model, *outputs)
    return out


def _multinomial(counts: Counts, alphas: Array, settings: Settings) -> Terms:
    lines, examples = _share_lines(counts.values, 0.0)
    gains = _log_ratios(counts.values[examples], 0.0, alphas)
    slopes = np.log(alphas / (counts.class_totals[:, None] + alphas * counts.n_features))
    return Terms(lines, gains, slopes, np.zeros(slopes.shape))


def _complement(counts: Counts, alphas: Array, settings: Settings) -> Terms:
    sizes, totals = np.diff(counts.starts), counts.class_totals
    whole = np.repeat(
        np.add.reduceat(counts.values, counts.starts[:-1][sizes > 0]), sizes[sizes > 0]
    )
    lines, examples = _share_lines(whole, counts.values)
    whole, own = whole[examples], counts.values[examples]
    slopes = np.log((totals.sum() - totals)[:, None] + alphas * counts.n_features)
    return Terms(lines, _log_ratios(whole, whole - own, alphas), slopes, np.zeros(slopes.shape))


def _bernoulli(counts: Counts, alphas: Array, settings: Settings) -> Terms:
    lines, examples = _share_lines(counts.values, counts.classes.astype(np.float64))
    values, classes, documents = counts.values[examples], counts.classes[examples], counts.documents
    gains = _log_ratios(values, 0.0, alphas)
    slopes = np.log(alphas / (documents[:, None] + alphas))
    if not settings["absent_words"]:
        return Terms(lines, gains, slopes, np.zeros(slopes.shape))
    absences = _log_ratios(documents[classes], np.maximum(documents[classes] - values, 0), alphas)
    gains += absences
    uses = np.bincount(lines).astype(np.float64), classes, np.arange(len(classes) + 1)
    lost = sparse.csc_array(uses, (len(documents), len(classes))) @ absences
    unseen = counts.n_features * np.log1p(-alphas / (documents[:, None] + 2 * alphas))
    return Terms(lines, gains, slopes, unseen - lost)


_TERMS = {MultinomialNB: _multinomial, ComplementNB: _complement, BernoulliNB: _bernoulli}


def _share_lines(firsts: Array, seconds: Array | float) -> tuple[Array, Array]:
    """Each cell's line, and a cell of each line. The cells of a line have the same two values."""
    lines, examples = np.empty(len(firsts), np.int32), np.empty(len(firsts), np.intp)
    known = np.full((256, 256), -1, np.int32)
    size = bayes.share_lines(firsts, np.broadcast_to(seconds, len(firsts)), known, lines, examples)
    return lines, examples[:size]


def _log_ratios(tops: Array, bottoms: Array | float, alphas: Array) -> Array:
    ratios = _aligned(len(tops), len(alphas))
    bayes.log_ratios(tops, np.broadcast_to(bottoms, len(tops)), alphas, ratios)
    return ratios


def _aligned(height: int, width: int) -> Array:
    return aligned_zeros(height * width).reshape(height, width)


def _as_stored(threshold: float | None, X: Matrix) -> float | None:
    """A fit compares float32 values with the threshold in float32."""
    return None if threshold is None else float(X.dtype.type(threshold))
