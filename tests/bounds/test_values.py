"""Every function against values computed at 80 digits, and how it treats its arguments."""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fastuml import bounds
from fastuml.costs import cost_matrix
from tests.reference import bounds as reference

ALL_ROWS = json.loads(Path(__file__).with_name("reference_values.json").read_text())
AIDS = {row["function"]: row for row in ALL_ROWS if not hasattr(bounds, row["function"])}
ROWS = [row for row in ALL_ROWS if row["function"] not in AIDS]
EXAMPLES = {row["function"]: row["args"] for row in reversed(ROWS)} | {
    "vc_sample_size_lower": {"epsilon": 0.01, "dim": 100, "delta": 0.01},
    "betting_mixture": {"losses": [0, 0.2, 0, 0, 1, 0, 0.5, 0]},
    "gaffke_upper": {"losses": [0, 0.2, 0, 1, 0.5], "weights": [1, 0.5, 1, 0.1, 1]},
    "rademacher_estimate": {"losses": [[0, 1], [1, 0.5]], "random_state": 0},
}
NO_SAFE_SIDE = {"gibbs_posterior", "srm_weights"}
DO_NOT_BROADCAST = {"n_levels", "n_draws", "max_weight", ("gaffke_upper", "loss_range")}


def parts(result):
    return result if isinstance(result, tuple) else (result,)


def numeric_arguments(name):
    signature = inspect.signature(getattr(bounds, name))
    defaults = {key: parameter.default for key, parameter in signature.parameters.items()}
    arguments = defaults | EXAMPLES[name]
    arguments.pop("random_state", None)
    return {key: value for key, value in arguments.items() if type(value) in (int, float, list)}


@pytest.mark.parametrize("row", ROWS, ids=[row["function"] for row in ROWS])
def test_reference_value(row):
    name = row["function"]
    result = getattr(bounds, name)(**row["args"])
    expected = row["value"] if isinstance(result, tuple) else [row["value"]]
    for got, value in zip(parts(result), expected, strict=True):
        np.testing.assert_allclose(got, value, rtol=0 if type(value) is int else 1e-10, atol=0)
        if name not in NO_SAFE_SIDE:
            unsafe = np.subtract(got, value) * (1 if name.endswith("_lower") else -1)
            assert np.all(unsafe <= 1e-12 * np.abs(value))


def test_rademacher_estimate_and_its_margin():
    assert set(AIDS) == {"rademacher_exact", "rademacher_margin"}
    exact, margin = AIDS["rademacher_exact"], AIDS["rademacher_margin"]
    assert reference.rademacher(exact["args"]["losses"]) == pytest.approx(exact["value"])
    estimate, upper = bounds.rademacher_estimate(**margin["args"], random_state=0)
    assert upper - estimate == pytest.approx(margin["value"], rel=1e-10)
    estimate, _ = bounds.rademacher_estimate(exact["args"]["losses"], 10**6, random_state=0)
    assert estimate == pytest.approx(exact["value"], abs=5e-4)


@pytest.mark.parametrize("name", bounds.__all__)
def test_values_outside_the_domain_are_refused_by_name(name):
    for key, value in numeric_arguments(name).items():
        signed = key == "log_likelihood" or (name, key) == ("rademacher_estimate", "losses")
        for bad in [np.nan, np.inf, "1", None, 1j, *([] if signed else [-1])]:
            if bad is None and key in ("eta", "prior", "weights"):
                continue
            wrong = np.full(np.shape(value), bad).tolist()
            with pytest.raises(ValueError, match=key):
                getattr(bounds, name)(**EXAMPLES[name] | {key: wrong})


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("hoeffding", {"n": 0}, "n must be"),
        ("hoeffding", {"n": 2.5}, "whole"),
        ("hoeffding", {"n": [3, 2.5]}, "2.5 at index 1"),
        ("hoeffding", {"n": 10**400}, "n must be"),
        ("betting_upper", {"losses": np.ma.array([0, 1], mask=[1, 0])}, "masked"),
        ("hoeffding", {"delta": 0}, "delta"),
        ("hoeffding", {"delta": 1}, "delta"),
        ("hoeffding", {"loss_range": 0}, "loss_range"),
        ("kl_upper", {"risk": 1.01}, "risk"),
        ("binomial_upper", {"errors": 101}, "at most n"),
        ("binomial_lower", {"errors": 0.5}, "whole"),
        ("empirical_bernstein", {"loss_range": 0.01}, "at most loss_range"),
        ("betting_upper", {"losses": [0, 2]}, "at most loss_range"),
        ("betting_upper", {"losses": []}, "non-empty"),
        ("betting_sequence", {"losses": [[0.5]]}, "1-d"),
        ("cost_upper", {"counts": [1, 2, 3]}, "shaped like"),
        ("cost_upper", {"counts": np.zeros((3, 3))}, "at least one"),
        ("srm_select", {"weights": [0.5] * 4}, "sum to at most 1"),
        ("srm_select", {"log_sizes": [1.0]}, "each level"),
        ("gibbs_posterior", {"prior": [0, 0, 0]}, "prior"),
        ("log_cover_ball", {"kind": "sphere"}, "kind"),
        ("log_growth", {"n_classes": 1}, "n_classes"),
    ],
)
def test_particular_limits(name, change, message):
    with pytest.raises(ValueError, match=message):
        getattr(bounds, name)(**EXAMPLES[name] | change)


@pytest.mark.parametrize("name", bounds.__all__)
def test_scalar_arguments_broadcast(name):
    function = getattr(bounds, name)
    alone = parts(function(**EXAMPLES[name]))[-1]
    assert type(alone) in (float, np.ndarray)
    for key, value in numeric_arguments(name).items():
        if np.isscalar(value) and not {key, (name, key)} & DO_NOT_BROADCAST:
            many = parts(function(**EXAMPLES[name] | {key: np.full((2, 3), value)}))[-1]
            assert many.shape == (2, 3, *np.shape(alone))
            np.testing.assert_allclose(many[1, 2], alone, rtol=1e-14)


def test_long_strided_narrow_and_empty_arrays(rng):
    errors = rng.integers(100, size=(200, 300), dtype=np.int8)[::-1, ::2].T
    table = bounds.binomial_upper(np.arange(100), 120)
    np.testing.assert_array_equal(bounds.binomial_upper(errors, np.int8(120)), table[errors])
    assert bounds.kl_upper([], 10).shape == (0,)


def test_importing_is_light():
    code = (
        "import sys, fastuml.bounds; sys.exit(any(m in sys.modules for m in ('sklearn', 'numba')))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_crosstab_is_matched_to_its_costs_by_label():
    cost = cost_matrix(["ham", "spam"], miss={"ham": 10}, actions={"ask": 0.3})
    truth, decided = ["ham"] * 90 + ["spam"] * 10, ["ham"] * 80 + ["spam"] * 15 + ["ask"] * 5
    counts = pd.crosstab(pd.Series(truth), pd.Series(decided))  # its first column is "ask"
    frame = pd.DataFrame(cost.values, cost.labels, cost.outcomes).iloc[::-1]
    expected = bounds.cost_upper(cost.values, [[80, 10, 0], [0, 5, 5]])
    assert bounds.cost_upper(cost, counts) == bounds.cost_upper(frame, counts) == expected
    assert bounds.cost_upper(cost, counts[["ham"]]) == bounds.cost_upper([0, 10], [80, 0])
    with pytest.raises(ValueError, match="'ask', which costs lacks"):
        bounds.cost_upper(frame[["ham", "spam"]], counts)
