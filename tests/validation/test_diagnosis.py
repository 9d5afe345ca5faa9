import pickle
from itertools import pairwise

import numpy as np
import pytest
from sklearn.datasets import load_iris, make_circles
from sklearn.dummy import DummyClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from benchmarks import datasets
from fastuml.multiclass import MulticlassSGD
from fastuml.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from fastuml.ridge import Ridge
from fastuml.text import BagOfWords
from fastuml.validation import cross_validate, diagnose, learning_curve, validation_curve

X, y = load_iris(return_X_y=True)


def answers(diagnosis):
    return diagnosis.verdict, diagnosis.more_data_helps, diagnosis.richer_model_helps


def training_sets(y, sizes, **options):
    """The rows that each point of one fold's learning curve is fitted on."""
    seen = []

    class Spy(DummyClassifier):
        def fit(self, X, y):
            seen.append(X[:, 0])
            return super().fit(X, y)

    learning_curve(Spy(), np.arange(len(y))[:, None], y, sizes=sizes, cv=0.2, **options)
    return seen


def test_subsets_of_sorted_rows_are_nested_and_stratified():
    labels = np.repeat([0, 1, 2], [100, 50, 50])
    sets = training_sets(labels, [3, 16, 80, 160])
    counts = [np.bincount(labels[rows]).tolist() for rows in sets]
    assert counts == [[1, 1, 1], [8, 4, 4], [40, 20, 20], [80, 40, 40]]
    assert all(set(smaller) < set(larger) for smaller, larger in pairwise(sets))


def test_subsets_take_whole_groups():
    groups = np.arange(200) % 50
    (rows,) = training_sets(groups % 2, [40], groups=groups)
    assert len(set(groups[rows])) == 10


def test_a_learning_curve_ends_at_the_cross_validation():
    model = make_pipeline(StandardScaler(), GaussianNB())
    curve, whole = learning_curve(model, X, y), cross_validate(model, X, y)
    assert curve.values.tolist() == [15, 30, 60, 120]
    assert curve.fold_risks[-1].tolist() == whole.fold_risks.tolist()
    assert curve.train_risk[0] < curve.train_risk[-1] == whole.train_risk
    assert len(repr(curve).splitlines()) == 5


def test_a_learning_curve_refits_every_step():
    sizes = []
    model = make_pipeline(FunctionTransformer(lambda X: sizes.append(len(X)) or X), GaussianNB())
    learning_curve(model, X, y, sizes=[0.5], cv=0.2)
    assert sizes == [60, 30]


@pytest.mark.parametrize("sizes", [[], [0], [121], [0.5, 2.0], 5, ["half"]])
def test_bad_sizes(sizes):
    with pytest.raises(ValueError, match="sizes"):
        learning_curve(GaussianNB(), X, y, sizes=sizes)


def test_a_validation_curve_is_a_cross_validation_at_each_value():
    tree, depths = DecisionTreeClassifier(random_state=0), [1, 2, None]
    curve = validation_curve(tree, X, y, "max_depth", depths)
    assert (curve.name, curve.values.tolist(), curve.loss) == ("max_depth", depths, "error rate")
    for depth, risk in zip(depths, curve.validation_risk, strict=True):
        assert cross_validate(tree.set_params(max_depth=depth), X, y).validation_risk == risk


def sine(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (n_rows, 1))
    return x, np.sin(np.pi * x[:, 0]) + rng.normal(0, 0.2, n_rows)


def polynomial(degree):
    return make_pipeline(PolynomialFeatures(degree), Ridge(alpha=0))


@pytest.mark.parametrize("seed", range(5))
def test_polynomials_on_a_sine(seed):
    assert answers(diagnose(polynomial(1), *sine(400, seed))) == ("underfit", False, True)
    assert answers(diagnose(polynomial(5), *sine(400, seed))) == ("good", False, False)
    wild = diagnose(polynomial(12), *sine(25, seed))
    assert answers(wild)[:2] == ("overfit", True)
    assert "fewer than ten rows per parameter" in repr(wild)


