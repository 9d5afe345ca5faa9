"""Find rows that were made from others by adding noise, by rounding, or by interpolating.

Among independent rows, doubling a distance at least doubles the pairs that lie within it, however
the columns depend on each other. Copies show as a plateau: a distance within which many pairs lie,
and after which hardly any follow. The same holds for a row's angle to the line between two others.
Tight clusters show a plateau too, but their rows do not all have one target.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import bdtr

from fastuml._data.folds import stable_order
from fastuml._data.hashing import hash_rows
from fastuml._data.types import Array
from fastuml.certificates._columns import Columns

_MAX_COLUMNS = 32
_PROBED_ROWS, _ROWS_PER_LEAF, _MAX_TREES = 192, 2048, 12
_PROBED_NEIGHBOURS, _NEIGHBOURS, _NEAREST = 16, 160, 16
_MAX_COPIES, _MIN_SETS_PER_CLASS = 64, 12  # larger sets of close rows are the data's own clusters
_MAX_NOISE = 0.25  # of the usual difference between two rows, in some column
_MAX_BEND = 1e-5  # the square of an angle
_MIN_MEETING_SHARE = 0.03
_MAX_RELABELLED = 0.1  # of the pairs of unrelated rows whose targets differ
_MIN_PAIRS = 10  # so few may all agree by chance
_FALSE_ALARM = 1e-5
_NO_LINKS = np.empty((3, 0), np.intp)


@np.errstate(over="ignore", invalid="ignore")
def find_near_copies(
    columns: Columns, codes: Array | None, rows: Array | None, classes: Array, targets: Array | None
) -> Array | None:
    """Two places among `rows` for each: twice that of an earlier copy, or those on either side.

    Any other row has its own place twice. `classes` and `targets` cover `rows`, which are all rows
    if None.
    """
    if not len(measured := columns.measured[:_MAX_COLUMNS]):
        return None
    steps = np.nan_to_num(abs(np.diff(columns.sample[:, measured], axis=0)), posinf=0)
    scales = steps.sum(axis=0, dtype=float) / np.count_nonzero(steps, axis=0).clip(min=1) + 1e-300
    step = len(classes) // (16 * _PROBED_ROWS) + 1
    sizes = step * np.bincount(classes[::step], minlength=classes.max() + 1)
    known_share = 1 if targets is None else 1 - np.isnan(targets).mean()  # X_train has no labels
    limits = np.minimum(sizes / known_share / _MIN_SETS_PER_CLASS, _MAX_COPIES)
    fractions = np.flatnonzero(~columns.is_whole[measured])  # the others may have been rounded

    def read(places: Array) -> tuple[Array, Array]:
        chosen = places if rows is None else rows[places]
        numbers = (columns.numbers[chosen][:, measured] - columns.low[measured]) / scales
        numbers = np.where(abs(numbers) < 1e4, numbers, 0)  # wild values would swamp the precision
        # Sines set categories about a unit apart, however many there are.
        categories = [] if codes is None else [np.sin(codes[chosen, :_MAX_COLUMNS])]
        points = np.hstack([numbers, *categories])
        firsts = np.sort(np.unique(hash_rows(points), return_index=True)[1])
        return places[firsts], points[firsts]

    # To search all rows is slow, so a few must first show that there is something to find.
    leading = columns.numbers[:, measured[0]]
    places, points = read(_find_tails(leading if rows is None else leading[rows], classes, step))
    squares = _square_distances(points)
    is_noisy = _link_noisy(points, squares, limits[classes[places]]).size > 0
    if not (is_noisy or _link_between(points[:, fractions], squares, _PROBED_NEIGHBOURS).size):
        return None
    places, points = read(every := np.arange(len(classes)))
    sources, rng, n_found = np.array([every, every]), np.random.default_rng(0), 0
    for _ in range(_MAX_TREES if len(points) > _ROWS_PER_LEAF else 1):
        for leaf in _split(points, np.arange(len(points)), rng):
            squares, own = _square_distances(points[leaf]), places[leaf]
            if is_noisy:
                links = own[_link_noisy(points[leaf], squares, limits[classes[own]])]
                links[1:] = np.minimum(links[1], sources[0, links[0]])
            else:
                links = own[_link_between(points[leaf][:, fractions], squares, _NEIGHBOURS)]
            sources[:, links[0]] = links[1:]
        if are_relabelled(targets, sources[0]):
            return None
        n_before, n_found = n_found, int(np.sum(sources[0] != every))
        if n_found <= 1.002 * n_before:
            break
    return sources


def are_relabelled(targets: Array | None, sets: Array, if_in_doubt: bool = False) -> bool:
    """Whether rows with the same number in `sets` differ in their targets too often to be copies.

    A target is NaN if it is unknown. Quantities count as equal if they differ by slight noise.
    """
    if targets is None:
        return if_in_doubt
    is_known = ~np.isnan(targets)
    targets, sets = targets[is_known].astype(np.float64), sets[is_known]
    order = sets.argsort()
    steps = abs(np.diff(targets[order]))[np.diff(sets[order]) == 0]
    usual = abs(targets - np.random.default_rng(0).permutation(targets))
    slight = np.median(usual) / 10
    n_allowed = _MAX_RELABELLED * len(steps) * np.mean(usual > slight)
    is_in_doubt = len(steps) < _MIN_PAIRS or not n_allowed
    return bool(np.sum(steps > slight) > n_allowed or (is_in_doubt and if_in_doubt))


def _find_tails(values: Array, classes: Array, step: int) -> Array:
    """Each class's rows of highest value. Values lie far apart there, so copies come along."""
    thresholds = np.full(classes.max() + 1, -np.inf)
    size = max(_PROBED_ROWS // len(thresholds), 4)

    def rank(places: Array) -> tuple[Array, Array]:
        places = places[np.argsort(-values[places])]
        places = places[stable_order(classes[places])]
        return places, np.arange(len(places)) - classes[places].searchsorted(classes[places])

    places, ranks = rank(np.arange(0, len(values), step))
    edges = places[ranks == 2 * size // step + 4]
    thresholds[classes[edges]] = np.nan_to_num(values[edges], nan=-np.inf)
    places = np.flatnonzero(values >= float(thresholds.min()))
    places, ranks = rank(places[values[places] >= thresholds.take(classes[places])])
    return np.sort(places[ranks < size][: 2 * _PROBED_ROWS])


def _split(points: Array, members: Array, rng: np.random.Generator) -> Iterator[Array]:
    """The leaves of a random projection tree, in which close rows mostly stay together."""
    if len(members) <= _ROWS_PER_LEAF:
        yield np.sort(members)
        return
    direction = np.subtract(*points[rng.choice(members, 2, replace=False)])
    for half in np.array_split(members[(points[members] @ direction).argsort()], 2):
        yield from _split(points, half, rng)


def _square_distances(points: Array) -> Array:
    norms, ones = np.einsum("ij,ij->i", points, points), np.ones(len(points))
    squares = np.column_stack([points, norms, ones]) @ np.vstack([-2 * points.T, ones, norms])
    np.fill_diagonal(squares, np.inf)
    return np.asarray(np.abs(squares, dtype=np.float32))


def _find_plateau(squares: Array, most: float, n_repeats: int) -> float:
    """The square at which a plateau of up to `most` values begins, or else a negative one."""
    # A positive float's leading bits are its logarithm, here in four steps to a doubled root.
    counts = np.bincount(squares.ravel().view(np.int32) >> 22, minlength=528).cumsum() // n_repeats
    near, height = counts[:500], 0
    for n_doublings in (1, 4):
        far = counts[4 * n_doublings :][:500]
        flat = np.flatnonzero((far < 1.25 * near) & (far <= most))
        chance = bdtr((far - near)[flat], far[flat], 1 - 0.5**n_doublings)
        height = near[flat[chance < _FALSE_ALARM]].max(initial=height)
    end = np.int32(counts.searchsorted(0.95 * height) + 4 << 22)
    return float(end.view(np.float32)) if height else -1.0


def _link_noisy(points: Array, squares: Array, limits: Array) -> Array:
    """The points that are noisy copies, above the first of their copies, which is given twice."""
    if (radius := _find_plateau(squares, limits.sum() / 2, n_repeats=2)) < 0:
        return _NO_LINKS
    is_close = squares < radius
    firsts, sizes = is_close.argmax(axis=1), is_close.sum(axis=1)
    later = np.flatnonzero((sizes > 0) & (sizes <= limits) & (firsts < np.arange(len(points))))
    # Rows that share their categories also lie close, but differ in the rest like any others.
    noise = abs(points[later] - points[firsts[later]])
    usual = abs(points[later] - np.random.default_rng(0).permutation(points)[later])
    is_slight = ((noise > 0) & (noise < _MAX_NOISE * usual)).sum(axis=0) > len(later) / 2
    return np.array([later, firsts[later], firsts[later]]) if is_slight.any() else _NO_LINKS


def _sort_nearest(squares: Array) -> Array:
    """A rough but quick argsort of each row, in which positions replace the last bits."""
    last_bits = np.int32(_ROWS_PER_LEAF - 1)
    keys = squares.view(np.int32) & ~last_bits | np.arange(len(squares), dtype=np.int32)
    return np.asarray(np.sort(keys) & last_bits)


def _link_between(points: Array, squares: Array, n_neighbours: int) -> Array:
    """The points that lie between two of their neighbours, above those two."""
    if min(points.shape) < 3:
        return _NO_LINKS
    neighbours = _sort_nearest(squares)[:, : min(n_neighbours, len(points) - 1)]
    offsets = points[neighbours] - points[:, None]
    lengths = np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets)) + 1e-300
    offsets /= lengths[:, :, None]
    cosines = (offsets[:, :_NEAREST] @ offsets.transpose(0, 2, 1)).reshape(len(points), -1)
    bends = abs(2 + 2 * cosines[cosines < -0.99]).astype(np.float32)
    limit = min(_find_plateau(bends, int(np.sum(bends < 100 * _MAX_BEND)), 2), _MAX_BEND)
    if limit < 0 or not len(between := np.flatnonzero(2 + 2 * cosines.min(axis=1) < limit)):
        return _NO_LINKS
    sides = np.array(np.divmod(cosines[between].argmin(axis=1), neighbours.shape[1]))
    direction, lengths = offsets[between, sides[0]], lengths[between, sides]
    # The same side comes first all along a line, so that following either leads to an end.
    sides = np.where(direction @ np.sqrt(2 + np.arange(points.shape[1])) < 0, sides, sides[::-1])
    ends = neighbours[between, sides]
    is_interpolated = _are_interpolated(ends, direction, lengths[0] / lengths.sum(axis=0))
    return np.vstack([between, ends]) if is_interpolated else _NO_LINKS


def _are_interpolated(ends: Array, directions: Array, shares: Array) -> bool:
    """Honest rows line up too: on a grid, in a plane, or as multiples of a few rows.

    But they then lie at a few `shares` of the way, or their lines do not meet at their `ends`.
    """
    is_oblique = np.count_nonzero(directions, axis=1) > 2
    is_free = len(np.unique(shares[is_oblique].round(4))) > len(shares) / 2
    last_line = np.zeros((ends.max() + 1, directions.shape[1]))
    last_line[ends] = directions
    meets_another = (abs((last_line[ends] * directions).sum(axis=2)) < 0.9).any(axis=0)
    rank = np.linalg.matrix_rank(directions, 0.05 * len(directions) ** 0.5)
    return bool(is_free and meets_another.mean() > _MIN_MEETING_SHARE and rank > 2)
