"""The holdout of a certificate: a plain random sample of independent units, or the latest rows."""

import math
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from fastuml import _data
from fastuml._data.dataset import Dataset
from fastuml._data.fingerprint import take_fingerprint
from fastuml._data.rows import count_rows
from fastuml._data.table import GAP, Cells, Schema, Table, as_rows, take_columns
from fastuml._data.types import Array, Matrix, MatrixLike
from fastuml.certificates._columns import MIN_REPEATED_SHARE, describe_span, name_column
from fastuml.certificates._copies import find_originals
from fastuml.certificates._leaks import refuse_shared_rows
from fastuml.certificates._population import Pool, Population
from fastuml.certificates._reading import Reading, read_cells, read_rows

_STREAM = 0x5EED  # the rows may have been made or shuffled with the very same seed
_LATEST = "like the latest ones"
_MAX_ACROSS = 0.1  # of the held-out rows; fewer may line up by chance
_MAX_UNIT_SHARE = 0.1
_MANY_COPIES = 0.1  # of the training rows; so many would hide a leak from the usual test


@dataclass(frozen=True)
class Holdout:
    """Training rows and held-out rows, and what a certificate from the latter is true for.

    Attributes
    ----------
    trained, held : the two views. `held` has every row that must be predicted.
    cells : the X of each, as `read_cells` gives it
    indices : the held-out rows of which no copy is trained on
    units : for every row of `trained.X`, what its fold must keep whole; None if all stand alone
    identifiers : the codes of each repeated identifier, in every row of `trained.X`
    dates : likewise the days of each date column, unless the holdout is in time order
    times : likewise the time, as a number, if it is
    distinct : the training rows less their copies, if there are many of those
    """

    trained: Dataset
    held: Dataset
    cells: tuple[Cells | Matrix | None, Cells | Matrix | None]
    population: Population
    indices: Array
    units: Array | None
    identifiers: dict[Any, Array] = field(default_factory=dict)
    dates: dict[Any, Array] = field(default_factory=dict)
    times: Array | None = None
    distinct: Array | None = None

    @property
    def train(self) -> Array:
        return self.trained.rows

    @property
    def test(self) -> Array:
        return self.held.rows

    def remember(self, features: MatrixLike) -> dict[str, Any]:
        """The fitted state by which `certify` knows the training rows among all the `features`."""
        if self.distinct is None:
            return {"_fingerprint": take_fingerprint(features, self.train)}
        return {
            "_fingerprint": take_fingerprint(features, self.distinct),
            "_repeats_are_copies": True,
        }


def make_holdout(
    data: Dataset,
    *,
    test_size: Any = 0.2,
    seed: int = 0,
    time: Any = None,
    group_duplicates: bool = True,
    schema: Schema | None = None,
    table: Table | None = None,
) -> Holdout:
    """Hold out a share, or a number, of the groups or distinct rows. It is never stratified.

    With `time`, a column's name or a value for each row, the latest are held out. `table` is
    `data.X` opened already, so that its columns are not decoded twice.
    """
    cells = read_cells(data.X if table is None else table, schema)
    reading, rows, times, date = read_rows(cells), data.rows, None, None
    if time is not None:
        times, date = _read_time(time, data.X)
        rows = rows[times[rows].argsort(kind="stable")]
    pool = _pool(reading, [data], rows, group_duplicates)
    joined = pool.originals if pool.groups is None else pool.groups
    units = np.arange(len(rows)) if joined is None else _data.factorize(joined)[1]
    noun = "rows" if joined is None else "groups or distinct rows"
    n_held = _count_held(test_size, int(units.max()) + 1, noun)

    if times is None:
        is_drawn, is_held, is_trained = _draw(pool, units, n_held, seed)
    else:
        is_drawn = is_held = _latest(times[rows], units, n_held, pool.groups is not None)
        is_trained = ~is_held
    held, train = np.flatnonzero(is_drawn | is_held), np.flatnonzero(is_trained)
    if not len(train):
        raise ValueError("Every row is held out, or is a copy of one that is. Lower test_size.")
    has_drawn_copies = times is None and pool.ends is not None
    population = pool.population(held, is_drawn[held] if has_drawn_copies else None)
    every_unit = _fold_units(pool, rows, train, count_rows(data.X))
    views = data.view(rows[train]), data.view(rows[held])
    holdout = Holdout(*views, (cells, cells), population, np.sort(rows[is_held]), every_unit)
    holdout = replace(holdout, times=times, distinct=_distinct(pool, rows, train))
    if times is not None:
        span = "" if date is None else describe_span(date, times[rows[held]], is_date=True)
        return replace(holdout, population=population.given(_LATEST + f" ({span})" * bool(span)))
    identifiers = _find_identifiers(reading, pool, rows, train)
    return _qualify(holdout, reading, identifiers, rows[held], rows)


