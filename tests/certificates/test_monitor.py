import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression

from fastuml import certify, learn, trusted_types
from fastuml.certificates import Monitor, Watch
from fastuml.costs import payoff_matrix
from tests.certificates.simulation import Threshold, assert_guarantee, two_gaussians
from tests.reference import bounds as reference


def with_errors(rng, n, rate):
    X = rng.normal(size=(n, 1))
    return X, ((X[:, 0] > 0) ^ (rng.random(n) < rate)).astype(int)


def table(rng, n):
    X = pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "income": rng.lognormal(10, 0.5, n),
            "plan": rng.choice(["free", "team", "firm"], n),
            "joined": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(300, size=n), "D"),
        }
    )
    return X, (X.x + 0.5 * rng.normal(size=n) > 0).to_numpy().astype(int)


def causes(monitor):
    return {(alarm.cause, alarm.subject) for alarm in monitor.alarms}


def test_the_kernel_follows_the_formula(rng):
    values, limits = rng.random((300, 3)) * [1, 2, 3], np.array([0.6, 0.9, 0.8])
    evidence = np.array([reference.restarted_evidence(v) for v in (values / limits).T])
    watch, early = Watch.start(3, 0.05).after(values[:5], limits)
    watch, firsts = watch.after(values[5:], limits)
    np.testing.assert_allclose(watch.evidence, evidence[:, 5:].max(axis=1) * 0.05 / 3)
    assert early.tolist() == [-1, -1, -1]
    assert (firsts[0], firsts[2] + 5) == (-1, np.argmax(evidence[2] >= 60))


def test_a_mean_at_its_limit_rarely_alarms_however_often_it_is_read(rng):
    losses = rng.random((4000, 200)) < 0.1
    alarms = Watch.start(200, 200 * 0.1).after(losses, np.full(200, 0.1))[1] >= 0
    totals, n = losses.cumsum(axis=0)[49::50], np.arange(50, 4001, 50)[:, None]
    assert_guarantee(alarms, (stats.binom.sf(totals - 1, n, 0.1) < 0.1).any(axis=0))


def test_rows_like_the_holdout_rarely_raise_any_alarm(rng):
    alarms = []
    for _ in range(30):
        monitor = Monitor(Threshold(), *table(rng, 600), require={"recall": {1: 0.7}})
        X, y = table(rng, 3000)
        later = X.assign(joined=X.joined + pd.Timedelta(days=300))
        alarms.append(bool(monitor.update(later).update(later, y).alarms))
    assert sum(alarms) <= 3


def test_a_late_rise_is_found_soon(rng):
    delays = []
    for _ in range(20):
        monitor = Monitor(Threshold(), *with_errors(rng, 2000, 0.1))
        monitor.update(*with_errors(rng, 5000, 0.1)).update(*with_errors(rng, 3000, 0.2))
        assert causes(monitor) == {("cost", None)}
        delays.append(monitor.alarms[0].row - 5000)
    assert 0 < min(delays) <= np.median(delays) < 700


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda X: X.assign(income=X.income * 100), ("range", "income")),
        (lambda X: X.assign(income=X.income / 1000), ("range", "income")),
        (lambda X: X.assign(x=X.x / 100), ("range", "x")),
        (lambda X: X.assign(income=np.nan), ("gaps", "income")),
        (lambda X: X.assign(plan=None), ("gaps", "plan")),
        (lambda X: X.assign(plan=X.plan.replace("team", "squad")), ("categories", "plan")),
    ],
)
def test_an_alarm_without_labels_names_its_cause(rng, change, cause):
    monitor = Monitor(Threshold(), table(rng, 1000)[0])
    assert causes(monitor.update(change(table(rng, 100)[0]))) == {cause}
    assert repr(cause[1]) in str(monitor)


def test_decisions_and_requirements_are_watched(rng):
    monitor = Monitor(Threshold(), *two_gaussians(rng, 2000), require={"recall": {1: 0.75}})
    X, y = two_gaussians(rng, 2000)
    X[:, 0] -= 0.8
    assert {("decisions", 0), ("recall", 1)} <= causes(monitor.update(X, y))


