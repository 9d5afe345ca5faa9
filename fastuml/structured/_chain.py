"""Label every item of a sequence, with the help of its neighbours' labels."""

from dataclasses import replace
from itertools import islice
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from fastuml._core.estimator import Estimator, State
from fastuml._core.storage import require_array
from fastuml._data.dataset import Dataset, check_dataset
from fastuml._data.types import Array, CostLike, MatrixLike, Seed, VectorLike
from fastuml._kernels.chain import decode
from fastuml._linear.classifier import check_rows, ready_weights
from fastuml._linear.margins import check_margins
from fastuml._linear.packing import PackedZeros
from fastuml._linear.scoring import linear_scores
from fastuml._linear.sgd import Loss, read_settings
from fastuml.costs import fit_cost, row_costs
from fastuml.structured._chain_training import fit_chain
from fastuml.structured._sentences import is_nested, join_labels, join_sequences
from fastuml.structured._sequences import check_lengths, weigh_rows

_SCORES_PER_BATCH = 1 << 16  # they stay in cache between the product and the decoding


class ChainTagger(PackedZeros, ClassifierMixin, Estimator):
    r"""A linear model of sequences of labels, decoded by Viterbi's algorithm and fitted by SGD.

    The score of labels :math:`y` for rows :math:`x` is
    :math:`\sum_t (W x_t + b)_{y_t} + \sum_t T_{y_{t-1} y_t}`, plus a weight for the first label
    and one for the last. A sequence's loss is the structured hinge,

    .. math:: \max_z \sum_t \text{cost}_{y_t z_t} + \text{score}(z) - \text{score}(y).

    It minimises the sum of these losses over the number of rows, plus `alpha` times a penalty on
    :math:`W`. A row costs O(classes × (non-zeros + classes)). In training, a sequence of more than
    128 rows is cut into pieces, each held between the true labels of its neighbours.

    Parameters
    ----------
    cost : CostMatrix, array, dict or DataFrame, optional
        ``cost[true, predicted]`` for one row; see `fastuml.costs`. By default each mistake costs 1.
    alpha : float or "auto", default="auto"
        The strength of the penalty. "auto" is light, and follows the scale of the features.
    penalty : {"l2", "l1", "group", "nuclear"}, default="l2"
        The penalty, as in `MulticlassSGD`.
    epochs : int or "auto", default="auto"
        The passes over the data.
    learning_rate : float or "auto", default="auto"
        A number gives the textbook algorithm. "auto" needs no scaler.
    average : bool, default=False
        Whether to return the mean of the weights over the steps, instead of the last weights.
    shuffle : bool, default=True
        Whether to visit the examples in a new random order in each epoch.
    random_state : int, Generator or RandomState, optional
        The seed of that order.
    n_jobs : int or None, default=-1
        The most threads to use; a large fit can use two. The result does not depend on it.
    verbose : bool, default=False
        Whether to show a progress bar with the mean loss.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The sorted labels.
    coef_ : ndarray of shape (classes, features)
        The weights :math:`W`.
    intercept_ : ndarray of shape (classes,)
        The intercepts :math:`b`.
    transitions_ : ndarray of shape (classes, classes)
        The weights ``T[previous, next]``.
    start_ : ndarray of shape (classes,)
        The weight of beginning with each class.
    end_ : ndarray of shape (classes,)
        The weight of ending with each class.
    vocabulary_ : dict
        The column of `coef_` for each feature, if X held dicts of features. Otherwise it is empty.
    alpha_ : float
        The strength of the penalty that was used.
    n_iter_ : int
        The number of epochs.
    history_ : ndarray of shape (epochs,)
        The mean loss met in each epoch, without the penalty.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (features,)
        Their names, if X was a frame whose column names are all strings.

    See Also
    --------
    fastuml.structured.StructuredSGD : The same loss for any output that you can search.

    References
    ----------
    Shalev-Shwartz and Ben-David (2014), *Understanding Machine Learning*, section 17.3.

    Examples
    --------
    Only its neighbour can tell whether "fish" is a noun or a verb.

    >>> sentences = [[{"word": word} for word in text.split()] for text in ["the fish", "we fish"]]
    >>> tagger = ChainTagger(random_state=0).fit(sentences, [["DET", "NOUN"], ["PRON", "VERB"]])
    >>> tagger.predict([[{"word": "we"}, {"word": "fish"}]])
    [['PRON', 'VERB']]
    """

    classes_: Array
    coef_: Array
    intercept_: Array
    vocabulary_: dict[str, int]
    _links: Array
    _needs_lengths: bool

    predicts_jointly = True  # so its rows are not independent, and folds must keep sequences whole
    _check_features = staticmethod(check_rows)

    def __init__(
        self,
        *,
        cost: CostLike = None,
        alpha: float | str = "auto",
        penalty: str = "l2",
        epochs: int | str = "auto",
        learning_rate: float | str = "auto",
        average: bool = False,
        shuffle: bool = True,
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.cost = cost
        self.alpha = alpha
        self.penalty = penalty
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.average = average
        self.shuffle = shuffle
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self,
        X: MatrixLike,
        y: VectorLike,
        lengths: VectorLike = None,
        sequence_weight: VectorLike = None,
    ) -> Self:
        """Fit the model, and forget any earlier fit.

        Parameters
        ----------
        X : list of sequences, or array, frame or sparse matrix of shape (rows, features)
            Each sequence as a list of dicts of features or as a matrix, or else the rows of all
            sequences, one sequence after another. In a dict, text such as ``"suffix": "ing"`` is an
            indicator, a number or bool is a value, and None is absent.
        y : list of sequences of labels, or sequence of shape (rows,)
            The labels, laid out as X is.
        lengths : sequence of int, optional
            If X is one matrix, the number of rows in each sequence. By default all form one.
        sequence_weight : sequence of float, optional
            The weight of each sequence. Those of weight zero are as if absent.

        Returns
        -------
        self
            The fitted estimator.
        """
        vocabulary: dict[str, int] = {}
        if _is_nested(X, lengths):
            X, lengths = join_sequences(X, vocabulary, learns=True)
            y = join_labels(y, lengths)
        return self._check_and_fit(X, y, sequence_weight, lengths, vocabulary=vocabulary)

    @property
    def transitions_(self) -> Array:
        """The weight of each pair of neighbouring labels."""
        return self._fitted()._links[:-1, :-1]

    @property
    def start_(self) -> Array:
        """The weight of beginning with each class."""
        return self._fitted()._links[-1, :-1]

    @property
    def end_(self) -> Array:
        """The weight of ending with each class."""
        return self._fitted()._links[:-1, -1]

    def predict(self, X: MatrixLike, lengths: VectorLike = None) -> Any:
        """Find the highest-scoring labelling of each sequence.

        Ties go to the first class, from the end of a sequence backwards.

        Parameters
        ----------
        X : list of sequences, or array, frame or sparse matrix of shape (rows, features)
            Each sequence as a list of dicts of features or as a matrix, or else the rows of all
            sequences, one sequence after another. Features that training never met are ignored.
        lengths : sequence of int, optional
            If X is one matrix, the number of rows in each sequence. A model that was fitted on
            several sequences needs them, also for a single one.

        Returns
        -------
        list of lists, or ndarray of shape (rows,)
            The labels, laid out as X is.
        """
        model = self._fitted()
        if not _is_nested(X, lengths):
            return model._decode(X, lengths)
        X, lengths = join_sequences(X, model.vocabulary_)
        labels = iter(model._decode(X, lengths).tolist() if any(lengths) else ())
        return [list(islice(labels, length)) for length in lengths]

    def score(self, X: MatrixLike, y: VectorLike, lengths: VectorLike = None) -> float:
        """Measure the accuracy per row.

        Parameters
        ----------
        X : list of sequences, or array, frame or sparse matrix of shape (rows, features)
            The sequences, as in `predict`.
        y : list of sequences of labels, or sequence of shape (rows,)
            Their true labels, laid out as X is.
        lengths : sequence of int, optional
            If X is one matrix, the number of rows in each sequence.

        Returns
        -------
        float
            The share of rows that get their true label.
        """
        model = self._fitted()
        if _is_nested(X, lengths):
            X, lengths = join_sequences(X, model.vocabulary_)
            y = join_labels(y, lengths)
        return 1 - float(row_costs(y, model._decode(X, lengths)).mean())

    def _check_dataset(  # type: ignore[override]
        self, features: Any, y: VectorLike, sequence_weight: VectorLike, lengths: VectorLike
    ) -> Dataset:
        """Each sequence is a group."""
        n_rows = features.shape[0]
        starts = check_lengths([n_rows] if lengths is None else lengths, n_rows)
        weights = weigh_rows(sequence_weight, starts, "sequence_weight")
        groups = np.arange(len(starts) - 1).repeat(np.diff(starts))
        return replace(check_dataset(features, y, "classification", weights), groups=groups)

    def _fit(self, data: Dataset, vocabulary: dict[str, int]) -> State:  # type: ignore[override]
        starts = np.append(0, np.bincount(data.groups).cumsum())  # type: ignore[arg-type]
        margins = check_margins(data, fit_cost(self.cost, data))
        state = fit_chain(data, starts, margins, read_settings(self, Loss.HINGE, self.n_jobs))
        return state | {
            "classes_": data.classes,
            "vocabulary_": vocabulary,
            "_needs_lengths": len(starts) > 2,
        }

    def _decode(self, X: MatrixLike, lengths: VectorLike) -> Array:
        features = self._check_query(X)
        n_rows, n_classes = features.shape[0], len(self.classes_)
        if lengths is None and self._needs_lengths:
            raise ValueError(
                "This ChainTagger was fitted on several sequences, so pass lengths here too. "
                f"If X is one sequence, that is lengths=[{n_rows}]."
            )
        starts = check_lengths([n_rows] if lengths is None else lengths, n_rows)
        weights = ready_weights(self)
        path, first = np.empty(n_rows, np.intp), 0
        while (top := starts[first]) < n_rows:
            last = int(starts[:-1].searchsorted(top + _SCORES_PER_BATCH // n_classes, "right"))
            bottom = starts[last]
            batch = features if bottom - top == n_rows else features[top:bottom]
            scores = linear_scores(batch, *weights)
            decode(scores, self._links, starts[first : last + 1] - top, path[top:bottom])
            first = last
        return self.classes_[path]

    def _check_fit(self) -> None:
        require_array(self.classes_, "classes_", (None,))
        require_array(self._links, "_links", (max(len(self.classes_), 2) + 1,) * 2, np.float64)
        ready_weights(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _is_nested(X: MatrixLike, lengths: VectorLike) -> bool:
    if (nested := is_nested(X)) and lengths is not None:
        raise ValueError("X already holds its sequences one by one, so leave lengths out.")
    return nested
