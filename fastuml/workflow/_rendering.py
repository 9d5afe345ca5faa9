"""How a `Report` reads in a terminal and in a notebook."""

import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastuml.validation import figure, shown_as
from fastuml.workflow._text import as_html, list_names, printable

_SHOWN_ENTRIES, _SHOWN_COLUMNS, _SHOWN_CLASSES = 6, 8, 10
_WIDTH, _NAME_WIDTH = 88, 46
_KINDS = {
    "number": "Numbers",
    "vector": "Vectors",
    "date": "Dates",
    "category": "Categories",
    "text": "Text",
    "ignore": "Left out",
}
_HOLDOUT, _SEARCH = "What the model does", "The search"
_CELL = "padding: 2px 10px; text-align: right; white-space: nowrap"
_CAPTION = "caption-side: bottom; font-size: 85%"
_SIDE_BY_SIDE = "display: flex; flex-wrap: wrap; gap: 0 3em; align-items: start"


class Section(NamedTuple):
    """Paragraphs, then a table whose first row is its head. Only a page shows the title."""

    title: str
    paragraphs: list[str]
    table: list[list[str]]


def render_text(report: Any) -> str:
    def lines(section: Section) -> Iterator[str]:
        for paragraph in section.paragraphs:
            yield textwrap.fill(printable(paragraph), _WIDTH, break_on_hyphens=False)
        table = [[printable(cell) for cell in row] for row in section.table]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for name, *figures in table:
            yield "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]).rstrip()

    return "\n\n".join("\n".join(lines(section)) for section in _sections(report))


def render_html(report: Any) -> str:
    parts = []
    for number, (title, paragraphs, table) in enumerate(_sections(report)):
        texts = list(map(as_html, paragraphs))
        if number == 0:
            texts[0] = f"<strong>{texts[0]}</strong>"
        parts += [_heading(title), *(f'<p style="margin: 0.3em 0">{text}</p>' for text in texts)]
        tables = [_table([list(map(as_html, row)) for row in table])] if table else []
        if title == _HOLDOUT:
            tables += _confusion(report)
        parts.append(f'<div style="{_SIDE_BY_SIDE}">{"".join(tables)}</div>')
        if title == _SEARCH:
            parts += _importances(report)
    body = "".join(parts)
    return f'<div class="tex2jax_ignore mathjax_ignore" style="max-width: 56em">{body}</div>'


def _sections(report: Any) -> list[Section]:
    sections = [
        Section("Certificate", list(_claims(report)), []),
        _holdout(report),
        _search(report),
        Section("Diagnosis", str(report.diagnosis).splitlines(), []),
        Section("Columns and notes", [*_kinds(report), *report.notes], []),
    ]
    return [section for section in sections if section.paragraphs]


def _claims(report: Any) -> Iterator[str]:
    if (certificate := report.certificate) is None:
        if report.test_risk is not None:
            yield f"The {report.loss} is {report.test_risk:.4g} on {report.n_test:,} held-out rows."
        return
    *claims, assumptions = certificate.paragraphs()
    yield from claims
    if certificate.constant is not None:
        name, sign = shown_as(report.loss)
        decision = certificate.constant_decision
        decision = figure(decision, 4) if report.loss == "squared error" else repr(decision)
        yield (
            f"The best constant decision, always {decision}, has a measured {name} of "
            f"{figure(sign * certificate.constant, 4)}."
        )
    yield assumptions


def _holdout(report: Any) -> Section:
    title, found = _HOLDOUT, report.performance
    if found is None:
        return Section(title, [], [])
    if found.shares is None:
        sentence = (
            f"On the holdout, the RMSE is {figure(found.rmse, 4)}, the MAE is "
            f"{figure(found.mae, 4)} and R² is {found.r2:.3f}."
        )
        if np.isfinite(found.interval_width):
            sentence += f" The median interval is {figure(found.interval_width, 4)} wide."
        return Section(title, [sentence], [])
    classes, sentence = list(found.recall), "On the holdout"
    actions = [name for name in found.shares if name not in found.recall]
    columns = {"Share": found.shares, "Recall": found.recall, "Precision": found.precision}
    if any(name not in found.shares for name in classes):  # a payoff's decisions are no classes
        shares = (f"{_shorten(name)} {_percent(share)}" for name, share in found.shares.items())
        sentence += f", the decisions are {', '.join(shares)}. For each class's best decision"
        actions, _ = [], columns.pop("Share")
    if len(classes) > _SHOWN_CLASSES:
        classes = sorted(classes, key=lambda name: np.nan_to_num(found.recall[name], nan=2))
        sentence += f", for the {_SHOWN_CLASSES} of {len(classes):,} classes with the lowest recall"
    names = [*classes[:_SHOWN_CLASSES], *actions]
    rows = [[_shorten(n), *(_percent(each.get(n)) for each in columns.values())] for n in names]
    return Section(title, [f"{sentence}:"], [["", *columns], *rows])


