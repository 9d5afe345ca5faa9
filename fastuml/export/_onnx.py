"""`to_onnx`. It imports the onnx package only when it is called."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import onnx


def to_onnx(model: Any) -> "onnx.ModelProto":
    """Convert a fitted model to ONNX, so that it can run without Python.

    The graph reads the columns, scores the rows, and applies the calibration and the costs.
    :doc:`/deploy` describes its inputs and outputs.

    Parameters
    ----------
    model : fitted estimator
        ``report.model``, boosted trees, a linear or naive Bayes classifier, a ridge or lasso model,
        or `Calibrated` or a search around one of those. It may be the last step of a pipeline whose
        only other step is a `TableEncoder`.

    Returns
    -------
    onnx.ModelProto
        A model with one input for each column of a frame, or with the matrix "X" for an array. A
        classifier has the outputs "label" and "probabilities", and a regressor has "prediction".

    Raises
    ------
    ValueError
        If the model reads text, dates, or numbers that were written as text. It names the column.
    TypeError
        If the model, or a part of it, is of a kind that cannot be exported.

    Examples
    --------
    >>> from fastuml import GaussianNB
    >>> exported = to_onnx(GaussianNB().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]))
    >>> [output.name for output in exported.graph.output]
    ['label', 'probabilities']
    """
    if find_spec("onnx") is None:
        raise ImportError("to_onnx needs the onnx package. Run `pip install onnx`.")
    from fastuml.export._models import build

    return build(model)
