"""An alarm for the day on which a certificate stops being true."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastuml import _data, bounds
from fastuml._core.storage import Versioned
from fastuml._data.dataset import Dataset, check_dataset
from fastuml._data.types import Array, CostLike, MatrixLike, VectorLike
from fastuml.certificates._baseline import Baseline, measure_baseline
from fastuml.certificates._certificate import MISS_RATE, PROFIT, count, wrap
from fastuml.certificates._goal import Requirement, capped_errors
from fastuml.certificates._watch import Watch, sum_by_group

_MAX_HISTORY = 1024


@dataclass(frozen=True)
class Alarm(Versioned):
    """Evidence that new rows are no longer like the holdout. Print it for the reason.

    Parameters
    ----------
    cause : str
        "cost", a claim such as "recall" or "coverage", or, from the rows alone, "gaps", "range",
        "categories" or "decisions".
    subject : str, label or None
        The column, decision or class that it concerns.
    row : int
        How many rows the monitor had been given when the evidence sufficed.
    message : str
        The reason, as a sentence.

    See Also
    --------
    Monitor : Raises alarms.

    Examples
    --------
    >>> print(Alarm("gaps", "age", 12, "More rows have no value in the column 'age'."))
    At row 12: More rows have no value in the column 'age'.
    """

    cause: str
    subject: Any
    row: int
    message: str

    def __str__(self) -> str:
        return f"At row {self.row:,}: {self.message}"


class Monitor(Versioned):
    """Watch a released model, and raise an alarm when new rows stop being like its holdout.

    With labels it watches the certified cost and claims. With or without them, it watches each
    decision's share, and each column for gaps, unknown categories and values out of range. You may
    read `alarms` after every batch, for ever: while new rows are like the holdout, the chance of
    any alarm is at most `alpha`, plus `delta` for each of the certificate and the rates.

    It pickles, and keeps no rows. For a model from `learn`, use ``report.monitor()``.

    Parameters
    ----------
    model : fitted classifier or regressor
        Anything with `predict`, from any library.
    X : array, frame, sparse matrix or sequence of str
        Held-out rows, which show what is normal.
    y : sequence of shape (rows,), optional
        Their labels or targets. Without them, only the columns and decisions are watched.
    cost : CostMatrix, Payoff, array, dict or DataFrame, optional
        For a classifier, every cost that can arise. By default it is the model's own payoff; if
        it has none, every mistake costs 1.
    require : dict, optional
        Requirements, as in `certify`. They are watched too, if the holdout meets them.
    loss_cap : float, optional
        For a regressor with `y`: watch the squared errors, each cut off at this value.
    groups : sequence, optional
        Rows that depend on each other share a group.
    delta : float, default=0.05
        The chance that the holdout gives limits that are too low.
    alpha : float, default=0.05
        The chance of ever raising an alarm, if the limits are right.
    tolerance : float, default=0.0
        By how much the mean cost may exceed its certified bound.

    Attributes
    ----------
    alarms : list of Alarm
        Every alarm so far, in order. Each cause and subject is reported once.
    certificate : Certificate or None
        The certificate that is being watched.
    n_rows : int
        The number of rows that `update` has been given.

    See Also
    --------
    certify : The bound that a monitor watches.

    References
    ----------
    The test follows Podkopaev and Ramdas (2022), and Shin, Ramdas and Rinaldo (2022).

    Examples
    --------
    >>> import numpy as np
    >>> from fastuml import GaussianNB
    >>> X = np.random.default_rng(0).normal(size=(3000, 2))
    >>> y = X[:, 0] > 0
    >>> monitor = Monitor(GaussianNB().fit(X[:1000], y[:1000]), X[1000:2000], y[1000:2000])
    >>> monitor.update(X[2000:2500], y[2000:2500]).alarms
    []
    >>> monitor.update(X[2500:], ~y[2500:]).alarms[0].cause
    'cost'
    """

    def __init__(
        self,
        model: Any,
        X: MatrixLike,
        y: VectorLike = None,
        *,
        cost: CostLike = None,
        require: Any = None,
        loss_cap: float | None = None,
        groups: VectorLike = None,
        delta: float = 0.05,
        alpha: float = 0.05,
        tolerance: float = 0.0,
    ) -> None:
        baseline = measure_baseline(model, X, y, groups, cost, require, loss_cap, delta)
        self._start(model, baseline, alpha, tolerance)

    @classmethod
    def from_baseline(
        cls, model: Any, baseline: Baseline, *, alpha: float = 0.05, tolerance: float = 0.0
    ) -> Self:
        """Start a monitor from what `learn` recorded of its holdout.

        Parameters
        ----------
        model : fitted estimator
            The model of the report.
        baseline : Baseline
            The summary that the report keeps.
        alpha : float, default=0.05
            The chance of ever raising an alarm, if the limits are right.
        tolerance : float, default=0.0
            By how much the mean cost may exceed its certified bound.

        Returns
        -------
        Monitor
            A monitor that has seen no rows.
        """
        monitor = cls.__new__(cls)
        monitor._start(model, baseline, alpha, tolerance)
        return monitor

    def _start(self, model: Any, baseline: Baseline, alpha: float, tolerance: float) -> None:
        alpha = _data.check_real(alpha, "alpha", above=0, below=1)
        tolerance = _data.check_real(tolerance, "tolerance", at_least=0)
        goal, certificate, n_signs = baseline.goal, baseline.certificate, len(baseline.rates)
        self.model, self.certificate, self._baseline = model, certificate, baseline
        self.alarms, self.n_rows = list[Alarm](), 0
        self._history, self._n_updates = list[list[float]](), 0

        self._limit, self._claims = None, []
        if certificate is not None and certificate.measure != MISS_RATE:
            self._limit = certificate.upper + tolerance
        if certificate is not None and certificate.met:
            self._claims = [Requirement(c.name, c.label, c.target) for c in certificate.claims]
        log_size = np.log(max(n_signs, 1))
        self._sign_limits = bounds.kl_upper(
            baseline.rates, baseline.n, goal.delta, log_size=log_size
        )
        # A row may come twice, first without its label. So each way has tests of its own.
        self._watches = {
            "outcomes": Watch.start((self._limit is not None) + len(self._claims), alpha / 2),
            "labelled": Watch.start(n_signs, alpha / 4),
            "unlabelled": Watch.start(n_signs, alpha / 4),
        }

    @property
    def limit(self) -> float | None:
        """The mean loss that is being watched for: the certified bound plus the tolerance."""
        return self._limit

    @property
    def history(self) -> dict[str, Array]:
        """The course so far, as arrays with an entry for each update, or run of updates.

        "rows" is `n_rows` after it. "loss" is its mean loss, or the miss rate of a regressor with
        no cap, and is NaN without labels. "loss_evidence" and "input_evidence" are the highest
        evidence against the certificate, and from the rows alone. An alarm is raised at 1.
        """
        rows, total, n_labelled, *evidence = np.reshape(self._history, (-1, 5)).T
        loss = np.divide(total, n_labelled, out=np.full(len(rows), np.nan), where=n_labelled > 0)
        named = dict(zip(["loss_evidence", "input_evidence"], evidence, strict=True))
        return {"rows": rows.astype(np.int64), "loss": loss, **named}

    def update(
        self,
        X: MatrixLike,
        y: VectorLike = None,
        *,
        groups: VectorLike = None,
        sample_weight: VectorLike = None,
    ) -> Self:
        """Take in a batch of new rows. A batch that is refused leaves the monitor as it was.

        Parameters
        ----------
        X : array, frame, sparse matrix, sequence of str, or records
            The rows, in the order in which they came, and as the model takes them.
        y : sequence of shape (rows,), optional
            Their labels or targets. When those come late, pass the rows a second time, with them.
        groups : sequence, optional
            The group of each row, which is needed if the holdout had groups. Give each group whole.
        sample_weight : sequence of float, optional
            The weight of each row, if the certificate is weighted.

        Returns
        -------
        self
            The monitor, whose `alarms` may have grown.
        """
        goal, signs = self._baseline.goal, self._baseline.signs
        _data.check_aligned(X, y=y, sample_weight=sample_weight, groups=groups)
        if groups is None and self._baseline.has_groups:
            raise ValueError(
                "The holdout was counted in groups, so pass the groups of these rows too. Taken "
                "one by one, the rows of one unusual group would raise a false alarm."
            )
        predicted = self.model.predict(X)
        task = None if y is None else "regression" if goal.labels is None else "classification"
        y = [y] if np.isscalar(y) else y
        data = check_dataset(predicted, y, task, sample_weight, groups)  # type: ignore[arg-type]
        choices = None if goal.labels is None else goal.encode_decisions(predicted)
        cells = None
        if signs.ranges is not None:
            cells = signs.schema.read(X, ignore_extra=True) if signs.schema else _numbers(X)
        shown = np.hstack([np.empty((len(predicted), 0), bool), *signs.find(cells, choices)])

        sizes = 1 if data.groups is None else np.bincount(data.groups)[:, None]
        means = shown if data.groups is None else sum_by_group(shown, data.groups) / sizes
        stream, watches = "unlabelled" if y is None else "labelled", dict(self._watches)
        watches[stream], firsts = watches[stream].after(means, self._sign_limits)
        found = self._explain_signs(firsts, shown, watches[stream].evidence)
        total = n_labelled = 0.0
        if y is not None and len(watches["outcomes"].evidence):
            values, counts, limits = self._outcomes(X, data)
            relative = _towards_limits(values, counts, limits, data, self._baseline.max_weight)
            watches["outcomes"], firsts = watches["outcomes"].after(relative, limits)
            found += self._explain_outcomes(firsts, values, counts)
            n_labelled = len(values)
            total = values[:, 0].sum() + n_labelled * goal.possible.least

        ends = np.arange(1, len(predicted) + 1) if data.groups is None else np.cumsum(sizes)
        reported = {(alarm.cause, alarm.subject) for alarm in self.alarms}
        for unit, cause, subject, message in sorted(found, key=lambda each: each[0]):
            if (cause, subject) not in reported:
                reported.add((cause, subject))
                self.alarms.append(Alarm(cause, subject, self.n_rows + int(ends[unit]), message))
        self._watches, self.n_rows = watches, self.n_rows + len(predicted)
        evidence = [float(watches[name].evidence.max(initial=0)) for name in ("outcomes", stream)]
        self._record([self.n_rows, float(total), n_labelled, *evidence])
        return self

    def _outcomes(self, X: MatrixLike, data: Dataset) -> tuple[Array, Array, Array]:
        """Each test's non-negative value in each row, whether the row counts, and the limits."""
        goal, predicted, every = self._baseline.goal, data.X, np.ones(len(data.y), bool)
        columns = []
        if goal.labels is not None:
            truths, choices = goal.encode(data, predicted)
        if self._limit is not None:
            if goal.labels is None:
                losses = capped_errors(predicted, data.y, goal.possible.greatest)
            else:
                losses = goal.losses(truths, choices, goal.amounts(X))
            least = goal.possible.least
            columns.append((losses - least, every, max(self._limit - least, 1e-300)))
        for claim in self._claims:
            if claim.name != "coverage":
                counts, fails = goal.judge(claim, truths, choices)
            elif goal.labels is None:
                low, high = np.moveaxis(self.model.predict_interval(X), -1, 0)
                is_missed = (data.y < low) | (data.y > high)
                counts, fails = every, is_missed.reshape(len(every), -1).any(axis=1)
            else:
                is_label = data.labels[data.y][:, None] == np.asarray(self.model.classes_)
                counts, fails = every, ~(self.model.predict_set(X) & is_label).any(axis=1)
            columns.append((fails.astype(np.float64), counts, claim.allowed))
        values, masks, limits = zip(*columns, strict=True)
        return np.column_stack(values), np.column_stack(masks), np.array(limits)

    def _explain_signs(self, firsts: Array, shown: Array, evidence: Array) -> list[Any]:
        if not (firsts >= 0).any():
            return []
        signs, found = self._baseline.signs.describe(), []
        for j in sorted(np.flatnonzero(firsts >= 0), key=lambda j: -evidence[j]):
            cause, subject, what = signs[j]
            message = (
                f"More rows {what}: {shown[:, j].mean():.1%} of this batch, against "
                f"{self._baseline.rates[j]:.1%} of the holdout."
            )
            found.append((firsts[j], cause, subject, message))
        return found

    def _explain_outcomes(self, firsts: Array, values: Array, counts: Array) -> list[Any]:
        goal, found = self._baseline.goal, []
        tests = [None] * (self._limit is not None) + self._claims
        for j in np.flatnonzero(firsts >= 0):
            mean, claim = (values[:, j] @ counts[:, j]) / max(counts[:, j].sum(), 1), tests[j]
            if claim is None:
                assert self._limit is not None
                cause, subject, name, is_cap = "cost", None, goal.measure, goal.measure != PROFIT
                sign = 1 if is_cap else -1
                limit, mean = sign * self._limit, sign * (mean + goal.possible.least)
            else:
                cause, subject, name = claim.name, claim.label, str(claim)
                is_cap = claim.name == "share"
                limit, mean = claim.target, mean if is_cap else 1 - mean
            change = "risen above" if is_cap else "fallen below"
            message = f"The {name} has {change} {limit:.4g}. In this batch it is {mean:.4g}."
            found.append((firsts[j], cause, subject, message))
        return found

    def _record(self, entry: list[float]) -> None:
        """Keep the history short, by merging runs of updates that double in length."""

        def merged(first: list[float], second: list[float]) -> list[float]:
            sums = first[1] + second[1], first[2] + second[2]
            return [second[0], *sums, *map(max, first[3:], second[3:])]

        run = 1 << (self._n_updates // _MAX_HISTORY).bit_length()
        if self._n_updates % run:
            entry = merged(self._history.pop(), entry)
        elif len(self._history) == _MAX_HISTORY:
            self._history = list(map(merged, self._history[::2], self._history[1::2]))
        self._history.append(entry)
        self._n_updates += 1

    def __repr__(self) -> str:
        alarms = count(len(self.alarms), "alarm") if self.alarms else "no alarm"
        head = f"Monitor with {alarms} after {count(self.n_rows, 'row')}."
        return "\n".join([head, *(wrap(str(alarm)) for alarm in self.alarms)])


def _numbers(X: MatrixLike) -> Array:
    cells = X.toarray() if hasattr(X, "toarray") else np.asarray(X, np.float64)
    return cells.reshape(len(cells), -1)


def _towards_limits(
    values: Array, counts: Array, limits: Array, data: Dataset, max_weight: float | None
) -> Array:
    """Each unit's mean values, drawn towards the limits as far as it lacks weight."""
    if (data.weights is None) != (max_weight is None):
        raise ValueError("Pass sample_weight with y if, and only if, the certificate is weighted.")
    weights = counts.astype(np.float64)
    if data.weights is not None and max_weight is not None:
        _data.check_real(float(data.weights.max()), "sample_weight", at_most=max_weight)
        weights *= data.weights[:, None] / max_weight
    excess = sum_by_group(weights * (values - limits), data.groups)
    return np.asarray(limits + excess / sum_by_group(counts, data.groups).clip(min=1))
