"""`certify` for a holdout in a Dask collection."""

from typing import Any

from fastuml._data.types import CostLike, MatrixLike
from fastuml.certificates import Certificate
from fastuml.certificates.blocks import certify_blocks
from fastuml.distributed._collections import cut
from fastuml.distributed._pool import DaskPool


def certify(
    model: Any,
    X: Any,
    y: Any,
    *,
    cost: CostLike = None,
    delta: float = 0.05,
    n_models: int = 1,
    groups: Any = None,
    class_prior: Any = None,
    method: str = "auto",
    sample_weight: Any = None,
    max_weight: float | None = None,
    require: Any = None,
    X_train: MatrixLike = None,
    group_duplicates: bool = True,
) -> Certificate:
    """Bound a classifier's expected cost, from a holdout in a Dask collection.

    The rules and the result are those of `fastuml.certify`. The workers predict. For a holdout of
    numbers, the caller then needs about a hundred bytes a row. One with texts, categories, dates
    or row numbers is fetched whole, to be searched for copies.

    Parameters
    ----------
    model : fitted classifier
        Anything with `predict`.
    X : Dask array, frame or bag
        The held-out rows.
    y : Dask collection or sequence
        Their labels, cut at the same rows as `X`, or in memory.
    cost : CostMatrix, Payoff, array, dict or DataFrame, optional
        Every cost that can arise. None takes the model's own payoff, or else the error rate.
    delta : float, default=0.05
        The chance that the certificate is false.
    n_models : int, default=1
        How many models are tried on this holdout.
    groups : Dask collection or sequence, optional
        The group of each row. A group may span blocks.
    class_prior : dict, Series or sequence, optional
        Certify for this mix of classes.
    method : {"auto", "binomial", "betting", "gaffke"}, default="auto"
        The bound.
    sample_weight : Dask collection or sequence, optional
        The weight of each row.
    max_weight : float, optional
        The largest weight that any row could have.
    require : dict, optional
        Requirements to test.
    X_train : array, frame, sparse matrix or sequence of str, optional
        The training rows, in memory. With them, the holdout is fetched whole.
    group_duplicates : bool, default=True
        Allow for repeated rows being copies.

    Returns
    -------
    Certificate
        The bound and its assumptions.

    See Also
    --------
    fastuml.certificates.certify : The same for rows in memory, with each option in full.

    Examples
    --------
    >>> import dask.array as da
    >>> from sklearn.dummy import DummyClassifier
    >>> model = DummyClassifier().fit([[0]], ["ham"])
    >>> y = ["ham"] * 190 + ["spam"] * 10
    >>> round(certify(model, da.zeros((200, 1), chunks=50), y).upper, 4)
    0.0833
    """
    if y is None:
        raise ValueError("This call requires y to be passed, but the target y is None.")
    pool = DaskPool()
    return certify_blocks(
        pool,
        model,
        cut(pool, X, y=y, groups=groups, sample_weight=sample_weight),
        cost=cost,
        delta=delta,
        n_models=n_models,
        class_prior=class_prior,
        method=method,
        max_weight=max_weight,
        require=require,
        X_train=X_train,
        group_duplicates=group_duplicates,
    )
