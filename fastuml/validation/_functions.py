"""A function for each thing that a `Validator` does."""

from collections.abc import Iterable
from typing import Any

from fastuml._data.types import CostLike, MatrixLike, VectorLike
from fastuml.validation._curves import Curve, join_curve
from fastuml.validation._diagnosis import Diagnosis
from fastuml.validation._losses import LossLike
from fastuml.validation._results import Validation
from fastuml.validation._validator import Validator, with_parameters


def cross_validate(
    estimator: Any,
    X: MatrixLike,
    y: VectorLike = None,
    *,
    cv: Any = 5,
    cost: CostLike = None,
    loss: LossLike = None,
    sample_weight: VectorLike = None,
    groups: VectorLike = None,
    n_jobs: int | None = -1,
) -> Validation:
    """Estimate the risk of a classifier, regressor or density, ours or anyone's.

    Parameters
    ----------
    estimator : estimator or Pipeline
        The model to validate. It is left as it is.
    X : array, frame, sparse matrix or sequence
        The rows, as the estimator takes them.
    y : sequence of shape (rows,), default=None
        The label or target of each row. A density needs none.
    cv : int, float, "loo", splitter or iterable of splits, default=5
        An integer is that many folds, and a float holds out that share once. Both shuffle with a
        fixed seed, stratify labels and keep groups whole. "loo" leaves out each row, or group.
    cost : CostMatrix, Payoff, array, dict or DataFrame, default=None
        The cost by which decisions are judged. None is the estimator's own `cost` if it has one,
        and otherwise the error rate.
    loss : {"cost", "squared", "log"} or function, default=None
        By default "cost" for a classifier, "squared" for a regressor and "log" for a density. A
        function takes ``(y, predicted)`` and returns the loss of each row.
    sample_weight : sequence of float, default=None
        Weighs both the fits and the risks. Rows of weight zero are as if absent.
    groups : sequence, default=None
        Rows of one group are never on both sides of a fold.
    n_jobs : int, default=-1
        The number of threads, or of workers of an active joblib backend. With -1, fastuml's own
        models use every core, and others run one at a time. The result does not depend on it.

    Returns
    -------
    Validation
        The training and validation risk, with a standard error.

    See Also
    --------
    Validator : Validate many estimators on the same folds.
    RiskSearchCV : Choose parameters by validated risk.

    References
    ----------
    Nadeau and Bengio (2003), "Inference for the generalization error".

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastuml.naive_bayes import GaussianNB
    >>> cross_validate(GaussianNB(), *load_iris(return_X_y=True))
    Validation(train_risk=0.03833, validation_risk=0.04667, standard_error=0.03)
    """
    validator = Validator(
        X,
        y,
        cv=cv,
        cost=cost,
        loss=loss,
        sample_weight=sample_weight,
        groups=groups,
        n_jobs=n_jobs,
        keep_steps=False,
    )
    return validator.validate([estimator])[0]


def learning_curve(
    estimator: Any, X: MatrixLike, y: VectorLike = None, *, sizes: VectorLike = None, **options: Any
) -> Curve:
    """Trace the training and validation risk against the number of training rows.

    Within a fold, the training sets are nested and stratified, however the rows are sorted.

    Parameters
    ----------
    estimator : estimator or Pipeline
        The model to validate. It is left as it is.
    X : array, frame, sparse matrix or sequence
        The rows, as the estimator takes them.
    y : sequence of shape (rows,), default=None
        The label or target of each row. A density needs none.
    sizes : sequence of int or of float, default=None
        Numbers of rows, or shares of a training fold. By default they double from 1/16 of it.
    **options : dict
        The options of `cross_validate`, and `max_train_rows` as in `Validator`.

    Returns
    -------
    Curve
        The risks at each size.

    See Also
    --------
    fastuml.plot.learning_curve : Draw the result.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastuml.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> learning_curve(GaussianNB(), X, y).values.tolist()
    [15, 30, 60, 120]
    """
    return Validator(X, y, keep_steps=False, **options).learning_curve(estimator, sizes)


def validation_curve(
    estimator: Any,
    X: MatrixLike,
    y: VectorLike = None,
    param_name: str = "alpha",
    param_range: Iterable[Any] = (),
    **options: Any,
) -> Curve:
    """Trace the training and validation risk against one parameter.

    Parameters
    ----------
    estimator : estimator or Pipeline
        The model to validate. It is left as it is.
    X : array, frame, sparse matrix or sequence
        The rows, as the estimator takes them.
    y : sequence of shape (rows,), default=None
        The label or target of each row. A density needs none.
    param_name : str, default="alpha"
        The parameter to vary.
    param_range : iterable, default=()
        Its values.
    **options : dict
        The options of `cross_validate`, and `max_train_rows` as in `Validator`.

    Returns
    -------
    Curve
        The risks at each value.

    See Also
    --------
    fastuml.plot.validation_curve : Draw the result.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastuml.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> curve = validation_curve(GaussianNB(), X, y, "var_smoothing", [1e-9, 100])
    >>> int(curve.validation_risk.argmin())
    0
    """
    if not (values := list(param_range)):
        raise ValueError(f"param_range must hold the values of {param_name} to try.")
    candidates = [with_parameters(estimator, {param_name: value}) for value in values]
    results = Validator(X, y, keep_steps=False, **options)._validate_variants(estimator, candidates)
    return join_curve(param_name, values, results)


def diagnose(
    estimator: Any,
    X: MatrixLike,
    y: VectorLike = None,
    *,
    target_risk: float | None = None,
    **options: Any,
) -> Diagnosis:
    """Say whether a model underfits or overfits, and what would lower its risk.

    Each question is put to the test: the model is refitted on half the rows, and is compared with
    boosted trees and with a weaker penalty.

    Parameters
    ----------
    estimator : estimator or Pipeline
        The model to validate. It is left as it is.
    X : array, frame, sparse matrix or sequence
        The rows, as the estimator takes them.
    y : sequence of shape (rows,), default=None
        The label or target of each row. A density needs none.
    target_risk : float, default=None
        The risk that would be good enough.
    **options : dict
        The options of `cross_validate`, and `max_train_rows` as in `Validator`.

    Returns
    -------
    Diagnosis
        The verdict, its evidence, and what to do next.

    See Also
    --------
    learning_curve : The risk at several numbers of rows.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastuml.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> diagnose(GaussianNB(), X, y).verdict
    'good'
    """
    return Validator(X, y, **options).diagnose(estimator, target_risk=target_risk)