def test_batches_and_pickling_change_nothing(rng):
    whole = Monitor(Threshold(), *with_errors(rng, 1000, 0.05))
    stepwise, (X, y) = pickle.loads(pickle.dumps(whole)), with_errors(rng, 1500, 0.2)
    size = len(pickle.dumps(whole))
    whole.update(X, y)
    for row in range(1500):
        stepwise.update(X[[row]], y[[row]])
    assert [alarm.row for alarm in stepwise.alarms] == [alarm.row for alarm in whole.alarms] != []
    assert len(pickle.dumps(whole)) < size + 500 < 5000
    history = stepwise.history
    assert history["rows"].tolist() == list(range(2, 1501, 2))
    assert history["loss"].mean() == pytest.approx(whole.history["loss"][0])
    assert history["loss_evidence"].max() == pytest.approx(whole.history["loss_evidence"][0])


def test_a_refused_batch_changes_nothing(rng):
    monitor = Monitor(Threshold(), *two_gaussians(rng, 500), cost=[[0, 1], [4, 0]])
    before, (X, y) = pickle.dumps(monitor), two_gaussians(rng, 50)
    for bad, message in [((X, y + 5), "label 5"), ((X, y[1:]), "rows")]:
        with pytest.raises(ValueError, match=message):
            monitor.update(*bad)
    with pytest.raises(ValueError, match="sample_weight"):
        monitor.update(X, y, sample_weight=np.arange(1.0, 51))
    assert pickle.dumps(monitor) == before


def test_tolerance_and_profit(rng):
    payoff = payoff_matrix({0: {0: 5, 1: -5}, 1: {0: -5, 1: 5}})
    holdout, later = with_errors(rng, 2000, 0.05), with_errors(rng, 4000, 0.25)
    strict, lax = (Monitor(Threshold(), *holdout, cost=payoff, tolerance=t) for t in (0, 2.5))
    assert "expected profit has fallen below" in strict.update(*later).alarms[0].message
    assert not lax.update(*later).alarms


def test_groups_count_once(rng):
    ours, naive, groups = [], [], np.arange(4000) // 40
    for _ in range(30):
        holdout, later = ([each[groups] for each in with_errors(rng, 100, 0.1)] for _ in range(2))
        monitor = Monitor(Threshold(), *holdout, groups=groups)
        with pytest.raises(ValueError, match="pass the groups"):
            monitor.update(*later)
        by_row = pickle.loads(pickle.dumps(monitor)).update(*later, groups=np.arange(4000))
        naive.append(bool(by_row.alarms))
        ours.append(bool(monitor.update(*later, groups=groups).alarms))
    assert_guarantee(ours, naive)


def test_another_librarys_regressor(rng):
    X = rng.normal(size=(4000, 2))
    y = X[:, 0] + rng.normal(size=4000)
    model = LinearRegression().fit(X[:1000], y[:1000])
    monitor = Monitor(model, X[1000:2000], y[1000:2000], loss_cap=9)
    assert not monitor.update(X[2000:3000], y[2000:3000]).alarms
    assert causes(monitor.update(X[3000:], y[3000:] + 1.5)) == {("cost", None)}
    with pytest.raises(ValueError, match="loss_cap"):
        Monitor(model, X, y)


def test_the_monitors_of_reports(rng):
    X, y = table(rng, 6000)
    monitor = learn(X[:3000], y[:3000], coverage=0.9).monitor()
    monitor.update(X.iloc[3000].to_dict(), y[3000]).update(X[3001:4500], y[3001:4500])
    assert (monitor.n_rows, monitor.alarms) == (1500, [])
    assert causes(monitor.update(X[4500:], 1 - y[4500:])) == {("cost", None), ("coverage", None)}

    target = X.x + rng.normal(size=6000)
    monitor = learn(X[:3000], target[:3000]).monitor().update(X[3000:4500], target[3000:4500])
    assert not monitor.alarms
    assert causes(monitor.update(X[4500:], target[4500:] + 2)) == {("coverage", None)}


def test_monitors_and_certificates_survive_skops(rng):
    skops = pytest.importorskip("skops.io")
    X, y = table(rng, 3000)
    payoff = payoff_matrix({False: {"a": 1, "b": 0}, True: {"a": -2, "b": 0}})
    report = learn(X[:2000], y[:2000] > 0, cost=payoff, require={"recall": {True: 0.8}})
    monitor = report.monitor().update(X[2000:].assign(plan="new"), y[2000:] > 0)
    shifted = certify(Threshold(), X, y > 0, class_prior={False: 0.9, True: 0.1})
    opened = skops.loads(skops.dumps([monitor, shifted]), trusted=trusted_types())
    assert (opened[0].certificate, opened[1]) == (report.certificate, shifted)
    assert opened[0].update(X, y > 0).alarms == monitor.update(X, y > 0).alarms != []
