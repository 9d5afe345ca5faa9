"""What any release stored opens whole, and what this one stores survives every store."""

import io
import pickle
from functools import cache
from pathlib import Path

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator

import fastuml
from fastuml._core import storage as _format
from tests.stored.specimens import SPECIMENS, X, y
from tests.stored.stores import through_joblib, through_pickle, through_skops

FILES = {
    version: pickle.loads(Path(__file__).with_name(f"format-{version}.pickle").read_bytes())
    for version in range(1, _format.FORMAT_VERSION + 1)
}
STORED = [(version, name) for version, contents in FILES.items() for name in contents]

# Pipelines are scikit-learn's, and it warns of any version but its own.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@cache
def fresh(name):
    return SPECIMENS[name][0]()


def test_every_estimator_has_a_specimen():
    public = {name: getattr(fastuml, name) for name in fastuml.__all__}
    kinds = {name: kind for name, kind in public.items() if isinstance(kind, type)}
    stored = {n for n, kind in kinds.items() if issubclass(kind, BaseEstimator | _format.Versioned)}
    assert stored <= set(SPECIMENS)


@pytest.mark.parametrize(("version", "name"), STORED)
def test_a_released_format_opens_whole(version, name):
    data, answer = FILES[version][name]
    opened = pickle.loads(data)
    assert_allclose(SPECIMENS[name][1](opened), answer, rtol=1e-6, atol=1e-9)
    public = [key for key in vars(through_pickle(fresh(name))) if not key.startswith("_")]
    assert [key for key in public if not hasattr(opened, key)] == []
    if hasattr(opened, "partial_fit") and (version, name) != (1, "Ridge"):  # it kept no statistics
        assert opened.partial_fit(X, y) is opened


def test_a_stored_model_still_knows_its_training_rows():
    for contents in FILES.values():
        with pytest.raises(ValueError, match="was fitted on"):
            fastuml.certify(pickle.loads(contents["MultinomialNB"][0]), X, y)


@pytest.mark.parametrize("name", SPECIMENS)
def test_only_public_paths_are_stored(name):
    class Strict(pickle.Unpickler):
        def find_class(self, module, name):
            assert not (
                module.startswith("fastuml") and module.count("._") > module.count("fastuml._")
            ), f"{module}.{name}"
            return super().find_class(module, name)

    Strict(io.BytesIO(pickle.dumps(fresh(name)))).load()


def test_keys_of_any_type_survive_skops():
    cost = {False: {True: 1}, True: {False: 5}}
    model = fastuml.MulticlassSGD(cost=cost, class_weight={False: 1, True: 3}).fit(X, y == 0)
    assert through_skops(model).get_params() == model.get_params()


@pytest.mark.parametrize("name", SPECIMENS)
@pytest.mark.parametrize("store", [through_joblib, through_skops])
def test_other_stores(name, store):
    ask = SPECIMENS[name][1]
    assert_array_equal(ask(store(fresh(name))), ask(fresh(name)))


@pytest.mark.parametrize("name", SPECIMENS)
def test_a_newer_format_is_refused(name, monkeypatch):
    specimen = fresh(name)
    with monkeypatch.context() as patch:
        patch.setattr(_format, "FORMAT_VERSION", _format.FORMAT_VERSION + 1)
        data = pickle.dumps(specimen)
    with pytest.raises(ValueError, match="Upgrade fastuml"):
        pickle.loads(data)
