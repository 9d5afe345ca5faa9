"""A stored model with a damaged array is refused or fails in Python, but never crashes it."""

import contextlib
import copy
import io
import multiprocessing
import pickle
import sys
from itertools import count

import numpy as np
import pytest

from tests.stored.specimens import SPECIMENS, X, y

DAMAGE = {
    "emptied": lambda array: array[:0].copy(),
    "cut short": lambda array: array[..., : array.shape[-1] // 2].copy(),
    "narrowed": lambda array: array.astype(np.int8) if array.dtype.kind in "iuf" else array,
    "out of range": lambda array: (
        np.full_like(array, 2**30) if array.dtype.kind == "i" and array.itemsize > 2 else array
    ),
}


def store_damaged(specimen, number, damage):
    """Pickle `specimen` with its array of this `number` damaged; None if it has fewer."""
    numbers = count()

    class Damaging(pickle.Pickler):
        def reducer_override(self, value):
            if type(value) is np.ndarray and value.ndim and next(numbers) == number:
                return damage(value).__reduce__()
            return NotImplemented

    Damaging(file := io.BytesIO()).dump(specimen)
    return file.getvalue() if next(numbers) > number else None


def use_every_damaged_copy(specimen, ask, progress):
    for kind, damage in DAMAGE.items():
        for number in count():
            with np.errstate(all="ignore"):
                if (data := store_damaged(specimen, number, damage)) is None:
                    break
            progress.value = f"array {number} {kind}".encode()
            for use in (ask, lambda opened: opened.partial_fit(X, y)):
                with contextlib.suppress(Exception):
                    use(pickle.loads(data))


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("name", SPECIMENS)
def test_no_damaged_array_crashes_the_interpreter(name):
    make, ask = SPECIMENS[name]
    ask(specimen := make())
    context = multiprocessing.get_context("fork")
    progress = context.Array("c", 64)
    child = context.Process(
        target=use_every_damaged_copy, args=(specimen, ask, progress), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0, progress.value


def test_the_refusal_names_the_array():
    model = SPECIMENS["GaussianNB"][0]()
    damaged = copy.copy(model)
    damaged._decision_cost = model._decision_cost[:0]
    with pytest.raises(ValueError, match=r"stored GaussianNB is damaged: _decision_cost has shape"):
        pickle.loads(pickle.dumps(damaged))
