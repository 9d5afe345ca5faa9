"""Each model's scores and decisions, as nodes of an ONNX graph."""

import json
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import onnx

from fastuml import __version__
from fastuml._core.decisions import TIE
from fastuml._core.estimator import Classifier, Regressor, is_native
from fastuml._core.foreign import split_pipeline
from fastuml._data.table import Schema
from fastuml._data.types import Array
from fastuml.export._columns import Cells, Inputs, encode, read_cells, takes_only_numbers
from fastuml.export._graph import Graph, Tensor
from fastuml.export._trees import forest_outputs
from fastuml.multiclass import OneVsRest
from fastuml.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB
from fastuml.preprocessing import TableEncoder
from fastuml.trees import BoostedClassifier, BoostedRegressor
from fastuml.workflow import (
    GAP_OF_NO_VOTE,
    MAX_GAP,
    Calibrated,
    DecisionRule,
    LearnedModel,
    LinearPart,
)

_TREES = BoostedClassifier, BoostedRegressor


def build(model: Any) -> onnx.ModelProto:
    (encoder, last), graph = _split(model), Graph()
    inputs = _describe_inputs(graph, encoder, last)
    scores = _encoded_scores(encoder, last, inputs)
    if not hasattr(last, "classes_"):
        shape = _target_shape(last)
        graph.output("prediction", scores if shape else scores.take(0), np.dtype(float), *shape)
        return graph.to_model(type(last).__name__, __version__, {})

    rule, cost = _decision_rule(last)
    outcomes, n_classes = _as_one_type(rule.outcomes), len(last.classes_)
    probabilities = scores.apply("Softmax", axis=1)
    if rule.costs is None:
        choices = scores.argmax()
    else:
        expected = probabilities @ rule.costs
        if rule.rates is not None:
            expected += inputs.amounts(cost.column) * (probabilities @ rule.rates)
        least = expected.apply("ReduceMin", axes=[1])
        choices = expected.apply("LessOrEqual", least * (1 + TIE)).as_floats().argmax()
    graph.output("label", choices.look_up(outcomes), outcomes.dtype)
    if hasattr(last, "predict_proba"):
        graph.output("probabilities", probabilities, np.dtype(float), n_classes)
    else:
        graph.output("scores", scores, np.dtype(float), n_classes)
    classes = json.dumps(last.classes_.tolist(), default=str)
    return graph.to_model(type(last).__name__, __version__, {"classes": classes})


def _split(model: Any) -> tuple[TableEncoder | None, Any]:
    """The encoder, if there is one, and the model after it, as they are fitted now."""
    *steps, last = split_pipeline(model)
    if hasattr(last, "best_estimator_"):
        encoder, last = _split(last.best_estimator_)
        steps += [] if encoder is None else [encoder]
    for step in steps:
        if len(steps) > 1 or type(step) is not TableEncoder:
            raise TypeError(
                f"The step {type(step).__name__} cannot be exported. A pipeline may have one "
                "TableEncoder before its model."
            )
    if not is_native(last):
        raise TypeError(f"Only fastuml's own models can be exported, not {type(last).__name__}.")
    return steps[0]._fitted() if steps else None, last._fitted()


def _encoded_scores(encoder: TableEncoder | None, model: Any, source: Inputs | Tensor) -> Tensor:
    if encoder is None:
        return _scores(model, source)
    if not isinstance(source, Inputs):
        raise TypeError("A TableEncoder can be exported only as the first step.")
    return _scores(model, encode(encoder, read_cells(source, encoder.schema_)))


def _scores(model: Any, source: Inputs | Tensor) -> Tensor:
    """The class scores or predictions (rows, outputs), from the inputs or from features."""
    if isinstance(model, Calibrated):
        scores = _encoded_scores(*_split(model.estimator_), source)
        return _bounded_gaps(scores) * model.slope_ + model._offsets
    if isinstance(source, Inputs):
        if isinstance(model, LearnedModel):
            return _blend(model, source)
        if isinstance(model, CategoricalNB):
            return _categorical_bayes(model, source)
        if isinstance(model, _TREES) and model._schema is not None:
            return _trees(model, read_cells(source, model._schema))
        source = source.numbers(range(model.n_features_in_))
    if isinstance(model, _TREES):
        return _trees(model, Cells(source, model.n_features_in_, []))
    if isinstance(model, GaussianNB):
        return _gaussian_bayes(model, source)
    if isinstance(model, BernoulliNB) and (threshold := model._settings["threshold"]) is not None:
        # A float32 value that equals the threshold in its own precision is not above it.
        differs = source.apply("Equal", float(np.float32(threshold))).apply("Not")
        source = source.apply("Greater", float(threshold)).apply("And", differs).as_floats()
    if isinstance(model, OneVsRest) and (model.multilabel_ or model.estimator is not None):
        raise TypeError("OneVsRest can be exported only with its own members, and one label a row.")
    if not isinstance(model, Classifier | Regressor) or not hasattr(model, "coef_"):
        raise TypeError(f"{model!r} cannot be exported to ONNX. See to_onnx for what can.")
    return source @ np.atleast_2d(model.coef_).T + np.array(model.intercept_, float)


