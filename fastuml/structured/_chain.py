"""Label every item of a sequence, with the help of its neighbours' labels."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from fastuml import _data
from fastuml._core.estimator import Estimator
from fastuml._data.fingerprint import take_fingerprint
from fastuml._data.types import Array, CostLike, MatrixLike, Seed, VectorLike
from fastuml._kernels.chain import decode
from fastuml._linear.classifier import hinge_costs, ready_weights, require_two_classes
from fastuml._linear.problem import Problem
from fastuml._linear.scoring import linear_scores
from fastuml.costs import fit_cost, row_costs
from fastuml.structured._chain_training import train_chain
from fastuml.structured._sequences import check_lengths, weigh_rows
from fastuml.structured._settings import check_settings

_SCORES_A_BATCH = 1 << 16  # they stay in cache between the product and the decoding


class ChainTagger(ClassifierMixin, Estimator):
    """A linear model of sequences of labels, decoded by Viterbi's algorithm and fitted by SGD.

    The score of labels y for rows x is Σ_t (W x[t] + b)[y[t]] + Σ_t T[y[t − 1], y[t]], plus a
    weight for the first label and one for the last. A sequence's loss is the structured hinge,

        max over z of  Σ_t cost[y[t], z[t]] + score(z) − score(y).

    It minimises the sum of these losses over the number of rows, plus ``alpha`` times a penalty
    on W. A row costs O(classes × (non-zeros + classes)). In training, a sequence of more than 128
    rows is cut into pieces, each held between the true labels of its neighbours.

    Parameters
    ----------
    cost : CostMatrix, array, dict or DataFrame, optional
        ``cost[true, predicted]`` for one row; see `fastuml.costs`. By default each mistake costs 1.
    alpha, penalty, epochs, learning_rate, average, shuffle, random_state, n_jobs, verbose
        As in `MulticlassSGD`, with a step for each sequence. The defaults need no scaler.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    coef_ : array of shape (classes, features)
    intercept_ : array of shape (classes,)
    transitions_ : array of shape (classes, classes)
        T[previous, next].
    start_, end_ : arrays of shape (classes,)
        The weights of beginning and of ending with each class.
    alpha_ : float
    n_iter_ : int
    history_ : array of shape (epochs,)
        The loss met in each epoch, per row and without the penalty.
    n_features_in_, feature_names_in_

    Examples
    --------
    The second row of each sequence looks the same, so only its neighbour can tell its label.

    >>> X = [[1, 0], [0, 0], [0, 1], [0, 0]]
    >>> tagger = ChainTagger(random_state=0).fit(X, ["q", "u", "t", "h"], lengths=[2, 2])
    >>> tagger.predict([[0, 1], [0, 0]], lengths=[2]).tolist()
    ['t', 'h']
    """

    classes_: Array
    coef_: Array
    intercept_: Array
    _links: Array
    _needs_lengths: bool
    _couples_rows = True  # so a certificate may not count them as independent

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
        n_jobs: int | None = 2,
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
        """Fit anew.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The rows of all sequences, one sequence after another.
        y : sequence of labels
            One for each row.
        lengths : sequence of int, optional
            The number of rows in each sequence. By default all rows form one.
        sequence_weight : sequence of float, optional
            One for each sequence. Those of weight zero are as if absent.
        """
        features = _data.check_features(X, allow_bytes=True)
        settings = check_settings(self, fit_intercept=True)
        n_rows, n_features = features.shape
        starts = check_lengths([n_rows] if lengths is None else lengths, n_rows)
        weights = weigh_rows(sequence_weight, starts, "sequence_weight")
        labelling = _data.check_labelling(y, n_rows, weights)
        require_two_classes(labelling)
        problem = Problem(features, labelling, hinge_costs(fit_cost(self.cost, labelling)))
        chain = train_chain(problem, starts, settings)
        self._replace_fit(
            classes_=labelling.classes,
            coef_=chain.coef,
            intercept_=chain.intercept,
            alpha_=chain.alpha,
            n_iter_=len(chain.losses),
            history_=chain.losses,
            _links=chain.links,
            _needs_lengths=len(starts) > 2,
            **_data.describe_columns(X, n_features),
            _fingerprint=take_fingerprint(features, labelling.rows),
        )
        return self

    @property
    def transitions_(self) -> Array:
        self._require_fit()
        return self._links[:-1, :-1]

    @property
    def start_(self) -> Array:
        self._require_fit()
        return self._links[-1, :-1]

    @property
    def end_(self) -> Array:
        self._require_fit()
        return self._links[:-1, -1]

    def predict(self, X: MatrixLike, lengths: VectorLike = None) -> Array:
        """The label of each row, in the highest-scoring labelling of its sequence.

        A model that was fitted on several sequences needs `lengths`, also for a single one.
        Ties go to the first class, from the end of a sequence backwards.
        """
        features = self._fitted()._check_query(X)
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
            last = int(starts[:-1].searchsorted(top + _SCORES_A_BATCH // n_classes, "right"))
            bottom = starts[last]
            batch = features if bottom - top == n_rows else features[top:bottom]
            scores = linear_scores(batch, *weights)
            decode(scores, self._links, starts[first : last + 1] - top, path[top:bottom])
            first = last
        return self.classes_[path]

    def score(self, X: MatrixLike, y: VectorLike, lengths: VectorLike = None) -> float:
        """The share of rows that are labelled rightly."""
        return 1 - float(row_costs(y, self.predict(X, lengths)).mean())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
