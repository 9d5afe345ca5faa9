"""What the ensembles share: their list of members, and predicting by weights."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.utils import ClassifierTags, RegressorTags, get_tags
from sklearn.utils.validation import check_is_fitted

from fastuml import _data
from fastuml._core.estimator import Estimator
from fastuml._core.storage import require_array
from fastuml._data.dataset import Gate
from fastuml._data.dataset import Task as Problem
from fastuml._data.table import as_rows, take_rows
from fastuml._data.types import Array, MatrixLike, VectorLike
from fastuml.decision import known_labels, model_costs
from fastuml.ensemble._tasks import Rankings, Task, Votes, restore

COMBINATIONS = ("auto", "draw", "vote", "average")


class Ensemble(Estimator):
    """A fit installs `weights_` and everything in `_describe_members` and `seed_draws`."""

    estimators: Any
    estimators_: list[Any]
    weights_: Array
    combine_: str
    _task: dict[str, Any]
    _streams: dict[int, np.random.Generator]

    @staticmethod
    def _check_features(X: MatrixLike) -> Any:
        return as_rows(X)

    def _check_query(self, X: MatrixLike, gate: Gate | None = None) -> Any:
        return as_rows(X)  # the members check the columns

    def _find_task(self, y: VectorLike) -> Problem:
        return "classification" if self._kind() == "classifier" else "regression"

    def predict(self, X: MatrixLike) -> Array:
        """Combine the members' predictions. A draw is made afresh for each row of each call.

        Parameters
        ----------
        X : array, frame, sparse matrix or sequence of str
            The rows, as the members take them.

        Returns
        -------
        ndarray of shape (rows,)
            A label, an action or a value for each row.
        """
        return self._fitted()._predict(X, None)

    def score(self, X: MatrixLike, y: VectorLike, sample_weight: VectorLike = None) -> float:
        """Measure the accuracy, or R² for regressors. Rankers have neither.

        Parameters
        ----------
        X : array, frame, sparse matrix or sequence of str
            The rows to predict.
        y : sequence of shape (rows,)
            Their true labels or targets.
        sample_weight : sequence of float, optional
            The weight of each row.

        Returns
        -------
        float
            The score. For costs, see `fastuml.costs.expected_cost`.
        """
        model = self._fitted()
        if isinstance(restore(model._task), Rankings):
            raise ValueError(
                "A ranker's scores only order the rows of a query, so they have no accuracy or R². "
                "Its held-out loss is certificate_.risk."
            )
        if not hasattr(model, "classes_"):
            return float(r2_score(y, model.predict(X), sample_weight=sample_weight))
        errors = model_costs(model, X, y, None, known_labels([model], _data.encode_labels(y)[0]))
        weights = _data.check_sample_weight(sample_weight, len(errors))
        return 1 - float(np.average(errors, weights=weights))

    def _predict(self, X: MatrixLike, groups: Array | None) -> Array:
        task = restore(self._task).on(X)
        return task.answer((self._draw if self.combine_ == "draw" else self._pool)(task, X, groups))

    def _pool(self, task: Task, X: MatrixLike, groups: Array | None) -> Array:
        voters = self.weights_.nonzero()[0]
        predictions = (task.read(self.estimators_[j], X, groups) for j in voters)
        return task.pool(predictions, self.weights_[voters])

    def _draw(self, task: Task, X: MatrixLike, groups: Array | None) -> Array:
        rng = self._streams.get(os.getpid()) or np.random.default_rng()
        X, limits = as_rows(X), self.weights_.cumsum()
        n_rows = X.shape[0]
        if groups is not None:
            points = rng.random(groups.max() + 1)[groups]
        else:
            points = rng.random(1 if isinstance(task, Rankings) else max(n_rows, 1))
        drawn = limits.searchsorted(points * limits[-1], side="right")
        if len(chosen := np.bincount(drawn).nonzero()[0]) == 1:
            return task.read(self.estimators_[chosen[0]], X, None)
        shares, predictions = [np.flatnonzero(drawn == j) for j in chosen], []
        for j, rows in zip(chosen, shares, strict=True):
            with rows_as_given(task.read, self.estimators_[j], X, None):
                predictions.append(task.read(self.estimators_[j], take_rows(X, rows), None))
        merged = np.empty(n_rows, predictions[0].dtype)
        merged[np.concatenate(shares)] = np.concatenate(predictions)
        return merged

    def _members(self) -> dict[str, Any]:
        """`estimators` by name."""
        given = self.estimators
        if not isinstance(given, Mapping | list | tuple) or not given:
            raise ValueError(
                f"estimators must be a non-empty list or dict of models, not {given!r}."
            )
        pairs = [
            item if isinstance(item, tuple) else (f"{type(item).__name__} {j}", item)
            for j, item in enumerate(given.items() if isinstance(given, Mapping) else given)
        ]
        for pair in pairs:
            if len(pair) != 2 or isinstance(pair[1], type) or not _can_answer(pair[1]):
                raise ValueError(f"estimators holds {pair[-1]!r}, which is not a model.")
        if len(members := {str(name): member for name, member in pairs}) < len(pairs):
            raise ValueError("estimators uses a name twice.")
        return members

    def _kind(self) -> str | None:
        """Either "classifier" or "regressor". Members without tags follow the others."""
        given = self.estimators
        if type(given) is list and all(isinstance(each, ClassifierMixin) for each in given):
            return "classifier"  # building their tags would take as long as a round of Hedge
        kinds = {tags.estimator_type for tags in self._member_tags()} - {None}
        if len(kinds) > 1 or kinds - {"classifier", "regressor"}:
            raise ValueError(
                f"estimators must be all classifiers or all regressors, not {sorted(kinds)}."
            )
        return "regressor" if "regressor" in kinds else "classifier"

    def _member_tags(self) -> list[Any]:
        return [get_tags(m) for m in self._members().values() if hasattr(m, "__sklearn_tags__")]

    def _stays_fitted(self, member: Any) -> bool:
        """Whether `member` is taken as it stands, where others are cloned."""
        raise NotImplementedError

    def _copy_members(self, seed: int) -> list[Any]:
        """Copies, which nothing done to the originals can change. Unseeded clones get a seed."""
        copies, seeds = [], np.random.default_rng([seed, 1])
        for member in self._members().values():
            if not self._stays_fitted(member):
                member = clone(member)
                for name, value in member.get_params().items():
                    if value is None and name.rpartition("__")[2] == "random_state":
                        member.set_params(**{name: int(seeds.integers(2**31))})
            copies.append(deepcopy(member))
        return copies

    def _describe_members(self, members: list[Any], task: Task, combine: str) -> dict[str, Any]:
        state = {
            "estimators_": members,
            "names_": list(self._members()),
            "combine_": combine,
            "_task": task.store(),
        }
        if isinstance(task, Votes):
            state["classes_"] = task.classes
        shared = ("n_features_in_", "feature_names_in_")
        return state | {n: getattr(members[0], n) for n in shared if hasattr(members[0], n)}

    def _check_fit(self) -> None:
        require_array(self.weights_, "weights_", (len(self.estimators_),), np.float64)
        if isinstance(task := restore(self._task), Votes):
            require_array(task.costs, "costs", (len(task.labels), len(task.outcomes)), np.float64)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"_streams": {}} if "_streams" in state else state

    def __sklearn_clone__(self) -> Self:
        """Members that are used as they stand are settings, and so survive cloning."""

        def copy(item: Any) -> Any:
            if isinstance(item, Mapping):
                return {name: copy(member) for name, member in item.items()}
            if isinstance(item, list | tuple):
                return type(item)(map(copy, item))
            return (
                item if _can_answer(item) and self._stays_fitted(item) else clone(item, safe=False)
            )

        settings = self.get_params(deep=False)
        members = copy(settings.pop("estimators"))
        return type(self)(members, **{n: clone(v, safe=False) for n, v in settings.items()})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        try:
            members, tags.estimator_type = self._member_tags(), self._kind()
        except ValueError:  # `fit` reports it; printing and cloning must work meanwhile
            return tags
        if tags.estimator_type == "classifier":
            tags.classifier_tags = ClassifierTags()
        elif tags.estimator_type == "regressor":
            tags.regressor_tags = RegressorTags()
        tags.input_tags.sparse = all(own.input_tags.sparse for own in members)
        tags.input_tags.allow_nan = all(own.input_tags.allow_nan for own in members)
        tags.input_tags.positive_only = any(own.input_tags.positive_only for own in members)
        return tags


def seed_draws(seed: int) -> dict[str, Any]:
    """A seeded stream that serves only this process, and is never stored.

    A server that loads the model or forks for each request would otherwise draw the same member
    every time, and the guarantee is not for that member.
    """
    return {"_streams": {os.getpid(): np.random.default_rng([seed, 2])}}


def is_fitted(member: Any) -> bool:
    """A rule that is no scikit-learn estimator counts as fitted."""
    try:
        if hasattr(member, "__sklearn_tags__"):
            check_is_fitted(member)
    except NotFittedError:
        return False
    return True


@contextmanager
def rows_as_given(on_all_rows: Callable[..., Any], *arguments: Any) -> Iterator[None]:
    """If a part of X is refused, let the whole be, so that the message has the user's row."""
    try:
        yield
    except ValueError:
        on_all_rows(*arguments)
        raise


def _can_answer(member: Any) -> bool:
    return hasattr(member, "predict") or hasattr(member, "decision_function")
