"""The `Pool` that runs on Dask's current scheduler: a `Client` if there is one, else threads.

Each `dask.delayed` value carries a graph of its own, so a thousand blocks would cost a million
steps to submit. Here a handle is one task, and a graph is built once for each submission.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

import dask
import dask.threaded
import distributed  # noqa: F401  # it must add its settings before one is overridden
from dask.highlevelgraph import HighLevelGraph
from dask.sizeof import sizeof

from fastuml._core.storage import Versioned
from fastuml._data.dataset import Dataset

# Scattered values die with their worker, while those in a graph can be sent again. So a model
# travels in a graph, once, however large it is.
_LARGE_GRAPHS = {"distributed.admin.large-graph-warning-threshold": "1 TB"}

# The scheduler places tasks and spills results by their size, and cannot see into an object.
sizeof.register((Dataset, Versioned), lambda value: sum(map(sizeof, vars(value).values())))


@dataclass(frozen=True, eq=False)
class Node:
    """An entry of a Dask graph. A block of a user's collection has no `task`, but a `source`."""

    key: Hashable
    task: Any = None
    inputs: Sequence["Node"] = ()
    source: Any = None


class DaskPool:
    """None stands for itself wherever a `Node` may."""

    def defer(self, function: Callable[..., Any], *inputs: Node | None) -> Node:
        task = (function, *(node and node.key for node in inputs))
        return Node(f"{_name(function)}-{uuid4().hex}", task, [node for node in inputs if node])

    def share(self, value: Any) -> Node | None:
        return None if value is None else self.keep(self.defer(partial(_shared, value)))[0]

    def keep(self, *handles: Node | None) -> Sequence[Node | None]:
        with dask.config.set(_LARGE_GRAPHS):
            (held,) = dask.persist(_Submission([node for node in handles if node]))
        return [node and Node(node.key, held[node.key]) for node in handles]

    def fetch(self, *handles: Node | None) -> Sequence[Any]:
        values = iter(dask.compute(_Submission([node for node in handles if node]))[0])
        return [node and next(values) for node in handles]


def build_graph(name: str, nodes: Sequence[Node]) -> HighLevelGraph:
    """`nodes` and all that they need, as the layer `name` on top of the collections they read."""
    tasks, sources, pending = {}, {}, list(nodes)
    while pending:
        node = pending.pop()
        if node.source is not None:
            sources[id(node.source)] = node.source
        elif node.key not in tasks:
            tasks[node.key] = node.task
            pending += node.inputs
    return HighLevelGraph.from_collections(name, tasks, list(sources.values()))


class _Submission:
    """Some nodes, as a Dask collection."""

    __dask_scheduler__ = staticmethod(dask.threaded.get)

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.name, self.keys = f"fastuml-{uuid4().hex}", [node.key for node in nodes]
        self.graph = build_graph(self.name, nodes).cull(set(self.keys))

    def __dask_graph__(self) -> HighLevelGraph:
        return self.graph

    def __dask_keys__(self) -> list[Hashable]:
        return self.keys

    def __dask_layers__(self) -> tuple[str]:
        return (self.name,)

    def __dask_tokenize__(self) -> str:
        return self.name

    @staticmethod
    def __dask_optimize__(graph: Mapping[Any, Any], keys: Any, **options: Any) -> Mapping[Any, Any]:
        return graph

    def __dask_postcompute__(self) -> tuple[Callable[..., Any], tuple[()]]:
        return list, ()

    def __dask_postpersist__(self) -> tuple[Callable[..., Any], tuple[()]]:
        return dict, ()


def _shared(value: Any) -> Any:
    return value


def _name(function: Any) -> str:
    """The innermost function's name. The scheduler learns how long tasks take by their names."""
    while isinstance(function, partial):
        inner = [argument for argument in function.args if _is_function(argument)]
        function = inner[0] if inner else function.func
    return str(function.__qualname__).strip("_")


def _is_function(value: Any) -> bool:
    return isinstance(value, partial) or (callable(value) and hasattr(value, "__qualname__"))