def given_holdout(
    test: Dataset,
    train: Dataset,
    *,
    time: Any = None,
    group_duplicates: bool = True,
    schema: Schema | None = None,
    max_weight: float | None = None,
    names: tuple[str, str] = ("test", "X"),
) -> Holdout:
    """The user's own holdout. It is refused if it shares more rows with `train` than by chance."""
    trained = read_cells(train.X, schema)
    cells = trained, read_cells(test.X, getattr(trained, "schema", None))
    if isinstance(cells[0], Cells) != isinstance(cells[1], Cells):  # a frame beside a matrix
        cells = getattr(cells[0], "numbers", cells[0]), getattr(cells[1], "numbers", cells[1])
    if len(widths := {each.shape[1] for each in cells if each is not None}) > 1:
        raise ValueError(f"{' and '.join(names)} have different numbers of columns: {widths}.")
    reading, n_train, train_rows = read_rows(*cells), count_rows(train.X), train.rows
    times = None if time is None else _read_time(time, train.X)[0]
    if times is not None:
        train_rows = train_rows[times[train_rows].argsort(kind="stable")]
    rows = np.concatenate([train_rows, test.rows + n_train])
    if reading.keys:
        hashes = reading.keys[0].hashes
        refuse_shared_rows(hashes[test.rows + n_train], hashes[train.rows], reading.has_text, names)
    pool = replace(_pool(reading, [train, test], rows, group_duplicates), max_weight=max_weight)
    if pool.ends is not None:
        is_held = np.vstack([np.arange(len(rows)), pool.ends]) >= len(train)
        is_across = (pool.ends[0] != pool.ends[1]) & is_held.any(axis=0) & ~is_held.all(axis=0)
        if is_across.sum() > _MAX_ACROSS * len(test):
            raise ValueError(
                f"{is_across.sum():,} rows lie exactly between rows of {names[0]} and of "
                f"{names[1]}, as after SMOTE. Hold rows out first, and oversample only the others."
            )
    population = pool.population(np.arange(len(train), len(rows)))
    population = replace(population, is_checked=bool(reading.keys))
    trained_pool = replace(pool, groups=None if train.groups is None else train.groups[train_rows])
    units = _fold_units(trained_pool, rows, np.arange(len(train)), n_train)
    trained_view = train if time is None else train.view(train_rows)
    holdout = Holdout(trained_view, test, cells, population, np.empty(0, np.intp), units)
    holdout = replace(holdout, times=times, distinct=_distinct(pool, rows, np.arange(len(train))))
    if time is not None:
        return replace(holdout, population=population.given(_LATEST))
    trained_places, held_places = np.split(np.arange(len(rows)), [len(train)])
    judge = pool if train.y is not None else replace(pool, targets=None)
    identifiers, held = _find_identifiers(reading, judge, rows, trained_places), rows[held_places]
    if train.y is None:  # held-out targets may add to the claim's words, but not choose its rows
        found = _find_identifiers(reading, pool, rows, held_places)
        others = {name: codes for name, codes in found.items() if name not in identifiers}
        holdout = replace(holdout, population=_with_same_values(population, others, held))
    return _qualify(holdout, reading, identifiers, held, held)