def test_a_target_decides_what_is_high():
    data = sine(400)
    assert diagnose(polynomial(1), *data, target_risk=0.5).verdict == "good"
    strict = diagnose(polynomial(5), *data, target_risk=0.001)
    assert answers(strict) == ("underfit", False, False)
    assert "noise" in strict.notes[0]


def test_an_exact_fit_is_good():
    X = np.random.default_rng(0).normal(size=(200, 3))
    assert answers(diagnose(Ridge(0), X, X @ [1e6, 2e6, 3e6])) == ("good", False, False)


def test_labels_that_are_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 3)), rng.integers(2, size=1000)
    assert answers(diagnose(KNeighborsClassifier(1), X, y)) == ("overfit", False, False)
    assert answers(diagnose(GaussianNB(), X, y)) == ("underfit", False, False)


def test_a_lead_over_a_constant_that_luck_explains_is_not_good():
    verdicts = []
    for rng in map(np.random.default_rng, range(30)):
        X, y = rng.normal(size=(60, 2)), np.arange(60) % 2
        verdicts.append(diagnose(GaussianNB(), X, y).verdict)
    assert verdicts.count("good") <= 6


def test_each_kind_of_model_has_a_probe():
    X, y = make_circles(400, noise=0.05, random_state=0)
    for model in (MulticlassSGD(random_state=0), DecisionTreeClassifier(max_depth=1)):
        assert diagnose(model, X, y).richer_model_helps
    assert diagnose(MultinomialNB(), X + 2, y).richer_model.gain > 0
    clusters = np.random.default_rng(0).normal(y[:, None] * 10)
    mixture = diagnose(GaussianMixture(1, random_state=0), clusters)
    assert (mixture.verdict, mixture.baseline_risk) == ("underfit", None)
    assert "n_components=2 in place of 1" in mixture.richer_model.text


def test_a_heavy_penalty_on_text_is_found():
    rng = np.random.default_rng(0)
    y = rng.random(600) < 0.3
    texts = [f"{'yes' if label else 'no'} w{rng.integers(500)}" for label in y]
    diagnosis = diagnose(make_pipeline(BagOfWords(), MultinomialNB(alpha=300)), texts, y)
    assert answers(diagnosis)[::2] == ("underfit", True)
    assert "Next, use the richer model" in repr(pickle.loads(pickle.dumps(diagnosis)))


def test_too_few_rows_to_halve():
    table, labels = [["a"], ["b"]] * 4, [0, 1] * 4
    diagnosis = diagnose(CategoricalNB(alpha=0), table, labels, cv=2)
    assert answers(diagnosis) == ("good", None, False)


def test_experiments_that_a_model_refuses_are_left_out():
    assert diagnose(KNeighborsClassifier(40), X, y).curve.values.tolist() == [60, 120]
    assert diagnose(KNeighborsClassifier(70), X, y).more_data_helps is None
    kernel = diagnose(KernelRidge(alpha=0, kernel="precomputed"), X @ X.T + np.eye(150), 1.0 * y)
    assert kernel.richer_model_helps is None


def test_a_clear_gap_is_no_underfit(rng):
    X = rng.normal(size=(1500, 60))
    y = np.digitize(X[:, :16].sum(axis=1) / 4 + 1.2 * rng.normal(size=1500), [-1, 0, 1])
    diagnosis = diagnose(GaussianNB(), X, y)
    assert 0.1 < 1 - diagnosis.train_risk / diagnosis.validation_risk < 0.3
    assert diagnosis.verdict == "overfit"


def test_noise_that_no_model_can_lower_is_no_underfit(rng):
    X = rng.normal(size=(3000, 2))
    assert answers(diagnose(GaussianNB(), X, X[:, 0] + rng.logistic(size=3000) > 0))[::2] == (
        "good",
        False,
    )


def test_letter():
    X, y, *_ = datasets.table("letter", np.float32)
    model = MulticlassSGD(random_state=0)
    linear = diagnose(model, X, y)
    assert answers(linear) == ("underfit", False, True)
    assert (linear.train_risk, linear.validation_risk) == pytest.approx((0.22, 0.22), abs=0.02)
    quadratic = diagnose(make_pipeline(StandardScaler(), PolynomialFeatures(2), model), X, y)
    assert quadratic.more_data_helps
    assert quadratic.validation_risk < 0.08
