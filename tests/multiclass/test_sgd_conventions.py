import _thread
import threading

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.datasets import blobs
from fastuml.multiclass import MulticlassSGD

COPIES_DIFFER = "SGD visits three copies of a row at three different times, and a weight only once."


@parametrize_with_checks(
    [
        MulticlassSGD(),
        MulticlassSGD("logistic", penalty="group"),
        MulticlassSGD("perceptron", average=True),
    ],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": COPIES_DIFFER,
        "check_sample_weight_equivalence_on_sparse_data": COPIES_DIFFER,
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_ctrl_c_stops_an_endless_fit():
    X, y, _, _ = blobs(40_000, 250, 20)
    timer = threading.Timer(0.2, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        MulticlassSGD(epochs=10**6).fit(X, y)
    timer.join()
