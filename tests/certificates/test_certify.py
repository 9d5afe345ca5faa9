"""Each rule of `certify`, beside the shortcut that gives false certificates without it."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.dummy import DummyClassifier, DummyRegressor

from fastuml import bounds
from fastuml.certificates import Certificate, certify, certify_losses, holdout_size
from fastuml.costs import cost_matrix

DELTA = 0.1
PETS = np.array([[0, 0.2, 1], [0.2, 0, 1], [1, 1, 0]])


class Always:
    """A classifier from no library."""

    def __init__(self, answer, classes=None):
        self.answer = answer
        if classes is not None:
            self.classes_ = np.array(classes)

    def predict(self, X):
        return [self.answer] * (X.shape[0] if hasattr(X, "shape") else len(X))


FIRST = Always(0, [0, 1, 2])


def holdout(rng, n, mix=(0.7, 0.2, 0.1)):
    return rng.normal(size=(n, 2)), rng.choice(len(mix), n, p=mix)


def assert_rule_matters(trials, truth):
    """`trials` holds pairs: the certificate's bound, and the shortcut's."""
    with_rule, without = (np.array(trials) < truth).sum(axis=0)
    tolerated = stats.binom.ppf(0.999, len(trials), DELTA)
    assert with_rule <= tolerated < without


def test_equal_costs_get_the_exact_bound(rng):
    X, y = holdout(rng, 500)
    upper = bounds.binomial_upper((y != 0).sum(), 500)
    certificate = certify(DummyClassifier().fit(X, y), X, y)
    assert (certificate.risk, certificate.upper, certificate.n) == ((y != 0).mean(), upper, 500)
    assert certificate.lower == pytest.approx(bounds.binomial_lower((y != 0).sum(), 500))
    assert (certificate.method, certificate.measure) == ("binomial", "error rate")
    assert certify(FIRST, X, y, cost=3 * (1 - np.eye(3))).upper == 3 * upper
    assert certify(FIRST, X, y, cost=np.zeros((3, 3))).upper == 0


def test_methods(rng):
    X, y = holdout(rng, 500)
    gaffke = certify(FIRST, X, y, cost=PETS)
    assert gaffke.method == "gaffke"
    assert gaffke.upper == bounds.cost_upper(PETS[:, 0], np.bincount(y))
    assert gaffke.risk == pytest.approx(PETS[y, 0].mean())
    betting = certify(FIRST, X, y, cost=PETS, method="betting")
    assert betting.upper == bounds.betting_mixture(np.sort(PETS[y, 0])) > gaffke.upper


def test_rows_sorted_by_class(rng):
    trials = []
    for _ in range(200):
        X, y = holdout(rng, 300)
        y.sort()
        ours = certify(FIRST, X, y, cost=PETS, delta=DELTA).upper
        trials.append((ours, bounds.betting_upper(PETS[y, 0], DELTA)))
    assert_rule_matters(trials, 0.14)


def test_reordering_cannot_fish_for_a_lower_bound(rng):
    trials = []
    for _ in range(120):
        X, y = holdout(rng, 300)
        orders = [rng.permutation(300) for _ in range(20)]
        (ours,) = {certify(FIRST, X[o], y[o], cost=PETS, delta=DELTA).upper for o in orders[:3]}
        trials.append((ours, min(bounds.betting_upper(PETS[y[o], 0], DELTA) for o in orders)))
    assert_rule_matters(trials, 0.14)


def test_nor_can_storage_or_units(rng):
    X, y = holdout(rng, 300)
    forms = [X.tolist(), np.float32(X), sparse.csc_array(X), pd.DataFrame(X), pl.DataFrame(X)]
    expected = certify(FIRST, X, y, cost=PETS)
    assert all(certify(FIRST, form, pd.Series(y), cost=PETS) == expected for form in forms)
    assert certify(FIRST, X, y, cost=7 * PETS).upper == pytest.approx(7 * expected.upper)
    assert certify(FIRST, X + 1, y, cost=PETS) == expected


@pytest.mark.parametrize(
    "kind", ["text", "mixed", "missing", "sparse", "images", "records", "ragged"]
)
def test_the_bound_is_order_free_for_any_input(rng, kind):
    X, y = holdout(rng, 200)
    groups, words = rng.integers(90, size=200), np.array([f"é{value}" for value in X[:, 0]])

    def certified(rows):
        given = {
            "text": words[rows].tolist(),
            "mixed": pd.DataFrame({"word": words, "size": X[:, 1]}).iloc[rows],
            "missing": np.where(X > 1, np.nan, X)[rows],
            "sparse": sparse.csr_array(np.where(X > 1, np.nan, X)[rows]),
            "images": X[rows].reshape(-1, 1, 2),
            "ragged": [[row] * (row % 3) for row in rows.tolist()],
            "records": [{"word": word} for word in words[rows]],
        }[kind]
        return certify(FIRST, given, y[rows], cost=PETS, groups=groups[rows])

    assert certified(np.arange(200)) == certified(rng.permutation(200))


@pytest.mark.parametrize("method", ["auto", "betting"])
def test_the_range_covers_costs_that_were_not_seen(rng, method):
    cost, model = cost_matrix([0, 1, 2], miss={2: 100}), Always(0, [0, 1])
    trials = []
    for _ in range(150):
        X, y = holdout(rng, 100, (0.895, 0.1, 0.005))
        losses = cost.values[y, 0]
        ours = certify(model, X, y, cost=cost, delta=DELTA, method=method).upper
        trials.append((ours, bounds.betting_upper(losses, DELTA, loss_range=losses.max())))
    assert_rule_matters(trials, 0.6)


def test_labels_that_the_model_never_saw_are_errors(rng):
    trials = []
    for _ in range(50):
        X, y = holdout(rng, 400)
        ours = certify(Always(0, [0, 1]), X, y, delta=DELTA).upper
        trials.append((ours, bounds.binomial_upper((y == 1).sum(), (y < 2).sum(), DELTA)))
    assert_rule_matters(trials, 0.3)
    with pytest.raises(ValueError, match="label 2"):
        certify(Always(0, [0, 1]), X, y, cost=cost_matrix([0, 1]))
    with pytest.raises(ValueError, match="shape"):
        certify(Always(0, [0, 1]), X, y, cost=[[0, 1], [1, 0]])


def test_an_array_stays_tied_to_its_labels():
    assert certify(FIRST, [[0], [0]], [0, 2], cost=PETS).risk == 0.5


def test_actions_are_paid_for(rng):
    cost, model = cost_matrix([0, 1, 2], actions={"ask": 0.3}), Always("ask", [0, 1, 2])
    X, y = holdout(rng, 1000)
    certificate = certify(model, X, y, cost=cost)
    assert certificate.risk == pytest.approx(0.3)
    assert 0.3 < certificate.upper < 0.31
    assert certify(model, X, y).upper == 1
    with pytest.raises(ValueError, match="ask"):
        certify(model, X, y, cost=PETS)


def test_several_models(rng):
    class Column:
        def __init__(self, column):
            self.column = column

        def predict(self, X):
            return X[:, self.column]

    trials = []
    for _ in range(100):
        X, y = rng.integers(2, size=(100, 20)), rng.integers(2, size=100)
        best = Column((y[:, None] == X).sum(axis=0).argmax())
        trials.append([certify(best, X, y, delta=DELTA, n_models=m).upper for m in (20, 1)])
    assert_rule_matters(trials, 0.5)


def test_groups(rng):
    trials, groups = [], np.repeat(np.arange(30), 40)
    for _ in range(150):
        X, y = holdout(rng, 30)
        X, y = rng.normal(size=(1200, 2)), y[groups]
        trials.append([certify(FIRST, X, y, delta=DELTA, groups=g).upper for g in (groups, None)])
    assert_rule_matters(trials, 0.3)
    certificate = certify(FIRST, np.zeros((4, 1)), [1, 0, 0, 0], groups=["a", "b", "b", "b"])
    assert (certificate.risk, certificate.n, certificate.unit) == (0.5, 2, "group")


@pytest.mark.parametrize("grouped", [False, True])
def test_another_class_mix(rng, grouped):
    class Noisy:
        classes_ = np.arange(3)

        def predict(self, X):
            return (X[:, 0] > 0).astype(int)

    trials, prior = [], [0.2, 0.2, 0.6]
    keywords = {"cost": PETS, "delta": DELTA, "groups": np.arange(300) // 2 if grouped else None}
    for _ in range(60):
        X, y = holdout(rng, 300)
        trials.append(
            [certify(Noisy(), X, y, class_prior=p, **keywords).upper for p in (prior, None)]
        )
    assert_rule_matters(trials, 0.4 * 0.1 + 0.6)


def test_a_skewed_prior_gets_a_bound_for_each_class(rng):
    X, y = rng.normal(size=(4000, 2)), np.arange(4000) < 40
    model, cost = Always(False, [False, True]), [[0, 1], [5, 0]]
    expected = 0.1 * bounds.binomial_upper(0, 3960, 0.025) + 0.9 * 5
    for prior in ([0.1, 0.9], {True: 0.9, False: 0.1}, pd.Series([0.9, 0.1], index=[True, False])):
        certificate = certify(model, X, y, cost=cost, class_prior=prior)
        assert (certificate.risk, certificate.upper) == pytest.approx((4.5, expected))


def test_many_classes_share_one_weighted_bound(rng):
    class Noisy:
        classes_ = np.arange(50)

        def predict(self, X):
            return X[:, 0].astype(int)

    certificates = []
    for _ in range(60):
        y = rng.integers(50, size=2000)
        X = np.where(rng.random(2000) < 0.2 * (y < 25), y + 1, y)[:, None]
        certificates.append(certify(Noisy(), X, y, class_prior=[0.02] * 50, delta=DELTA))
    uppers = np.array([certificate.upper for certificate in certificates])
    assert np.mean(uppers < 0.1) <= DELTA
    assert uppers.mean() < 0.125
    assert certificates[0].method == "weighted kl"
    assert certify(Noisy(), X, y, class_prior=[0.02] * 50, method="binomial").upper > 0.25


def test_a_class_missing_from_the_holdout_is_charged_in_full():
    X, y, prior = np.zeros((1000, 1)), np.zeros(1000, int), {0: 0.9, 7: 0.1}
    assert 0.1 < certify(FIRST, X, y, class_prior=prior).upper < 0.11
    cost = cost_matrix([0, 7], miss={7: 20})
    assert 2 < certify(Always(0), X, y, cost=cost, class_prior=prior).upper < 2.01


def test_losses_that_happen_to_be_binary_are_not_counted_as_such(rng):
    losses = np.repeat([0.0, 4.0], [90, 10])
    certificate = certify_losses(losses, loss_range=4)
    assert certificate.method == "gaffke"
    assert certificate == certify_losses(rng.permutation(losses), loss_range=4)
    with pytest.raises(ValueError, match="at row 90"):
        certify_losses(losses, loss_range=3)
    laws = rng.beta(1, 5, (60, 40))
    uppers = [certify_losses(row, loss_range=1, delta=DELTA).upper for row in laws]
    assert np.mean(np.array(uppers) < 1 / 6) <= DELTA


def test_the_printed_claim(rng):
    text = " ".join(str(Certificate(0.1, 0.123401, 2000, 0.05, "betting")).split())
    assert text.startswith("With 95% confidence, the expected cost is at most 0.1235.")
    assert "rows are independent, and that future ones are like the holdout's" in text
    assert "an average, not each case" in text
    X, y = holdout(rng, 4)
    certificate = certify(FIRST, X, y, delta=1e-30, n_models=3, groups=y, class_prior=[0, 0, 1])
    text = " ".join(str(certificate).split())
    for words in ("99.999999%", "error rate", "vacuous", "3 models", "Every group", "class_prior"):
        assert words in text
    assert pickle.loads(pickle.dumps(certificate)) == certificate


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"delta": 1}, "delta"),
        ({"n_models": 0}, "n_models"),
        ({"method": "best"}, "method"),
        ({"method": "binomial", "cost": PETS}, "same cost"),
        ({"method": "binomial", "groups": [0, 0, 1]}, "no groups"),
        ({"groups": [0, 1]}, "groups has 2 rows"),
        ({"groups": [0, 1, np.nan]}, "missing"),
        ({"y": [0, 1]}, "inconsistent"),
        ({"y": [0, 1, None]}, "missing"),
        ({"y": ["0", "1", "2"]}, "one type"),
        ({"class_prior": [0.5, 0.5]}, "shape"),
        ({"class_prior": [0.5, 0.5, 0.5]}, "sum to 1"),
        ({"class_prior": {0: 0.5, 1: 0.5}}, "lacks the label 2"),
        ({"class_prior": {0: 0.5, 1: 0, 2: 0, 3: 0.5}, "cost": PETS}, "names 3"),
        ({"model": DummyRegressor().fit([[0]], [0])}, "certify_losses"),
        ({"model": DummyClassifier()}, "not fitted"),
        ({"model": [0, 1, 2]}, "fitted classifier"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        certify(**{"model": FIRST, "X": np.zeros((3, 1)), "y": [0, 1, 2]} | change)


@pytest.mark.parametrize(("target", "risk"), [(0.05, 0), (0.05, 0.03), (0.3, 0.1), (0.6, 0.5)])
@pytest.mark.parametrize("n_models", [1, 10])
def test_holdout_size_is_the_least_from_which_on_the_power_is_met(target, risk, n_models):
    size = holdout_size(target, risk, n_models=n_models, power=0.9)
    n = np.arange(size - 1, 3 * size)
    errors = stats.binom.ppf(0.9, n, risk) if risk else 0
    met = bounds.binomial_upper(errors, n, 0.05 / n_models) <= target
    assert met.tolist() == [False] + [True] * (len(n) - 1)
    assert (
        holdout_size(4 * target, 4 * risk, cost=[[0, 4], [4, 0]], n_models=n_models, power=0.9)
        == size
    )


@pytest.mark.parametrize("mix", [(0.7, 0.2, 0.1), (0.6, 0.4, 0), (0.97, 0, 0.03)])
def test_holdout_size_for_costs(rng, mix):
    risk = PETS[:, 0] @ mix
    size = holdout_size(1.4 * risk, risk, cost=PETS, std=np.sqrt(PETS[:, 0] ** 2 @ mix - risk**2))
    assert size <= holdout_size(1.4 * risk, risk, cost=PETS) + 1

    def power(n):
        uppers = [certify(FIRST, *holdout(rng, n, mix), cost=PETS).upper for _ in range(100)]
        return np.mean(np.array(uppers) <= 1.4 * risk)

    assert power(size // 4) < 0.75 < power(size)


def test_holdout_size_refuses_the_impossible():
    with pytest.raises(ValueError, match="No holdout"):
        holdout_size(0.1, 0.1)
    with pytest.raises(ValueError, match="so close"):
        holdout_size(0.1 + 1e-9, 0.1)
    assert holdout_size(1, 0.5) == 1


@pytest.mark.parametrize("n_rows", [30, 74])
def test_discrete_losses_without_rows_keep_their_guarantee(n_rows):
    errors = np.arange(n_rows + 1)
    uppers = np.array([certify_losses(errors[:-1] < k, loss_range=1).upper for k in errors])
    for risk in np.linspace(0.01, 0.99, 99):
        assert stats.binom.pmf(errors[uppers < risk], n_rows, risk).sum() <= 0.05
