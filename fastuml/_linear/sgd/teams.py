"""Train two halves of the classes side by side, where the loss is a sum over classes.

Lanes of rows must merge their weights often, which a large model on few rows cannot repay. Teams of
classes never merge.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from fastuml._kernels.sgd import Loss
from fastuml._linear.problem import Problem
from fastuml._linear.sgd.descent import Workload
from fastuml._linear.sgd.plan import Plan
from fastuml._linear.sgd.progress import Progress
from fastuml._linear.storage import new_coef
from fastuml._linear.threads import Runner, run_long_jobs

_LEAST_CLASSES, _LEAST_HINGES = 12, 500_000  # fewer do not repay reading each row twice


def suits_teams(problem: Problem, plan: Plan, workload: Workload) -> bool:
    n_classes = len(problem.labelling.classes)
    return (
        plan.settings.loss == Loss.ONE_VS_REST
        and workload.n_lanes == 1
        and n_classes >= _LEAST_CLASSES
        and plan.epochs * workload.n_rows * n_classes >= _LEAST_HINGES
    )


def fit_in_teams(
    fit: Callable[..., Progress], problem: Problem, plan: Plan, run: Runner
) -> Progress:
    """Join the results of ``fit(problem, plan, run=...)`` on each half of the classes."""
    labelling, quiet = problem.labelling, copy(plan)
    quiet.settings = replace(plan.settings, verbose=False)  # one progress bar is enough

    def fit_team(first: int, stop: int, plan: Plan, run: Runner) -> Progress:
        classes, codes = labelling.classes[first:stop], labelling.codes - first
        team = replace(labelling, classes=classes, codes=codes)
        return fit(replace(problem, labelling=team), plan, run=run)

    n_classes = len(labelling.classes)
    middle = 4 * round(n_classes / 8)  # whole vectors of classes
    jobs = [partial(fit_team, 0, middle, plan), partial(fit_team, middle, n_classes, quiet)]
    halves: list[Progress] = run_long_jobs(jobs, run)
    joined, other = halves
    coef = new_coef(problem.X, n_classes, joined["coef"].dtype)
    coef[:middle], coef[middle:] = joined["coef"], other["coef"]
    joined["coef"], joined["intercept"] = coef, np.append(joined["intercept"], other["intercept"])
    joined["losses"] += other["losses"]
    return joined