def _search(report: Any) -> Section:
    """The winner is within noise of the least risk, so a lower figure than its own is no lead."""
    (name, sign), (chosen, *others) = shown_as(report.loss), report.leaderboard
    sentence = f"Chose {chosen.name}, fitted on {report.n_train:,} rows."
    has_log_loss = chosen.log_loss is not None
    rows = [["Candidate", name.capitalize(), *["Log loss"] * has_log_loss, "Folds"]]
    for entry in report.leaderboard[:_SHOWN_ENTRIES]:
        risk = f"{figure(sign * entry.validation_risk, 4)} ± {figure(entry.standard_error, 2)}"
        is_tied = entry is not chosen and entry.validation_risk <= chosen.validation_risk
        figures = [
            "tie" if is_tied else risk,
            *([figure(entry.log_loss, 4)] if has_log_loss else []),
        ]
        rows.append([_shorten(entry.name), *figures, str(entry.n_folds)])
    if any(row[1] == "tie" for row in rows):
        rule = "the lower log loss, or else to " * has_log_loss
        sentence += f" A tie is within noise of it, and goes to {rule}the simpler model."
    if (more := len(others) + 1 - _SHOWN_ENTRIES) > 0:
        rows.append([f"and {more} more", *[""] * (len(rows[0]) - 1)])
    return Section(_SEARCH, [sentence], rows)


def _kinds(report: Any) -> Iterator[str]:
    if len(report.columns) == 1 or set(report.columns.values()) == {"number"}:
        return
    for kind, title in _KINDS.items():
        names = [name for name, its in report.columns.items() if its == kind]
        if names and not any(note.startswith(title) for note in report.notes):
            yield f"{title}: {list_names(names)}."


def _confusion(report: Any) -> list[str]:
    """The redder a cell, the more it adds to the loss. A green one earns a profit."""
    found = report.performance
    if found.confusion is None:
        return []
    largest = abs(found.confusion_costs).max() or 1

    def cell(share: float, cost: float) -> str:
        colour = f"{'214, 39, 40' if cost > 0 else '44, 160, 44'}, {0.6 * abs(cost) / largest:.2f}"
        style = f"display: block; margin: -2px -10px; padding: 2px 10px; background: rgba({colour})"
        return f'<span style="{style}">{_percent(share) if share else "·"}</span>'

    rows = [["True \\ decided", *(as_html(_shorten(name)) for name in found.shares)]]
    for name, *row in zip(found.recall, found.confusion, found.confusion_costs, strict=True):
        rows.append([as_html(_shorten(name)), *map(cell, *row)])
    caption = "The share of all rows in each cell. The redder, the more it costs in all."
    return [_table(rows, f'<caption style="{_CAPTION}">{caption}</caption>')]


def _importances(report: Any) -> list[str]:
    shares = getattr(report.model, "feature_importances_", None)
    if report.performance is None or shares is None or len(shares) < 2:
        return []
    names, rows = list(report.columns) or range(len(shares)), []
    for j in np.argsort(-shares, kind="stable")[: min(_SHOWN_COLUMNS, np.count_nonzero(shares))]:
        style = f"width: {16 * shares[j] / shares.max():.1f}em; height: 0.8em; background: #1f77b4"
        bar = f'<div style="{style}"></div>'
        rows.append([as_html(_shorten(names[j])), _percent(shares[j]), bar])
    return [_heading("The most important columns"), _table([["Column", "Share", ""], *rows])]


def _heading(title: str) -> str:
    return f'<h4 style="margin: 1em 0 0.3em">{title}</h4>'


def _table(rows: list[list[str]], caption: str = "") -> str:
    """The cells and the caption are already HTML."""

    def line(cells: list[str], tag: str) -> str:
        styles = [f"{_CELL}; text-align: left", *[_CELL] * (len(cells) - 1)]
        pairs = zip(styles, cells, strict=True)
        inner = "".join(f'<{tag} style="{style}">{cell}</{tag}>' for style, cell in pairs)
        return f"<tr>{inner}</tr>"

    body = "".join(line(cells, "td") for cells in rows[1:])
    style = "border-collapse: collapse; margin: 0.3em 0"
    return f'<table style="{style}">{caption}{line(rows[0], "th")}{body}</table>'


def _percent(share: float | None) -> str:
    return "" if share is None else "-" if np.isnan(share) else f"{share:.1%}"


def _shorten(name: Any) -> str:
    text = str(name)
    return text if len(text) <= _NAME_WIDTH else f"{text[: _NAME_WIDTH - 3]}..."