def read_population(
    data: Dataset, reading: Reading, group_duplicates: bool = True, max_weight: float | None = None
) -> Population:
    """The population of rows that are all held out, where the training rows are not at hand."""
    pool = replace(_pool(reading, [data], data.subset, group_duplicates), max_weight=max_weight)
    population = pool.population(every := np.arange(len(data)))
    if data.groups is None:
        identifiers = _find_identifiers(reading, pool, data.rows, every)
        population = _with_same_values(population, identifiers, data.rows)
    return population.dated(reading.columns.describe_times(data.rows))


def _with_same_values(
    population: Population, identifiers: dict[Any, Array], rows: Array
) -> Population:
    for name, codes in identifiers.items():
        if np.mean(codes[rows] >= 0) > MIN_REPEATED_SHARE:
            population = population.given(f"with the same values of {name_column(name)} as these")
    return population


def _pool(
    reading: Reading, parts: list[Dataset], rows: Array | None, group_duplicates: bool
) -> Pool:
    """The `rows` of `parts`, which are laid end to end. Only the last part's groups matter."""

    def gather(name: str, default: float) -> Array | None:
        if getattr(parts[-1], name) is None:
            return None
        columns = [
            np.full(count_rows(part.X), default)
            if getattr(part, name) is None
            else getattr(part, name)
            for part in parts
        ]
        joined = np.asarray(columns[0]) if len(parts) == 1 else np.concatenate(columns)
        return joined if rows is None else joined[rows]

    # Training rows without labels form a class of their own.
    labels, ends = parts[-1].labels, None
    classes, targets = None if labels is None else gather("y", len(labels)), gather("y", np.nan)
    targets = None if targets is None else targets.reshape(len(targets), -1)[:, 0]
    if _data.check_flag(group_duplicates, "group_duplicates"):
        ends = find_originals(reading, rows, classes, targets)
    return Pool(ends, targets, classes, gather("groups", 0), gather("weights", 0), reading.noun)


def _find_identifiers(reading: Reading, pool: Pool, rows: Array, judged: Array) -> dict[Any, Array]:
    """Copies share their values and their targets too, so they are left out of `judged`."""
    if not reading.columns.recurring:
        return reading.identifiers
    if pool.originals is not None:
        judged = judged[pool.originals[judged] == judged]
    targets = None if pool.targets is None else pool.targets[judged]
    return reading.identifiers | reading.columns.find_identifiers(rows[judged], targets)


def _count_held(test_size: Any, n_units: int, noun: str) -> int:
    if isinstance(test_size, Integral):
        n_held = _data.check_integer(test_size, "test_size", at_least=0)
    else:
        share = _data.check_real(test_size, "test_size", at_least=0, below=1)
        n_held = math.ceil(round(share * n_units, 6))
    if n_held >= n_units:
        raise ValueError(f"test_size={test_size} leaves none of the {n_units} {noun} to train on.")
    return n_held


def _draw(pool: Pool, units: Array, n_held: int, seed: int) -> tuple[Array, Array, Array]:
    """Masks of a plain sample of the rows or groups, of the held-out units, and of the rest."""
    rng, n_units = np.random.default_rng([seed, _STREAM]), int(units.max()) + 1
    is_chosen = np.zeros(n_units, bool)
    is_chosen[rng.choice(n_units, n_held, replace=False)] = True
    is_drawn = is_held = is_chosen[units]
    if pool.ends is None:
        return is_drawn, is_held, ~is_held
    if pool.groups is None:
        # The same share of the later copies, whichever side their originals are on.
        later = np.flatnonzero(pool.ends[0] != np.arange(len(units)))
        is_drawn = is_held.copy()
        is_drawn[later] = rng.permutation(len(later)) < n_held / n_units * len(later)
    is_trained = ~(is_drawn | is_held[pool.ends].any(axis=0))
    return is_drawn, is_held & (pool.ends[0] == pool.ends[1]), is_trained


def _latest(times: Array, units: Array, n_held: int, has_groups: bool) -> Array:
    """A mask of the groups that began last, or of the last rows. `times` ascend."""
    starts = np.unique(units, return_index=True)[1]
    if not n_held:
        return np.zeros(len(units), bool)
    if has_groups:
        return np.asarray(units >= len(starts) - n_held)
    first = round(len(units) * (1 - n_held / len(starts)))
    # Rows of one instant stay together, at whichever end of that instant is nearer.
    ends = (int(times.searchsorted(times[first], side)) for side in ("left", "right"))
    inner = [end for end in ends if 0 < end < len(units)]
    return np.arange(len(units)) >= min(inner, key=lambda end: abs(end - first), default=first)


