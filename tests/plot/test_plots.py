"""Each picture is rendered, and what it drew is compared with the numbers behind it."""

import io
import runpy
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot, rc_context
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from scipy import sparse

from fastuml import (
    GaussianNB,
    Monitor,
    MultinomialNB,
    Ridge,
    bounds,
    cost_matrix,
    expected_cost,
    learn,
    payoff_matrix,
    plot,
)
from fastuml.selection import BackwardSelector, ForwardSelector
from fastuml.validation import RiskSearchCV, learning_curve, validation_curve

AWKWARD = ["$5 or $10", "_x", r"$\nonsense{$"]
R = np.array([[0, 2, 8, 5, 7], [12, 6, 2, 5, 9]])


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()


@pytest.fixture
def data(rng):
    codes = np.arange(120) % 3
    X = pd.DataFrame(rng.normal(size=(120, 3)) + 3 * np.eye(3)[codes], columns=AWKWARD)
    return X, np.array(AWKWARD)[codes]


def legend_of(ax):
    legend = ax.get_legend()
    return [text.get_text() for text in legend.get_texts()]


def line_of(ax, marker):
    [line] = [line for line in ax.lines if line.get_marker() == marker]
    return line.get_xydata()


def several_curves(X, y, ax):
    for name in AWKWARD:
        plot.learning_curve(learning_curve(GaussianNB(), X, y), label=name, ax=ax)
    return ax


PICTURES = {
    "curves": several_curves,
    "selection": lambda X, y, ax: plot.selection_path(ForwardSelector().fit(X, y), ax=ax),
    "confusion": lambda X, y, ax: plot.confusion_matrix(y, np.roll(y, 1), ax=ax),
    "bounds": lambda X, y, ax: plot.bounds(dict.fromkeys(AWKWARD, bounds.hoeffding), ax=ax),
    "set": lambda X, y, ax: plot.risk_set(X[:2], states=AWKWARD[:2], ax=ax),
    "profiles": lambda X, y, ax: plot.risk_profiles(X[:3], states=AWKWARD, ax=ax),
    "regions": lambda X, y, ax: plot.decision_regions(
        GaussianNB().fit(X.iloc[:, :2], y), X.iloc[:, :2], y, resolution=30, ax=ax
    ),
}


@pytest.mark.parametrize("picture", PICTURES)
def test_names_are_rendered_as_plain_text(picture, data, ax, monkeypatch):
    drawn, draw_text = [], RendererAgg.draw_text

    def record(self, gc, x, y, text, prop, angle, ismath=False, mtext=None):
        drawn.append((text, ismath))
        draw_text(self, gc, x, y, text, prop, angle, ismath, mtext)

    monkeypatch.setattr(RendererAgg, "draw_text", record)
    assert PICTURES[picture](*data, ax) is ax
    ax.figure.savefig(io.BytesIO(), format="png", dpi=40)
    for name in AWKWARD:
        assert {ismath for text, ismath in drawn if name in text} == {False}


def test_without_axes_a_new_figure_is_made():
    with rc_context({"backend": "agg"}):
        first, second = plot.bounds(), plot.bounds()
    assert first.figure is not second.figure
    pyplot.close("all")


def test_learning_curve(data, ax):
    curve = learning_curve(GaussianNB(), *data)
    held, train = plot.learning_curve(curve, ax=ax).lines
    np.testing.assert_array_equal(held.get_xydata().T, [curve.values, curve.validation_risk])
    np.testing.assert_array_equal(train.get_ydata(), curve.train_risk)
    top = ax.collections[0].get_paths()[0].vertices[:, 1].max()
    assert top == (curve.validation_risk + curve.standard_error).max()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("training rows", "error rate")


@pytest.mark.parametrize(
    ("alphas", "scale"), [([3, 1, 2], "linear"), ([100, 0.1], "log"), ([0, 0.1, 100], "symlog")]
)
def test_validation_curve_sorts_and_scales(data, ax, alphas, scale):
    X = data[0].to_numpy()
    curve = validation_curve(Ridge(), X[:, 1:], X[:, 0], "alpha", alphas)
    points = plot.validation_curve(curve, ax=ax).lines[0].get_xydata()
    assert [*map(tuple, points)] == sorted(zip(alphas, curve.validation_risk, strict=True))
    assert ax.get_xscale() == scale


def test_a_search_is_cut_through_its_choice(data, ax):
    X, grid = data[0].to_numpy(), {"alpha": [1, 1000], "fit_intercept": [False, True]}
    search = RiskSearchCV(Ridge(), grid).fit(X[:, 1:], X[:, 0])
    with pytest.raises(ValueError, match="param must be one of"):
        plot.validation_curve(search, ax=ax)
    held, _, chosen = plot.validation_curve(search, "fit_intercept", ax=ax).lines
    np.testing.assert_array_equal(held.get_ydata(), search.cv_results_["validation_risk"][:2])
    assert chosen.get_xydata().tolist() == [[1, search.best_risk_]]
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["False", "True"]


