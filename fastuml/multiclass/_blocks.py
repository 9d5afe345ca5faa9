"""The SGD classifiers on blocks of rows. Each function returns the fitted state."""

from typing import Any

import numpy as np

from fastuml._core.blocks import Blocks
from fastuml._core.decisions import describe_decisions
from fastuml._linear.classifier import require_two_classes
from fastuml._linear.problem import Problem
from fastuml._linear.sgd.rounds import train_blocks
from fastuml.multiclass._one_vs_rest import OneVsRest
from fastuml.multiclass._sgd import MulticlassSGD, _describe


def fit_sgd(model: MulticlassSGD, blocks: Blocks) -> dict[str, Any]:
    blocks, labelling, factors = blocks.labelled(model.class_weight)
    whole, decisions = model._problem(np.empty((len(factors), 0)), labelling, None)
    guarded = model.loss != "perceptron"
    description, progress = train_blocks(blocks, whole, factors, model._settings, guarded=guarded)
    return _describe(progress) | decisions | description


def fit_one_vs_rest(model: OneVsRest, blocks: Blocks) -> dict[str, Any]:
    if model.estimator is not None:
        raise TypeError("OneVsRest with an estimator cannot be distributed over blocks of rows.")
    settings = model._settings()
    blocks, labelling, factors = blocks.labelled(model.class_weight)
    require_two_classes(labelling)
    whole = Problem(np.empty((len(factors), 0)), labelling)
    description, progress = train_blocks(blocks, whole, factors, lambda n_features: settings)
    public = {name: value for name, value in _describe(progress).items() if name != "_progress"}
    return public | describe_decisions(labelling.classes) | description