def _read_time(time: Any, X: MatrixLike) -> tuple[Array, Any]:
    """A number for each row and, if those are dates, their name."""
    name = "time"
    if not np.ndim(time):
        names = [] if sparse.issparse(X) else list(Table(X).names)
        if time not in names:
            raise ValueError(f"time names the column {time!r}, which X does not have.")
        name, time = time, take_columns(as_rows(X), np.array([names.index(time)]))
    if count_rows(time) != count_rows(X):
        raise ValueError(f"time has {count_rows(time):,} rows, but X has {count_rows(X):,}.")
    times, date = np.asarray(time).ravel(), None
    if times.dtype.kind not in "iuf":
        cells = Schema.fit_read(time)
        if len(cells.schema.numbers) != 1:
            raise ValueError(f"time must hold dates or numbers, not values like {times[0]!r}.")
        times = cells.numbers[:, 0]
        date = name if cells.schema.numbers[0].kind == "date" else None
    if np.isnan(times).any():
        raise ValueError(f"time is missing at row {np.isnan(times).argmax()}.")
    return times, date


def _fold_units(pool: Pool, rows: Array, train: Array, n_rows: int) -> Array | None:
    """What folds must keep whole: the training rows' groups, joined wherever they share a copy."""
    links = [
        _data.factorize(each[train])[1]
        for each in (pool.groups, pool.originals)
        if each is not None
    ]
    if not links:
        return None
    units = links[0]
    if len(links) == 2:
        from scipy.sparse.csgraph import connected_components

        edges = np.ones(len(train)), (units, links[1] + len(train))
        graph = sparse.coo_array(edges, (2 * len(train),) * 2)
        joined = connected_components(graph, directed=False)[1][units]
        # A stock phrase chains most groups into one, which could not be divided into folds.
        if np.bincount(joined).max() <= max(np.bincount(units).max(), _MAX_UNIT_SHARE * len(train)):
            units = _data.factorize(joined)[1]
    every_unit = np.zeros(n_rows, units.dtype)
    every_unit[rows[train]] = units
    return every_unit


def _distinct(pool: Pool, rows: Array, train: Array) -> Array | None:
    if pool.originals is None:
        return None
    firsts = np.sort(np.unique(pool.originals[train], return_index=True)[1])
    return rows[train[firsts]] if len(firsts) < (1 - _MANY_COPIES) * len(train) else None


def _qualify(
    holdout: Holdout, reading: Reading, candidates: dict[Any, Array], held: Array, dated: Array
) -> Holdout:
    """Limit the claim to the times of the `dated` rows, and to individuals that were trained on.

    Where most held-out individuals were not, it is limited to those instead.
    """
    population, identifiers, n_rows = holdout.population, {}, count_rows(holdout.trained.X)
    if not len(held):
        return holdout
    is_kept = np.ones(len(held), bool)
    for name, codes in candidates.items():
        is_trained = np.bincount(codes[holdout.train] + 2, minlength=codes.max() + 3)[2:] > 0
        is_seen = np.append(is_trained, [False, False])[codes[held]]  # gaps and unseen values
        is_new = ~is_seen & (codes[held] != GAP)
        if (is_kept & is_seen).mean() > 0.5:
            is_kept &= is_seen
            identifiers[name] = codes[:n_rows]
        elif (is_kept & is_new).mean() > 0.5 and is_seen.mean() > MIN_REPEATED_SHARE:
            is_kept &= is_new
            condition = f"whose {name_column(name)} did not occur in training"
            population = population.given(condition, is_new)
    if identifiers:
        names = " and ".join(map(name_column, identifiers))
        population = population.given(f"whose {names} occurred in training", is_kept)
    columns = reading.columns
    population = population.dated(columns.describe_times(dated))
    dates = {columns.names[j]: columns.numbers[:n_rows, j] for j in columns.times}
    return replace(holdout, population=population, identifiers=identifiers, dates=dates)