@pytest.mark.parametrize("width", [4, 40])
def test_selection_path(rng, ax, width):
    X = rng.normal(size=(200, width))
    selector = BackwardSelector().fit(X, X[:, 2] + rng.normal(size=200))
    path, chosen = plot.selection_path(selector, ax=ax).lines
    np.testing.assert_array_equal(path.get_ydata(), selector.risks_)
    step, size = selector.best_step_, selector.get_support().sum()
    assert chosen.get_xydata().tolist() == [[step if width == 4 else size, selector.risks_[step]]]
    if width == 4:
        assert ax.get_xticklabels()[-1].get_text() == "− x2"


def test_bounds_fall_towards_the_risk(ax):
    hoeffding, kl, binomial, _ = plot.bounds(risk=0.2, n=[1000, 100], ax=ax).lines
    np.testing.assert_array_equal(kl.get_ydata(), bounds.kl_upper(0.2, [100, 1000]))
    assert hoeffding.get_ydata()[0] > kl.get_ydata()[0] > binomial.get_ydata()[0] > 0.2


def test_confusion_cells_sum_to_the_expected_cost(ax):
    cost = cost_matrix(["a", "b"], miss={"b": 10}, actions={"ask": 0.5})
    y, predicted, weights = list("aabbb"), ["ask", "b", "a", "b", "b"], [4, 2, 1, 2, 1]
    cells = (
        plot.confusion_matrix(y, predicted, cost, sample_weight=weights, ax=ax)
        .images[0]
        .get_array()
    )
    np.testing.assert_allclose(cells, [[0, 0.2, 0.2], [1, 0, 0]])
    assert cells.sum() == pytest.approx(expected_cost(y, predicted, cost, sample_weight=weights))
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["a", "b", "ask"]
    assert [text.get_text() for text in ax.texts] == ["2\n(0.2)", "4\n(0.2)", "1\n(1)", "3"]


def test_confusion_of_many_classes_keeps_the_costliest(ax):
    y, predicted = [*range(3000), 70, 70], [*range(3000), 2500, 2500]
    predicted[5] = 6
    plot.confusion_matrix(y, predicted, max_classes=2, ax=ax)
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["70", "2500"]
    assert ax.get_title() == "error rate 0.000999\n2 of 3000 classes, with 0.000666 of it"


def test_risk_set(ax):
    plot.risk_set(R, prior=[0.8, 0.2], ax=ax)
    assert ax.lines[0].get_xydata().tolist() == [[0, 12], [2, 6], [8, 2]]
    assert {*map(tuple, ax.patches[0].get_xy())} == {(0, 12), (2, 6), (8, 2), (7, 9)}
    np.testing.assert_allclose(line_of(ax, "*"), [[4.4, 4.4]])
    assert ax.lines[-1].get_xydata().tolist() == [[0, 12]]


@pytest.mark.parametrize("flat", [[[1], [2]], [[0, 0], [0, 0]], [[1, 1, 1], [3, 2, 1]]])
def test_risk_sets_with_no_area(ax, flat):
    plot.risk_set(flat, ax=ax).figure.draw_without_rendering()
    assert ax.lines[0].get_xydata().tolist() == [np.min(flat, axis=1).tolist()]


def test_risk_profiles(ax):
    plot.risk_profiles(R, names=list("ABCDE"), ax=ax)
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], R.T)
    assert legend_of(ax) == ["A", "B", "C", "D (minimax)", "E (dominated)"]


@pytest.mark.parametrize("wrap", [np.array, pd.DataFrame, pl.DataFrame, sparse.csr_array])
def test_regions_show_each_decision_in_its_place(ax, wrap):
    X, y = wrap(np.array([[9.0, 0], [8, 1], [0, 9], [1, 8]])), [5, 5, 7, 7]
    model = MultinomialNB(cost=cost_matrix(y, actions={"ask": 0.1})).fit(X, y)
    image = plot.decision_regions(model, X, y, resolution=11, ax=ax).images[0].get_array()
    assert legend_of(ax) == ["5", "7", "ask"]
    colours = [mark.get_facecolor()[:3] for mark in ax.get_legend().legend_handles]
    np.testing.assert_allclose([image[0, -1], image[-1, 0], image[5, 5]], colours)


