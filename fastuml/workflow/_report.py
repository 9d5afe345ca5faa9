"""What `learn` returns."""

from dataclasses import dataclass, field
from typing import Any

from fastuml._core.storage import Versioned
from fastuml._data.types import Array
from fastuml.certificates import Baseline, Certificate, Monitor
from fastuml.validation import Diagnosis
from fastuml.workflow._performance import Performance
from fastuml.workflow._rendering import render_html, render_text


@dataclass(frozen=True)
class Entry(Versioned):
    """A line of the leaderboard. The best risk is a little optimistic, as it was chosen for that.

    Parameters
    ----------
    name : str
        The candidate, with the parameters that set it apart.
    validation_risk : float
        Its risk on held-out folds, after calibration. If it ran on fewer folds than the winner,
        this is the winner's risk plus their difference on those folds, so all entries compare.
        The report prints "tie" for a loser whose risk is no higher, as such a lead is within noise.
    standard_error : float
        The standard error of its risk on its own folds.
    train_risk : float
        Its risk on a sample of each fold's training rows.
    n_folds : int
        The folds that it ran on before it won or was dropped.
    estimator : estimator or list of estimators
        The unfitted model, or the members of a blend, without any preprocessing.
    log_loss : float or None
        For a classifier, its validated log loss, which settles ties.
    """

    name: str
    validation_risk: float
    standard_error: float
    train_risk: float
    n_folds: int
    estimator: Any = field(repr=False, compare=False)
    log_loss: float | None = field(default=None, repr=False)


@dataclass(frozen=True, eq=False, repr=False)
class Report(Versioned):
    """The result of `learn`. Print it, or show it in a notebook.

    It can be pickled, and holds no rows of the data.

    Parameters
    ----------
    model : LearnedModel
        The fitted model. It never saw the holdout.
    leaderboard : list of Entry
        The chosen model, then the others from best to worst.
        ``pandas.DataFrame(report.leaderboard)`` makes a table of it.
    diagnosis : Diagnosis
        What limits the model and what to do next, from the training rows alone.
    certificate : Certificate or None
        The guarantee. If there is none, `notes` says why.
    test_indices : ndarray of int
        The positions in X of the held-out rows. It is empty if `test` was given.
    test_risk : float or None
        The mean loss on the holdout.
    loss : str
        What the risks measure: "error rate", "expected cost", "negated profit" or "squared error".
    n_train : int
        The number of training rows.
    n_test : int
        The number of held-out rows.
    columns : dict
        The kind that each column was read as.
    notes : tuple of str
        Further findings, such as why a column was left out.
    performance : Performance or None
        The share of each decision, recall and precision, or the errors of a regression.
    baseline : object or None
        The summary of the holdout with which `monitor` compares new rows.

    See Also
    --------
    learn : Make a report.
    """

    model: Any
    leaderboard: list[Entry]
    diagnosis: Diagnosis
    certificate: Certificate | None
    test_indices: Array
    test_risk: float | None
    loss: str
    n_train: int
    n_test: int
    columns: dict[Any, str]
    notes: tuple[str, ...]
    performance: Performance | None = None
    baseline: Baseline | None = None

    def monitor(self, *, alpha: float = 0.05, tolerance: float = 0.0) -> Monitor:
        """Start to watch the model, for signs that its certificate has stopped being true.

        Parameters
        ----------
        alpha : float, default=0.05
            The chance of ever raising a false alarm, however often the monitor is checked.
        tolerance : float, default=0.0
            How far the mean loss may rise above the certified bound without an alarm.

        Returns
        -------
        Monitor
            A new monitor. Pass each batch of rows, with any labels, to its `update`.
        """
        if self.baseline is None:
            raise ValueError(
                "A monitor compares new rows with the holdout, of which this report has no "
                "summary. Run learn again, with a test_size above 0."
            )
        return Monitor.from_baseline(self.model, self.baseline, alpha=alpha, tolerance=tolerance)

    def __repr__(self) -> str:
        return render_text(self)

    def _repr_html_(self) -> str:
        return render_html(self)
