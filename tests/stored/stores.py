"""Ways to store an object and open it again."""

import io
import pickle

import joblib
import skops.io

from fastuml import trusted_types


def through_pickle(model):
    return pickle.loads(pickle.dumps(model))


def through_joblib(model):
    joblib.dump(model, file := io.BytesIO())
    return joblib.load(io.BytesIO(file.getvalue()))


def through_skops(model):
    data = skops.io.dumps(model)
    maps = ("functools.partial", "fastuml.structured.maps.")  # StructuredSGD holds functions
    functions = [name for name in skops.io.get_untrusted_types(data=data) if name.startswith(maps)]
    return skops.io.loads(data, trusted=[*trusted_types(), *functions])
