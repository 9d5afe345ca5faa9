"""The parameters of descent that both estimators take."""

from typing import Any

from fastuml import _data
from fastuml._core.threads import count_threads
from fastuml._kernels.sgd import Loss
from fastuml._linear.sgd.penalties import PENALTIES
from fastuml._linear.sgd.plan import Settings, read_settings


def check_settings(model: Any, *, fit_intercept: bool) -> Settings:
    return read_settings(
        model,
        Loss.HINGE,
        penalty=_data.check_choice(model.penalty, "penalty", PENALTIES),
        average=_data.check_flag(model.average, "average"),
        fit_intercept=fit_intercept,
        n_threads=count_threads(model.n_jobs),
    )
