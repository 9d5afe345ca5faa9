"""The reasons for a decision: a model's score, split among the user's own columns or words."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from fastuml._core.storage import Versioned
from fastuml._data import require_memory
from fastuml._data.rows import only_row
from fastuml._data.table import Table
from fastuml._data.types import Array, Matrix, MatrixLike
from fastuml.trees import tree_columns
from fastuml.workflow._margins import look_up_margins
from fastuml.workflow._members import Blend
from fastuml.workflow._parts import LinearPart
from fastuml.workflow._reader import Reader
from fastuml.workflow._text import printable

ABSENT_WORDS = "(absent words)"
_MIN_REASON = 0.2  # of the largest contribution; a smaller one is often the noise of the fit
_SHOWN_ROWS, _SHOWN_LENGTH = 10, 40


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Versioned):
    """Why a model decided or predicted as it did. Print it for the main reasons of each row.

    ``base + contributions.sum(axis=1)`` is the score of the decision that was taken. With two
    classes, that is the log-odds of the class that speaks for the decision. With more, it is that
    class's score less the mean of the others', weighted by their frequencies in training. For
    regression it is the prediction.

    Parameters
    ----------
    contributions : ndarray of shape (rows, columns)
        How far each column moves the score, compared with the average training row. A positive
        value speaks for the decision.
    columns : list
        The names of the columns. If the model reads one text alone, they are the words of these
        rows, and last "(absent words)" for all that an average text has and these lack.
    base : ndarray of shape (rows,)
        The score that the average training row has for the same decision.
    decisions : ndarray of shape (rows,)
        The decision, or the prediction, for each row.
    values : ndarray of shape (rows, columns) or None
        The cells of the rows, as objects. None for words, for sparse rows and after a `preprocess`.
    is_regression : bool
        Whether `decisions` are predictions of a number.
    scale : float
        The largest contribution of a typical training row, or 0 if it was not measured.
    margins : ndarray of shape (rows, columns) or None
        How large a contribution chance alone could give to each cell. It is larger for a category
        or a gap that few training rows had.

    See Also
    --------
    LearnedModel.explain : Explain some rows.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from fastuml import learn
    >>> X = pd.DataFrame(np.random.default_rng(0).random((500, 2)), columns=["debt", "age"])
    >>> model = learn(X, np.where(X.debt > 0.7, "decline", "lend")).model
    >>> model.explain({"debt": 0.9, "age": 0.5}).reasons()
    [['debt']]
    """

    contributions: Array
    columns: list[Any]
    base: Array
    decisions: Array
    values: Array | None = None
    is_regression: bool = False
    scale: float = 0.0
    margins: Array | None = None

    def reasons(self, n: int = 3) -> list[list[Any]]:
        """Name the columns that speak most for each row's decision.

        A column is no reason if it counts under a fifth as much as the row's largest, or as a
        typical row's, or if it lies within `margins`. For regression, the reasons may move the
        prediction either way.

        Parameters
        ----------
        n : int, default=3
            The most reasons to give for a row.

        Returns
        -------
        list of list
            The names for each row, strongest first.
        """
        return [[self.columns[j] for j in self._strongest(row, n)] for row in range(len(self.base))]

    def _strongest(self, row: int, n: int) -> list[int]:
        own = self.contributions[row]
        strengths = abs(own) if self.is_regression else own.copy()
        strengths[[name == ABSENT_WORDS for name in self.columns]] = 0
        if self.margins is not None:
            strengths[strengths < self.margins[row]] = 0
        order = np.argsort(-strengths, kind="stable")[:n].tolist()
        return [j for j in order if strengths[j] > _MIN_REASON * max(abs(own).max(), self.scale)]

    def __repr__(self) -> str:
        def reason(row: int, j: int) -> str:
            value = "" if self.values is None else f" is {_show(self.values[row, j])}"
            amount = float(self.contributions[row, j])
            return f"{self.columns[j]}{value} ({'+' * (amount > 0)}{_show(amount, 3)})"

        lines = []
        for row, decision in enumerate(self.decisions[:_SHOWN_ROWS].tolist()):
            reasons = ", ".join(reason(row, j) for j in self._strongest(row, 3))
            lines.append(f"{_show(decision, 4)}: {reasons or 'no column stands out'}")
        if (more := len(self.base) - _SHOWN_ROWS) > 0:
            lines.append(f"and {more:,} more rows")
        return "\n".join(map(printable, lines))


def _show(value: Any, digits: int = 6) -> str:
    if isinstance(value, float) and value == value:
        return f"{value:,.0f}" if abs(value) >= 10**digits else f"{value:.{digits}g}"
    text = "missing" if value is None or isinstance(value, float) else str(value)
    return text if len(text) <= _SHOWN_LENGTH else f"{text[: _SHOWN_LENGTH - 3]}..."


def can_explain(blend: Blend) -> bool:
    return not blend.others and (blend.classes is not None or len(blend.offsets) == 1)


def explain(model: Any, X: MatrixLike) -> Explanation:
    if not can_explain(model.blend_):
        raise ValueError(
            "explain needs one target, and a model made of the default candidates. For a candidate "
            "of your own, use its library's tools, or shap.Explainer(model.predict_proba, X)."
        )
    reader, checked = model.reader_, model.reader_.check(X)
    cells, outputs = reader.prepare(checked)[1], model.blend_.scores(reader, checked)
    if is_regression := "classes_" not in vars(model):
        decisions, directions, choices = outputs[:, 0], np.ones((1, 1)), np.zeros(len(outputs), int)
    else:
        likeliest, choices = outputs.argmax(axis=1), model._choose(outputs, X)
        decisions = model.rule_.outcomes[choices]
        directions, choices = _directions(model, choices, likeliest)
    contributions, base = contribute(reader, model.blend_, cells, directions, choices)
    names, values = name_columns(reader), None
    if reader.schema is not None and len(reader.schema.fields) == 1 == len(reader.schema.texts):
        contributions, names = _by_word(model, cells, directions, choices, contributions[:, 0])
    elif reader.schema is not None and reader.preprocess is None and not sparse.issparse(X):
        values = _cells_as_given(reader, X, names)
    margins = None
    if model._reason_margins is not None:
        margins = look_up_margins(model._reason_margins, cells)
    return Explanation(
        contributions, names, base, decisions, values, is_regression, model._reason_scale, margins
    )


def name_columns(reader: Reader) -> list[Any]:
    """The columns that the models read. Those of an array are named by the step that made it."""
    schema = reader.schema
    if schema is None or schema.columns is None:
        with suppress(AttributeError):  # also raised if only a part of the step has no names
            return list(reader.preprocess.get_feature_names_out())
    return list(range(reader.n_sparse_columns) if schema is None else schema.kinds)


def contrasts(classes: Array, shares: Array) -> Array:
    """For each of `classes`, the weights that give its score less the mean of the others'.

    That mean follows the classes' `shares`, as the scores of a rare one are mostly noise.
    """
    is_own = classes[:, None] == np.arange(len(shares))
    others = np.where(is_own, 0, shares)
    return np.asarray(is_own - others / others.sum(axis=1, keepdims=True))


def _directions(model: Any, choices: Array, likeliest: Array) -> tuple[Array, Array]:
    """The distinct weightings of the class scores that stand for the decisions, and each row's.

    An action stands for the class under which it does best against the other decisions. If it
    favours none, as asking a person may not, the likeliest class is explained.
    """
    rule, position = model.rule_, {label: k for k, label in enumerate(model.classes_.tolist())}
    favoured = np.array([position.get(name, -1) for name in rule.outcomes.tolist()])
    if rule.costs is not None:
        costs = rule.costs if rule.rates is None or not rule.rates.any() else rule.rates
        gains = costs.mean(axis=1, keepdims=True) - costs
        is_unique = np.isclose(gains, gains.max(axis=0)).sum(axis=0) == 1
        favoured = np.where((favoured < 0) & is_unique, gains.argmax(axis=0), favoured)
    explained = np.where(favoured[choices] < 0, likeliest, favoured[choices])
    distinct, which = np.unique(explained, return_inverse=True)
    return contrasts(distinct, model._class_shares), which


def contribute(
    reader: Reader, blend: Blend, cells: Any, directions: Array, which: Array
) -> tuple[Array, Array]:
    """The contributions (rows, columns) to the scores ``directions[which]``, and their bases."""
    n_columns = reader.n_sparse_columns if reader.schema is None else len(reader.schema.fields)
    _require_memory(48 * len(which) * n_columns)
    contributions, base = np.zeros((len(which), n_columns)), (directions @ blend.offsets)[which]
    features = reader.features(cells)
    sources = np.arange(n_columns) if reader.encoder is None else reader.encoder.feature_columns_
    if blend.linear is not None:
        arguments = features, blend.moments, sources, n_columns
        contributions, own_base = _linear_terms(blend.linear, *arguments, directions, which)
        base += own_base
    if blend.trees is not None:
        weighting = None if blend.classes is None else directions[which]
        terms, own_base = blend.trees._contributions(reader.tree_input(cells, features), weighting)
        own = np.arange(n_columns) if reader.schema is None else tree_columns(reader.schema)[1]
        contributions += blend.tree_weight * (terms[:, : len(own)] @ _membership(own, n_columns))
        base += blend.tree_weight * own_base
        if reader.text_model is not None:  # its scores belong to the texts, by what each adds
            texts = slice(-reader.text_model.coef.shape[1], None)
            arguments = features[:, texts], blend.moments[:, texts], sources[texts], n_columns
            shares = abs(_linear_terms(reader.text_model, *arguments, directions, which)[0])
            shares[:, np.unique(sources[texts])] += 1e-12
            total = blend.tree_weight * terms[:, len(own) :].sum(axis=1, keepdims=True)
            contributions += total * shares / shares.sum(axis=1, keepdims=True)
    return contributions, base


def _linear_terms(
    part: LinearPart,
    features: Matrix,
    moments: Array,
    sources: Array,
    n_columns: int,
    directions: Array,
    which: Array,
) -> tuple[Array, Array]:
    """Weight × (feature − its mean), summed over the features of each column."""
    by_column = _membership(sources, n_columns)
    terms, base = np.zeros((len(which), n_columns)), (directions @ part.intercept)[which]
    for power, coef in enumerate((part.coef, part.squares), 1):
        if coef is None:
            continue
        weights = directions @ coef
        if sparse.issparse(features):
            values, rows = features.copy(), which.repeat(np.diff(features.indptr))
            values.data = values.data**power * weights[rows, values.indices]
            own = (values @ by_column).toarray()
        else:
            own = (features**power * weights[which]) @ by_column
        average = ((weights * moments[power - 1]) @ by_column)[which]
        terms, base = terms + own - average, base + average.sum(axis=1)
    return terms, base


def _require_memory(n_bytes: int) -> None:
    require_memory(n_bytes, "The contributions", "Explain fewer rows at a time.")


def _membership(sources: Array, n_columns: int) -> Matrix:
    """The matrix (features, columns) that sums features by the column that they come from."""
    n = len(sources)
    return sparse.csr_array((np.ones(n), sources, np.arange(n + 1)), (n, n_columns))


def _by_word(
    model: Any, cells: Any, directions: Array, which: Array, totals: Array
) -> tuple[Array, list[Any]]:
    (text,) = model.reader_.encoder.texts_.values()
    features, means = model.reader_.features(cells), model.blend_.moments[0]
    weights, credits = directions @ model.blend_.linear.coef, []
    for row, document in enumerate(cells.texts[0].tolist()):
        amounts = (features[[row]].toarray()[0] - means) * weights[which[row]]
        credits.append(text.credit_words(document, amounts))
    position = {word: j for j, word in enumerate(dict.fromkeys(w for c in credits for w in c))}
    _require_memory(8 * len(which) * len(position))
    contributions = np.zeros((len(which), len(position) + 1))
    for row, credit in enumerate(credits):
        contributions[row, [position[word] for word in credit]] = list(credit.values())
    contributions[:, -1] = totals - contributions.sum(axis=1)
    return contributions, [*position, ABSENT_WORDS]


def _cells_as_given(reader: Reader, X: MatrixLike, names: list[Any]) -> Array:
    is_one_row = isinstance(X, dict) or (hasattr(X, "iloc") and X.ndim == 1)
    record = dict(X) if is_one_row else reader.columns and only_row(X)
    table = Table([record] if record else X)
    is_by_name = table.columns is not None and reader.columns is not None
    positions = {name: j for j, name in enumerate(table.names if is_by_name else names)}
    values = np.full((len(table), len(names)), None)
    for j, name in enumerate(names):
        if name in positions and (is_by_name or table.shape[1] == len(names)):
            values[:, j] = np.fromiter(table.column(positions[name]).tolist(), object)
    return values


def rank_evidence(model: Any, names: list[Any] | None) -> tuple[Array, list[Any]]:
    """For `top_features`: how much each feature or column speaks for each class."""
    reader, blend = model.reader_, model.blend_
    if blend.others:
        # Not at the top, as scikit-learn's pipelines would slow the start of a service.
        from fastuml._core.foreign import split_pipeline
        from fastuml._core.top_features import _evidence

        estimator, kind, _ = max(blend.others, key=lambda other: other[2])
        *steps, last = split_pipeline(estimator)
        if steps or kind == "features":
            names = list((estimator[:-1] if steps else reader.encoder).get_feature_names_out())
        return _evidence(last, names or name_columns(reader), None)
    if blend.trees is not None or blend.linear.squares is not None:
        return model._class_evidence, name_columns(reader)
    if reader.encoder is not None:
        names = list(reader.encoder.get_feature_names_out())
    elif reader.preprocess is not None or names is None:
        names = name_columns(reader)
    deviations = np.sqrt(np.maximum(blend.moments[1] - blend.moments[0] ** 2, 0))
    return (blend.linear.coef - blend.linear.coef.mean(axis=0)) * deviations, names
