"""What `learn` returns, and how it reads in a terminal and in a notebook."""

import textwrap
from dataclasses import dataclass, field
from html import escape
from typing import Any

from fastuml._core.storage import Versioned
from fastuml._data.types import Array
from fastuml.certificates._certificate import Certificate
from fastuml.validation import Diagnosis

_SHOWN_ENTRIES, _SHOWN_COLUMNS, _WIDTH = 6, 8, 88
_TITLES = {
    "number": "Numbers",
    "date": "Dates",
    "category": "Categories",
    "text": "Text",
    "ignore": "Left out",
}


@dataclass(frozen=True)
class Entry(Versioned):
    """A line of the leaderboard. The best risk is a little optimistic, as it was chosen for that.

    Attributes
    ----------
    name : str
    validation_risk, standard_error, train_risk : float
        Over the first `n_folds` folds.
    n_folds : int
        Fewer than all if the candidate was dropped for having no chance left.
    estimator : the unfitted model, without the preprocessing
    """

    name: str
    validation_risk: float
    standard_error: float
    train_risk: float
    n_folds: int
    estimator: Any = field(repr=False, compare=False)


@dataclass(frozen=True, eq=False, repr=False)
class Report(Versioned):
    """The result of `learn`. Print it. It pickles, and holds no rows of the data.

    Attributes
    ----------
    model : fitted estimator
        It takes rows as `learn` did, and was fitted on all but the holdout and, if rows recur, a
        like share of the repeats.
    leaderboard : list of Entry
        The chosen model, then the others from best to worst.
        ``pandas.DataFrame(report.leaderboard)`` makes a table of it.
    diagnosis : Diagnosis
        Of the chosen model, from the training rows alone.
    certificate : Certificate or None
        If there is none, `notes` says why.
    test_indices : array of int
        The positions in X of the held-out rows. It is empty if `test` was given.
    test_risk : float or None
        The mean loss over the held-out rows.
    loss : str
        What the risks measure: "error rate", "expected cost" or "squared error".
    n_train, n_test : int
    columns : dict
        How each column was read, if `TableEncoder` was needed.
    notes : tuple of str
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

    def __repr__(self) -> str:
        table = [[_printable(cell) for cell in row] for row in self._table()]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]).rstrip()
            for name, *figures in table
        ]
        opening, *others = (
            "\n".join(textwrap.fill(_printable(line), _WIDTH) for line in section)
            for section in self._sections()
        )
        return "\n\n".join([opening, "\n".join(lines), *others])

    def _repr_html_(self) -> str:
        def row(cells: list[str], tag: str) -> str:
            first = f'<{tag} style="text-align: left">{_html(cells[0])}</{tag}>'
            return f"<tr>{first}{''.join(f'<{tag}>{_html(c)}</{tag}>' for c in cells[1:])}</tr>"

        head, *body = self._table()
        table = f"<table>{row(head, 'th')}{''.join(row(cells, 'td') for cells in body)}</table>"
        opening, *others = (f"<p>{'<br>'.join(map(_html, s))}</p>" for s in self._sections())
        return f'<div class="tex2jax_ignore mathjax_ignore">{opening}{table}{"".join(others)}</div>'

    def _sections(self) -> list[list[str]]:
        opening = [f"Chose {self.leaderboard[0].name}, fitted on {self.n_train:,} rows."]
        chosen = self.leaderboard[0]
        finishers = (entry for entry in self.leaderboard if entry.n_folds == chosen.n_folds)
        if any(entry.validation_risk < chosen.validation_risk * (1 - 1e-9) for entry in finishers):
            opening[0] += " It is within noise of the best, and won the tie by its log loss."
        if self.certificate is not None:
            claim, *assumptions = str(self.certificate).splitlines()
            opening += [claim, " ".join(assumptions)]
        elif self.test_risk is not None:
            opening.append(
                f"The {self.loss} is {self.test_risk:.4g} on {self.n_test:,} held-out rows."
            )
        diagnosis = str(self.diagnosis).splitlines()
        return [each for each in (opening, diagnosis, self._columns(), [*self.notes]) if each]

    def _table(self) -> list[list[str]]:
        rows = [["Candidate", f"Validated {self.loss}", "In training", "Folds"]]
        for entry in self.leaderboard[:_SHOWN_ENTRIES]:
            name = entry.name if len(entry.name) <= 40 else f"{entry.name[:37]}..."
            risk = f"{_figure(entry.validation_risk, 4)} ± {_figure(entry.standard_error, 2)}"
            rows.append([name, risk, _figure(entry.train_risk, 4), str(entry.n_folds)])
        if (more := len(self.leaderboard) - _SHOWN_ENTRIES) > 0:
            rows.append([f"and {more} more", "", "", ""])
        return rows

    def _columns(self) -> list[str]:
        lines, is_mixed = [], len(self.columns) > 1 and set(self.columns.values()) != {"number"}
        for kind, title in _TITLES.items() if is_mixed else ():
            if names := [str(name) for name, its in self.columns.items() if its == kind]:
                more = len(names) - _SHOWN_COLUMNS
                rest = f" and {more:,} more" if more > 0 else ""
                lines.append(f"{title}: {', '.join(names[:_SHOWN_COLUMNS])}{rest}.")
        return lines


def _figure(value: float, digits: int) -> str:
    return f"{value:,.0f}" if 10 ** (digits - 1) <= value < 1e12 else f"{value:#.{digits}g}"


def _printable(text: str) -> str:
    """Control characters in a user's names must not steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _html(text: str) -> str:
    return escape(_printable(text))
