"""Format 1 named each class by its private module. This finder serves those that have gone."""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# A module of format 1, and the module that now has the names that were stored from it.
MOVED = {
    "_certificate": "certificates",
    "costs._matrix": "costs",
    "ensemble._gibbs": "ensemble",
    "ensemble._hedge": "ensemble",
    "multiclass._lp": "multiclass",
    "multiclass._one_vs_rest": "multiclass",
    "multiclass._sgd": "multiclass",
    "multiclass._svm": "multiclass",
    "naive_bayes._bernoulli": "naive_bayes",
    "naive_bayes._categorical": "naive_bayes",
    "naive_bayes._gaussian": "naive_bayes",
    "naive_bayes._multinomial": "naive_bayes",
    "ridge._estimators": "ridge",
    "selection._selectors": "selection",
    "selection._table": "selection",
    "structured._chain": "structured",
    "structured._maps": "structured.maps",
    "structured._sgd": "structured",
    "text._bag_of_words": "text",
    "validation._curves": "validation",
    "validation._diagnosis": "validation",
    "validation._results": "validation",
    "validation._search": "validation",
    "validation._structural": "validation",
    "workflow._calibration": "workflow",
    "workflow._encoder": "preprocessing",
    "workflow._report": "workflow",
    "workflow._rows": "_formats.workflow",
    "workflow._training_bounds": "certificates",
}


class MovedModules:
    """The last finder of `sys.meta_path`, so it is asked only for a module that does not exist."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        is_moved = name.startswith("fastuml.") and name.removeprefix("fastuml.") in MOVED
        return ModuleSpec(name, self) if is_moved else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        home = import_module(f"fastuml.{MOVED[module.__name__.removeprefix('fastuml.')]}")
        vars(module)["__getattr__"] = partial(getattr, home)


def serve_moved_modules() -> None:
    sys.meta_path.append(MovedModules())
