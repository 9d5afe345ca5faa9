"""`TableEncoder`: raw text and mixed frames, as features for a linear model."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import TransformerMixin

from fastuml._core.estimator import Estimator, State
from fastuml._core.storage import require_array
from fastuml._data import check_aligned, require_memory
from fastuml._data.dataset import Dataset
from fastuml._data.table import GAP, UNSEEN, Cells, Field, Schema, Table
from fastuml._data.table.kinds import MIN_ROWS_PER_CATEGORY
from fastuml._data.types import Array, Matrix, MatrixLike, VectorLike
from fastuml.preprocessing._scaling import DATE_PARTS, Scaling, fit_scaling, standardise
from fastuml.preprocessing._text import TextFeatures

_MAX_DENSE_CATEGORIES = 100


class TableEncoder(TransformerMixin, Estimator):
    """Turn raw text, or a table of numbers, categories, text and dates, into features.

    The encoder recognises what each column holds, and never looks at `y`. Numbers are standardised,
    a date becomes its trend, season, weekday and time of day, a category becomes an indicator, and
    a text becomes the tf-idf of its words and characters. The result is sparse if there is text or
    there are over 100 categories. :doc:`/tables` gives the rules.

    Parameters
    ----------
    kinds : dict, default=None
        The kind of any column, by its name, or by its position if the table has no names:
        "number", "date", "category", "text", "vector" or "ignore". The other columns are recognised
        from their cells.

    Attributes
    ----------
    kinds_ : dict
        The kind of every column.
    left_out_ : dict
        The reason why each ignored column is left out.
    sentinels_ : dict
        The values, such as -999, that a column was found to use for a gap.
    texts_ : dict
        The vocabulary and the tf-idf weights of each text column.
    feature_columns_ : ndarray of shape (features,)
        The position of the column that each feature comes from.
    schema_ : Schema
        All that is remembered of each column, such as its notation, unit, zone and categories.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (columns,)
        Their names, if they are all strings.

    See Also
    --------
    fastuml.workflow.learn : Reads tables in the same way, and chooses a model for them.
    fastuml.text.BagOfWords : Counts the words or characters of texts.

    Examples
    --------
    >>> from fastuml import TableEncoder
    >>> rows = [["$1,200", "red"], ["$800", "Red "], ["n/a", "blue"], ["$1,000", "blue"]]
    >>> encoder = TableEncoder().fit(rows)
    >>> encoder.kinds_
    {0: 'number', 1: 'category'}
    >>> encoder.get_feature_names_out().tolist()
    ['x0', 'x0 is missing', 'x1=blue', 'x1=red']
    >>> encoder.transform([[1000, "green"], [None, "RED"]])
    array([[0., 0., 0., 0.],
           [0., 1., 0., 1.]])
    """

    schema_: Schema
    texts_: dict[Any, TextFeatures]
    _scaling: Scaling
    # Code c of categorical column j sets the indicator `_indicators[_offsets[j] + c]`, unless -1.
    _indicators: Array
    _offsets: Array
    _n_indicators: int

    def __init__(self, kinds: Mapping[Any, str] | None = None) -> None:
        self.kinds = kinds

    @staticmethod
    def _check_features(X: MatrixLike) -> Table | Cells:
        return X if isinstance(X, Table | Cells) else Table(X)

    def fit(self, X: MatrixLike, y: VectorLike = None) -> Self:  # type: ignore[override]
        """Recognise the columns, and learn their means, categories and words.

        Parameters
        ----------
        X : frame, array, or list of rows, dicts or texts
            The training rows.
        y : array-like, default=None
            Its values are not used. A pandas index must not have the rows of `X` in another order.

        Returns
        -------
        self
            The fitted encoder.
        """
        check_aligned(X, y=y)
        return self._check_and_fit(X, None)

    def fit_transform(self, X: MatrixLike, y: VectorLike = None) -> Matrix:
        """Fit the encoder and encode the same rows, reading them once.

        Parameters
        ----------
        X : frame, array, or list of rows, dicts or texts
            The training rows.
        y : array-like, default=None
            Its values are not used. A pandas index must not have the rows of `X` in another order.

        Returns
        -------
        ndarray or CSR matrix of shape (rows, features)
            Numbers, indicators of gaps, categories and terms, in that order.
        """
        check_aligned(X, y=y)  # the next step of a pipeline no longer sees the index
        features: list[Matrix] = []
        return self._check_and_fit(X, None, out=features)._for_output(features[0])

    def transform(self, X: MatrixLike) -> Matrix:
        """Encode rows. Unseen categories and words are left out, and any cell may be missing.

        Parameters
        ----------
        X : frame, array, one dict, or list of rows, dicts or texts
            Rows with the columns that were fitted. The keys of a dict may come in any order.

        Returns
        -------
        ndarray or CSR matrix of shape (rows, features)
            Numbers, indicators of gaps, categories and terms, in that order.
        """
        model = self._fitted()
        if len(getattr(X, "shape", ())) == 2 and not isinstance(X, list | Cells):
            X = model._check_query(X)  # as in scikit-learn, a frame keeps the order of its columns
        return model._for_output(model._encode(model.schema_.read(X)))

    def get_feature_names_out(self, input_features: VectorLike = None) -> Array:
        """Name each feature. The terms of a lone text column stand by themselves.

        Parameters
        ----------
        input_features : sequence of str, default=None
            The names of the columns, if the training table had none.

        Returns
        -------
        ndarray of shape (features,)
            The names, as objects of type str.
        """
        model = self._fitted()
        names = model.schema_.columns or [f"x{j}" for j in range(model.n_features_in_)]
        if input_features is not None:
            if len(input_features) != len(names):
                raise ValueError(f"input_features should have length equal to {len(names)}.")
            if model.schema_.columns and list(map(str, input_features)) != list(map(str, names)):
                raise ValueError("input_features is not equal to feature_names_in_.")
            names = list(input_features)
        found = [f"{names[field.position]}{part}" for field, part in model._describe_features()]
        for field in model.schema_.texts:
            prefix = f"{names[field.position]}: " * (len(names) > 1)
            found += [prefix + term for term in model.texts_[field.name].names()]
        return np.array(found, object)

    @property
    def kinds_(self) -> dict[Any, str]:
        return self._fitted().schema_.kinds

    @property
    def left_out_(self) -> dict[Any, str]:
        return self._fitted().schema_.left_out

    @property
    def sentinels_(self) -> dict[Any, tuple[Any, ...]]:
        return self._fitted().schema_.sentinels

    @property
    def feature_columns_(self) -> Array:
        model = self._fitted()
        own = np.array([field.position for field, _ in model._describe_features()], np.intp)
        terms = (np.full(model.texts_[f.name].n_features, f.position) for f in model.schema_.texts)
        return np.concatenate([own, *terms])

    def _fit(self, data: Dataset, out: list[Matrix] | None = None, **options: Any) -> State:
        """`out` receives the features of the rows, as those of a text come with its vocabulary."""
        cells = Schema.fit_read(data.X, self.kinds, data.subset)
        columns = zip(cells.schema.texts, cells.texts, strict=True)
        learnt = {field.name: TextFeatures.learn(texts.tolist()) for field, texts in columns}
        texts = {name: found for name, found in learnt.items() if found is not None}
        if wordless := learnt.keys() - texts.keys():
            cells = cells.schema.without(wordless, "it has no words").read(cells)
            cells.schema.require_columns()
        sizes = np.array([len(field.categories) - UNSEEN for field in cells.schema.categories], int)
        offsets = sizes.cumsum() - sizes - UNSEEN
        uses = np.bincount((cells.codes + offsets).ravel("K"), minlength=sizes.sum())
        uses[offsets + UNSEEN] = 0
        is_kept = uses >= MIN_ROWS_PER_CATEGORY
        state = {
            "schema_": cells.schema,
            "texts_": {name: features for name, (features, _) in texts.items()},
            "_scaling": fit_scaling(cells),
            "_indicators": np.where(is_kept, is_kept.cumsum() - 1, -1),
            "_offsets": offsets,
            "_n_indicators": int(is_kept.sum()),
        }
        if out is not None:
            model = self._unfitted_copy()._as_fold_model(state, data)
            out.append(model._encode(cells, [matrix for _, matrix in texts.values()]))
        return state

    def _encode(self, cells: Cells, terms: Sequence[Matrix] | None = None) -> Matrix:
        """The features of `cells`, whatever container `set_output` asks for."""
        n_indicators = self._n_indicators
        is_dense = not cells.texts and n_indicators <= _MAX_DENSE_CATEGORIES
        numbers = standardise(cells.numbers, self._scaling, n_indicators * is_dense)
        if is_dense and not n_indicators:
            return numbers
        indicators = self._indicators.take(cells.codes + self._offsets)
        if is_dense:
            is_known = indicators >= 0
            numbers[is_known.nonzero()[0], indicators[is_known] - n_indicators] = 1
            return numbers
        blocks = [_to_csr(numbers, indicators, n_indicators)] * bool(numbers.size or n_indicators)
        if terms is None:
            columns = zip(self.texts_.values(), cells.texts, strict=True)
            terms = [features.transform(texts.tolist()) for features, texts in columns]
        blocks += terms
        return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, "csr")

    def _for_output(self, features: Matrix) -> Any:
        """A frame cannot be sparse. `set_output` records its choice in this attribute."""
        if sparse.issparse(features):
            chosen = vars(self).get("_sklearn_output_config", {})
            if chosen.get("transform", get_config()["transform_output"]) != "default":
                remedy = 'Keep them sparse, with set_output(transform="default").'
                require_memory(4 * np.prod(features.shape), "A frame of these features", remedy)
                return features.toarray()
        return features

    def _describe_features(self) -> Iterator[tuple[Field, str]]:
        """Each feature but the terms of texts: its column, and what follows that one's name."""
        numbers: list[tuple[Field, str]] = []
        for field in self.schema_.fields:
            if field.kind == "date":
                numbers += [(field, f": {part}") for part in DATE_PARTS]
            elif field.kind == "vector":
                numbers += [(field, f"[{j}]") for j in range(field.width)]
            elif field.kind == "number":
                numbers.append((field, ""))
        yield from numbers
        yield from ((numbers[j][0], f"{numbers[j][1]} is missing") for j in self._scaling["gappy"])
        for field, offset in zip(self.schema_.categories, self._offsets.tolist(), strict=True):
            keys = enumerate(("", *field.categories), offset + GAP)
            yield from ((field, f"={key}") for slot, key in keys if self._indicators[slot] >= 0)

    def _check_fit(self) -> None:
        """These positions go into a sparse matrix unchecked."""
        require_array(self._indicators, "_indicators", (None,), within=(-1, self._n_indicators))
        require_array(self._offsets, "_offsets", (len(self.schema_.categories),))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _to_csr(numbers: Array, indicators: Array, n_indicators: int) -> Matrix:
    """`numbers`, then a one at each of `indicators` that is not -1."""
    n_rows, width = numbers.shape
    values = np.concatenate([numbers, indicators >= 0], axis=1, dtype=np.float32)
    columns = np.empty(values.shape, np.int32 if values.size < 2**31 else np.int64)
    columns[:, :width], columns[:, width:] = np.arange(width), indicators + width
    is_stored = values != 0
    starts = np.zeros(n_rows + 1, columns.dtype)
    is_stored.sum(axis=1).cumsum(out=starts[1:])
    parts = values[is_stored], columns[is_stored], starts
    return sparse.csr_array(parts, (n_rows, width + n_indicators))
