"""Fitted state survives storage, threads, forks, refusals and interruptions."""

import inspect
import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from copy import copy
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import StackingRegressor
from sklearn.pipeline import make_pipeline

from fastuml import certify
from tests.stored.stores import through_joblib, through_pickle, through_skops


@contextmanager
def at_call(number, action):
    """Run `action` as fastuml makes its call of this `number`. Yield the names of its calls."""
    calls, tracer = [], sys.gettrace()

    def count(frame, event, argument):
        is_generator = frame.f_code.co_flags & inspect.CO_GENERATOR  # closing one ignores errors
        if frame.f_globals.get("__name__", "").startswith("fastuml") and not is_generator:
            calls.append(frame.f_code.co_qualname)
            if len(calls) == number:
                action()

    sys.settrace(count)
    try:
        yield calls
    finally:
        sys.settrace(tracer)


@pytest.mark.parametrize("store", [through_pickle, through_joblib, through_skops])
def test_storage(case, store):
    model = case.fit()
    restored = store(model)
    assert_array_equal(case.output(restored), case.output(model))
    if hasattr(model, "partial_fit"):
        outputs = (case.output(m.partial_fit(case.X[:9], case.y[:9])) for m in (restored, model))
        assert_array_equal(*outputs)


def test_threads_give_one_result(case):
    shared = case.fit()
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(lambda i: case.output(case.fit() if i % 2 else shared), range(8)))
    assert_array_equal(outputs, [case.output(shared)] * 8)


def test_any_n_jobs_gives_one_result(case, rng):
    if "n_jobs" not in case.estimator.get_params():
        pytest.skip("no n_jobs")
    # Enough work that every estimator starts its threads.
    rows = rng.integers(90, size=12_000)
    X, y = np.tile(case.X[rows], 8) + rng.integers(50, size=(12_000, 48)), case.y[rows]
    models = [clone(case.estimator).set_params(n_jobs=n).fit(X, y) for n in (1, 3)]
    assert_array_equal(*(case.output(model, X[:500]) for model in models))


@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function", "transform"])
def test_a_fit_at_any_moment_of_a_prediction_gives_the_old_model_or_the_new(case, method):
    if not hasattr(case.estimator, method):
        pytest.skip(f"no {method}")
    other = case.X[:, ::-1], 1 + case.y % 2
    fits = [vars(case.fit()), vars(case.fit(*other))]
    model = clone(case.estimator)

    def answer(fit, refit_at=None):
        model.__dict__ = fit.copy()
        refit = partial(setattr, model, "__dict__", fits[1].copy())  # how any fit ends
        with at_call(refit_at, refit) as calls:
            return getattr(model, method)(case.X), calls

    (old, calls), (new, _) = map(answer, fits)
    for moment in np.unique(np.linspace(1, len(calls), 25).astype(int)):
        result = answer(fits[0], moment)[0]
        assert np.array_equal(result, old) or np.array_equal(result, new), calls[moment - 1]


def test_a_fit_leaves_the_arrays_of_the_earlier_one_alone(case):
    model = case.fit()
    earlier, expected = copy(model), case.output(model)
    model.fit(case.X[:, ::-1], case.y)
    assert_array_equal(case.output(earlier), expected)


def test_certify_refuses_the_training_rows(case):
    model = case.fit()
    if is_regressor(model) or hasattr(model, "transform"):
        # A classifier of another library, which reads what the estimator gives.
        step = (
            model
            if hasattr(model, "transform")
            else StackingRegressor([("only", model)], cv="prefit").fit(case.X, case.y)
        )
        model = make_pipeline(step, DummyClassifier().fit(case.X, case.labels))
    with pytest.raises(ValueError, match=r"was fitted on|ChainTagger labels the rows"):
        certify(model, case.X[::-1], case.labels[::-1])


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_fork_gives_the_same_result(case):
    expected, context = case.output(case.fit()), multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(case.output(case.fit())), daemon=True)
    child.start()
    assert receiver.poll(60)
    assert_array_equal(receiver.recv(), expected)
    child.join()


def test_a_refused_batch_changes_nothing(case):
    if not hasattr(case.estimator, "partial_fit"):
        pytest.skip("no partial_fit")
    model, untouched = case.fit(), case.fit()
    bad_value = np.where(np.arange(90)[:, None] == 89, np.nan, case.X)
    batches = [(bad_value, case.y), (case.X[:, 1:], case.y)]
    batches += [(case.X, np.append(case.y[1:], 9))] * is_classifier(model)
    for X, y in batches:
        with pytest.raises(ValueError, match=r"row 89|features"):
            model.partial_fit(X, y)
    assert_array_equal(*(case.output(m.partial_fit(case.X, case.y)) for m in (model, untouched)))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_an_interrupt_at_any_call_leaves_a_whole_model(case, method):
    if not hasattr(case.estimator, method):
        pytest.skip(f"no {method}")
    X, y = case.X[:45] + 1, case.y[45:]
    if "n_jobs" in case.estimator.get_params():
        # Only this thread's calls are counted, and its share of work among several threads varies.
        case.estimator = clone(case.estimator).set_params(n_jobs=1)

    def interrupt():
        raise KeyboardInterrupt

    def run(interrupt_at):
        model = case.fit()
        with suppress(KeyboardInterrupt), at_call(interrupt_at, interrupt) as calls:
            getattr(model, method)(X, y)
        return model, len(calls)

    before, (finished, n_calls) = case.output(case.fit()), run(None)
    after = case.output(finished)
    for moment in np.linspace(2, n_calls, 12).astype(int):
        output = case.output(run(moment)[0])
        assert np.array_equal(output, before) or (
            moment > n_calls / 2 and np.array_equal(output, after)
        )


def test_a_second_fit_forgets_the_first(case):
    model = clone(case.estimator).fit(case.X[:50, :4] + 1, case.y[:50]).fit(case.X, case.y)
    assert_array_equal(case.output(model), case.output(case.fit()))