def _blend(model: LearnedModel, inputs: Inputs) -> Tensor:
    reader, blend = model.reader_, model.blend_
    if reader.needs_rows:
        raise TypeError(
            "This model holds a preprocess or a pipeline of your own, which cannot be exported."
        )
    if reader.schema is None:
        cells = Cells(inputs.numbers(range(reader.n_columns)), reader.n_columns, [])
    else:
        cells = read_cells(inputs, reader.schema)
    features: Any = cells.numbers if reader.encoder is None else encode(reader.encoder, cells)
    terms = [] if blend.linear is None else [_linear(blend.linear, features)]
    if blend.trees is not None:
        terms.append(_trees(blend.trees, cells) * float(blend.tree_weight))
    for member, reads, weight in blend.others:
        X: Any = cells.numbers if reads == "numbers" else features
        if reads == "numbers":
            X = X.apply("IsNaN").apply("Where", np.asarray(reader.means, float), X)
        scores = _encoded_scores(*_split(member), X)
        terms.append((scores if blend.classes is None else _bounded_gaps(scores)) * float(weight))
    return reduce(add, terms) + blend.offsets


def _linear(part: LinearPart, features: Tensor) -> Tensor:
    scores = features @ part.coef.T + part.intercept
    return scores if part.squares is None else scores + (features * features) @ part.squares.T


def _trees(model: Any, cells: Cells) -> Tensor:
    outputs = forest_outputs(model._forest, cells.numbers, cells.n_numbers, cells.codes)
    return outputs * np.array([-0.5, 0.5]) if len(getattr(model, "classes_", ())) == 2 else outputs


def _gaussian_bayes(model: GaussianNB, X: Tensor) -> Tensor:
    """Each class is centred apart: expanding the squares would cancel where a variance is tiny."""
    precision = np.where(model.varies_, 1 / np.where(model.varies_, model.var_, 1), 0)
    constants = model.class_log_prior_ - np.log(model.var_[:, model.varies_]).sum(axis=1) / 2
    gaps = X.apply("Unsqueeze", [1]).apply("Sub", model.theta_.astype(float))
    terms = (gaps * gaps).apply("Mul", precision / -2).apply("ReduceSum", [2], keepdims=0)
    return terms.apply("Add", constants)


def _categorical_bayes(model: CategoricalNB, inputs: Inputs) -> Tensor:
    terms = []
    for j, (values, logs) in enumerate(
        zip(model.categories_, model.feature_log_prob_, strict=True)
    ):
        if not np.isfinite(logs).all():
            raise TypeError(
                "CategoricalNB with alpha=0 has infinite weights. Use a positive alpha."
            )
        if values.dtype.kind in "biuf":
            indicators = inputs.numbers([j]).apply("Equal", values.astype(float))
        else:
            codes = inputs.strings(j).translate({str(v): i for i, v in enumerate(values)}, -1)
            indicators = codes.apply("Equal", np.arange(len(values), dtype=np.int64))
        terms.append(indicators.as_floats() @ logs.T)
    return reduce(add, terms) + model.class_log_prior_


def _bounded_gaps(scores: Tensor) -> Tensor:
    gaps = scores - scores.apply("ReduceMax", axes=[1])
    return gaps.apply("IsInf").apply("Where", -GAP_OF_NO_VOTE, gaps).apply("Max", -MAX_GAP)


def _describe_inputs(graph: Graph, encoder: TableEncoder | None, model: Any) -> Inputs:
    while encoder is None and isinstance(model, Calibrated):
        encoder, model = _split(model.estimator_)
    model = model if encoder is None else encoder
    schema: Schema | None = getattr(model, "schema_", getattr(model, "_schema", None))
    has_text = schema is not None and not takes_only_numbers(schema)
    if isinstance(model, CategoricalNB):
        has_text = any(values.dtype.kind not in "biuf" for values in model.categories_)
    return Inputs(
        graph, vars(model).get("_column_names"), getattr(model, "n_features_in_", 0), has_text
    )


def _target_shape(model: Any) -> tuple[int, ...]:
    if isinstance(model, LearnedModel):
        return () if model._is_vector else model.blend_.offsets.shape
    return np.shape(getattr(model, "coef_", [0]))[:-1]


def _decision_rule(model: Any) -> tuple[DecisionRule, Any]:
    if isinstance(model, LearnedModel):
        return model.rule_, model.cost_
    if (cost := model._decision_cost) is None or isinstance(cost, np.ndarray):
        return DecisionRule(model._outcomes, cost), None
    return DecisionRule.of(cost, model.classes_), cost


def _as_one_type(outcomes: Array) -> Array:
    """A tensor has one type, so labels that are numbers become text beside an action that is."""
    uniform = np.array(outcomes.tolist())
    return uniform if uniform.dtype.kind in "biuf" else uniform.astype(str).astype(object)