@pytest.mark.parametrize(
    ("draw", "arguments", "message"),
    [
        (plot.learning_curve, [GaussianNB()], "result of fastuml.learning_curve"),
        (plot.validation_curve, [RiskSearchCV(Ridge(), {})], "fitted RiskSearchCV"),
        (plot.selection_path, [ForwardSelector()], "fitted selector"),
        (plot.bounds, [None, [0, 10]], "at least 1"),
        (plot.bounds, [bounds.hoeffding], "dict of functions"),
        (plot.confusion_matrix, [[0, 1], [0]], "inconsistent"),
        (plot.risk_set, [np.eye(3)], "two states"),
        (plot.risk_profiles, [[[np.nan]]], "NaN"),
        (plot.decision_regions, [GaussianNB(), np.eye(3)], "two features"),
        (plot.decision_regions, [Ridge().fit(np.eye(2), [0, 1]), np.eye(2)], "need a classifier"),
    ],
)
def test_bad_input_leaves_no_figure(draw, arguments, message):
    with pytest.raises(ValueError, match=message):
        draw(*arguments)
    assert not pyplot.get_fignums()


def test_missing_matplotlib_is_named():
    code = "import sys; sys.modules['matplotlib'] = None; import fastuml.plot"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "fastuml.plot needs matplotlib" in result.stderr


def test_the_manual_s_pictures_can_be_redrawn(tmp_path):
    folder = Path(__file__).parents[2] / "docs" / "images"
    runpy.run_path(str(folder / "draw.py"))["main"](tmp_path)
    assert {path.name for path in tmp_path.iterdir()} <= {path.name for path in folder.iterdir()}
    assert len([*tmp_path.iterdir()]) == 2


@pytest.mark.parametrize("make", [dict, pd.Series])
def test_a_named_prior_follows_the_states(make, ax):
    frame, prior = pd.DataFrame(R, index=["well", "sick"]), make({"sick": 0.1, "well": 0.9})
    expected = "Bayes for (0.9, 0.1):\nmean risk 1.2"
    assert legend_of(plot.risk_set(frame, prior=prior, ax=ax))[-1] == expected
    assert legend_of(plot.risk_set(R, prior=prior, states=frame.index, ax=ax))[-1] == expected
    with pytest.raises(ValueError, match="but the states are"):
        plot.risk_set(R, prior=prior, states=["a", "b"], ax=ax)


@pytest.mark.parametrize(
    "names",
    [[f"Customer support / {part} / refund request form" for part in "ab"], [1e6 + 1, 1e6 + 2]],
)
def test_different_names_look_different(names):
    left, right = Figure().subplots(1, 2)
    ticks = plot.confusion_matrix(names, names, ax=left).get_xticklabels()
    plot.bounds(dict.fromkeys(names, bounds.hoeffding), ax=right)
    assert [tick.get_text() for tick in ticks] == legend_of(right) == [*map(str, names)]


def test_control_characters_leave_an_svg_valid(ax):
    names, file = ["\x1b[0m", "a\x08b"], io.BytesIO()
    plot.confusion_matrix(names, names, ax=ax).figure.savefig(file, format="svg")
    ElementTree.fromstring(file.getvalue())
    assert ax.get_xticklabels()[0].get_text() == r"\x1b[0m"


def test_probabilities_are_not_decisions(ax):
    with pytest.raises(ValueError, match="y_pred is continuous"):
        plot.confusion_matrix([0, 1], [0.2, 0.9], ax=ax)


def test_the_cells_of_a_payoff_add_up_to_the_profit(ax):
    payoff = payoff_matrix({"good": {"lend": 10, "decline": 0}, "bad": {"lend": -50, "decline": 0}})
    plot.confusion_matrix(["good", "good", "bad", "bad"], ["lend"] * 3 + ["decline"], payoff, ax=ax)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["decline", "lend"]
    assert ax.images[0].get_array().tolist() == [[0, -12.5], [0, 5]]
    assert ax.get_title() == "expected profit -7.5"


def test_the_bars_of_an_explanation_add_up(ax, data):
    X, y = data
    found = learn(X, y).model.explain(X[:2])
    plot.explanation(found, 1, max_columns=1, ax=ax).figure.savefig(io.BytesIO())
    widths = [bar.get_width() for bar in ax.patches]
    assert sum(widths) == pytest.approx(found.contributions[1].sum())
    assert ax.get_yticklabels()[0].get_text().startswith(f"{AWKWARD[1]} = ")
    assert ax.get_title() == f"decision: {AWKWARD[1]}"


def test_a_monitor_shows_its_alarms(ax, data):
    X, y = data
    monitor = Monitor(GaussianNB().fit(X[:60], y[:60]), X[60:], y[60:])
    monitor.update(X[:9]).update(X + np.array([99, 0, 0]))
    plot.monitor(monitor, ax=ax).figure.savefig(io.BytesIO())
    evidence = ax.lines[0].get_ydata()
    assert evidence[0] < 1 <= evidence[1]
    assert any(f"range, {AWKWARD[0]}" in text.get_text() for text in ax.get_legend().get_texts())
