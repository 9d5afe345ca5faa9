"""The parameters that the SGD estimators share, checked."""

from typing import Any, NamedTuple

from fastuml import _data
from fastuml._core.threads import count_threads
from fastuml._data.parameters import is_auto
from fastuml._data.types import Array
from fastuml._kernels.sgd import Loss
from fastuml._linear.sgd.penalties import PENALTIES


class Settings(NamedTuple):
    """Checked parameters. None stands for "auto", and a `seed` of None for no shuffling."""

    loss: Loss
    seed: int | None
    alpha: float | None = None
    penalty: str = "l2"
    groups: Array | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    average: bool = False
    fit_intercept: bool = True
    n_threads: int = 1
    verbose: bool = False
    has_one_boundary: bool = False  # as a plain classifier of two classes has

    @property
    def is_clipped(self) -> bool:
        """Whether no step goes past Polyak's length."""
        return self.learning_rate is None and self.loss != Loss.PERCEPTRON

    @property
    def follows_prior(self) -> bool:
        """Whether the intercepts of a stream follow the classes' frequencies."""
        return self.loss == Loss.LOGISTIC and self.is_clipped and self.fit_intercept

    def on_columns(self, columns: Array | None, width: int) -> "Settings":
        """The settings for these of `width` columns; None is all of them."""
        if self.groups is None:
            return self
        if len(self.groups) != width:
            raise ValueError(f"feature_groups has {len(self.groups)} labels for {width} features.")
        return self if columns is None else self._replace(groups=self.groups[columns])


def read_settings(model: Any, loss: Loss, n_jobs: Any) -> Settings:
    """Check the parameters of `model`. One that it lacks has the default of `Settings`."""
    given = vars(model)
    alpha, epochs, rate = model.alpha, model.epochs, model.learning_rate
    shuffle = _data.check_flag(model.shuffle, "shuffle")
    return Settings(
        loss,
        seed=_data.draw_seed(model.random_state) if shuffle else None,
        alpha=None if is_auto(alpha) else _data.check_real(alpha, "alpha", at_least=0),
        penalty=_data.check_choice(given.get("penalty", "l2"), "penalty", PENALTIES),
        epochs=None if is_auto(epochs) else _data.check_integer(epochs, "epochs"),
        learning_rate=None if is_auto(rate) else _data.check_real(rate, "learning_rate", above=0),
        average=_data.check_flag(given.get("average", False), "average"),
        fit_intercept=_data.check_flag(given.get("fit_intercept", True), "fit_intercept"),
        n_threads=count_threads(n_jobs),
        verbose=bool(model.verbose),
    )
