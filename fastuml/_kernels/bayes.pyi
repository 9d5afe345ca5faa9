from fastuml._data.types import Array, Matrix
from fastuml._kernels.rows import Rows, Weights

def add_counts(
    rows: Rows,
    order: Array,
    codes: Array,
    weights: Array | None,
    threshold: float | None,
    limit: float,
    counts: Array,
) -> bool: ...
def add_dense_columns(
    X: Array,
    start: int,
    stop: int,
    codes: Array,
    weights: Array | None,
    threshold: float | None,
    limit: float,
    counts: Array,
) -> bool: ...
def add_sparse_columns(
    columns: Rows,
    start: int,
    stop: int,
    codes: Array,
    weights: Array | None,
    threshold: float | None,
    limit: float,
    counts: Array,
) -> bool: ...
def add_moments(
    rows: Rows,
    order: Array,
    codes: Array,
    weights: Array | None,
    class_counts: Array,
    means: Array,
    squares: Array,
    stored: Array | None,
) -> None: ...
def word_weights(
    counts: Array,
    start: int,
    stop: int,
    sign: float,
    base: Array,
    alpha: Array,
    log_totals: Array,
    out: Array,
) -> None: ...
def presence_weights(
    counts: Array,
    start: int,
    stop: int,
    documents: Array,
    alpha: float,
    unseen: Array,
    out: Array,
    intercept: Array,
) -> None: ...
def locate_codes(codes: Array, starts: Array, unknown: int, out: Array) -> None: ...
def round_weights(weights: Array, out: Array) -> float: ...
def classify_by_screening(
    X: Matrix, rough: Array, largest_weight: float, exact: Weights, out: Array
) -> None: ...
def gaussian_scores(
    rows: Rows, means: Array, scales: Array, intercept: Array, out: Array
) -> None: ...
def gaussian_choices(
    rows: Rows, means: Array, scales: Array, intercepts: Array, out: Array
) -> None: ...
def list_cells(
    rows: Rows, order: Array, codes: Array, last_class: Array, words: Array, class_sizes: Array
) -> None: ...
def count_cells(
    rows: Rows,
    order: Array,
    codes: Array,
    weights: Array | None,
    threshold: float | None,
    words: Array,
    class_starts: Array,
    cells: Array,
    cell_of_word: Array,
    counts: Array,
) -> None: ...
def share_lines(
    firsts: Array, seconds: Array, known: Array, lines: Array, examples: Array
) -> int: ...
def log_ratios(tops: Array, bottoms: Array, alphas: Array, out: Array) -> None: ...
def score_cells(
    rows: Rows,
    first: int,
    threshold: float | None,
    starts: Array,
    classes: Array,
    lines: Array,
    gains: Array,
    slopes: Array,
    intercepts: Array,
    totals: Array,
    scores: Array | None,
    choices: Array | None,
) -> None: ...
