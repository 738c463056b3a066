"""Graphs: loading, running and saving."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Final, final

from . import _native
from ._convert import asarray
from ._dtypes import Spec, dtype_named, is_spec, spec_extents
from ._errors import ArgumentTypeError, Error
from ._graph_records import PlanSummary, Role, StepTime, WeightInfo
from ._native import Array

_ROLES: Final = ("constant", "parameter", "state", "statistic")


@final
class Graph:
    """A recorded computation with named inputs and outputs, from `ndops.trace` or `ndops.load`.

    Any number of threads may run one at once.
    """

    def __init__(self, graph: _native.Graph) -> None:
        if not isinstance(graph, _native.Graph):
            raise ArgumentTypeError("a Graph comes from ndops.trace or ndops.load")
        self._graph = graph
        self._inputs = {name: Spec(dtype_named(dtype), shape) for name, dtype, shape, _ in graph.inputs()}
        self._outputs = {name: Spec(dtype_named(dtype), shape) for name, dtype, shape, _ in graph.outputs()}

    @property
    def inputs(self) -> dict[str, Spec]:
        """The type and shape of each input, in order."""
        return dict(self._inputs)

    @property
    def outputs(self) -> dict[str, Spec]:
        """The type and shape of each output, in order."""
        return dict(self._outputs)

    @property
    def axis_names(self) -> dict[str, tuple[str | None, ...]]:
        """What the model calls the axes of its inputs and outputs, for those that have a named axis."""
        ports = self._graph.inputs() + self._graph.outputs()
        return {name: tuple(axis or None for axis in axes) for name, _, _, axes in ports if any(axes)}

    def required_inputs(self, outputs: Sequence[str] | str | None = None) -> list[str]:
        """The inputs that must be given for the named values, or else for all outputs."""
        names = name_list(outputs)
        return [] if names == [] else self._graph.required_inputs(names)

    @property
    def value_names(self) -> list[str]:
        """Everything that `run` can be asked for, sorted."""
        return self._graph.value_names()

    @property
    def loss_names(self) -> list[str]:
        """The values that the model was trained to minimise."""
        return self._graph.loss_names()

    @property
    def metadata(self) -> dict[str, str]:
        """Texts that came with the model, such as its producer."""
        return self._graph.metadata()

    @property
    def op_counts(self) -> dict[str, int]:
        """How often each op is called, in branches and loops too."""
        return self._graph.op_counts()

    @property
    def options(self) -> dict[str, bool]:
        """Every option that `with_options` takes, with its value."""
        return self._graph.options()

    @property
    def weights(self) -> dict[str, Array]:
        """The arrays that the graph holds. Those of a loaded graph are read-only."""
        return self._graph.weights()

    @property
    def weight_infos(self) -> dict[str, WeightInfo]:
        """The type, shape and role of each weight. Unlike `weights`, this reads none of them."""
        infos = self._graph.weight_infos()
        return {name: WeightInfo(dtype_named(dtype), shape, _ROLES[role]) for name, dtype, shape, role in infos}

    def to_dot(self) -> str:
        """A picture, in Graphviz's language."""
        return self._graph.to_dot()

    def run(
        self, feeds: Mapping[str, Any] | Sequence[Any] | Any = None, outputs: Sequence[str] | str | None = None
    ) -> dict[str, Array]:
        """Computes the named values, which may be any of `value_names`, or else all outputs.

        `feeds` holds the inputs: a dict by name, a list or tuple in the graph's order, or just the array if only one is
        required. Numbers and lists of numbers take the input's type; an array must have it already. An input that has
        a default, or that the values don't need, may be None or left out.
        """
        names = name_list(outputs)
        arrays = self._arrays(feeds, names)
        return {} if names == [] else self._graph.run(arrays, names)

    def prepare(self, feeds: Mapping[str, Any] | Sequence[Any] | Any = None) -> PlanSummary:
        """Makes the plan for inputs of these shapes and prepares the weights, so that the first run needn't.

        The inputs are given as to `run`, and each may be a (dtype, shape) pair.
        """
        return PlanSummary(*self._graph.prepare(self._arrays(_with_placeholders(feeds), None)))

    def plan(self, feeds: Mapping[str, Any] | Sequence[Any] | Any = None) -> PlanSummary:
        """As `prepare`, but only makes the plan, which reads no large weight."""
        return PlanSummary(*self._graph.plan(self._arrays(_with_placeholders(feeds), None)))

    def profile(
        self, feeds: Mapping[str, Any] | Sequence[Any] | Any = None, outputs: Sequence[str] | str | None = None
    ) -> list[StepTime]:
        """Runs once as `run` does, waiting for each kernel, and says how long they took."""
        names = name_list(outputs)
        arrays = self._arrays(feeds, names)
        return [] if names == [] else [StepTime(*step) for step in self._graph.profile(arrays, names)]

    def with_options(self, **options: bool) -> "Graph":
        """The same graph with those of its `options` changed, such as `check_nan=True` or `fold_constants=False`."""
        return Graph(self._graph.with_options(options))

    def with_weights(self, weights: Mapping[str, Any]) -> "Graph":
        """The same graph with those weights replaced by arrays of the same types and shapes, which it shares."""
        if not isinstance(weights, Mapping):
            raise ArgumentTypeError(f"with_weights takes a dict by name, not {type(weights).__name__}")
        return Graph(self._graph.with_weights(dict(weights)))

    def with_roles(self, roles: Mapping[str, Role]) -> "Graph":
        """The same graph with those weights in other roles: "constant" freezes one, and "parameter" has it trained."""
        if not isinstance(roles, Mapping):
            raise ArgumentTypeError(f"with_roles takes a dict by name, not {type(roles).__name__}")
        for name, role in roles.items():
            if role not in _ROLES:
                raise Error(f"the role of '{name}' must be one of {', '.join(_ROLES)}, not {role!r}")
        return Graph(self._graph.with_roles({name: _ROLES.index(role) for name, role in roles.items()}))

    def with_metadata(self, texts: Mapping[str, str]) -> "Graph":
        """The same graph with those texts added to its `metadata`, or replaced."""
        if not isinstance(texts, Mapping):
            raise ArgumentTypeError(f"with_metadata takes a dict by name, not {type(texts).__name__}")
        return Graph(self._graph.with_metadata(dict(texts)))

    def gradients(self, target: str, sources: Sequence[str] | str | None = None) -> "Graph":
        """A graph with the same inputs, which gives the target value and the gradients of its sum.

        A source is an input or a weight, and by default every parameter. Its gradient is the output "<source>.grad".
        """
        names = name_list(sources)
        if names == []:
            raise Error("gradients needs a source, or None for every parameter")
        return Graph(self._graph.gradients(target, names))

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        """Runs the graph as a function. It returns the output if there is one, and else a tuple of them."""
        feeds = dict(zip(self._inputs, positional, strict=False))
        if len(positional) > len(self._inputs):
            raise ArgumentTypeError(f"the graph has {len(self._inputs)} input(s), but got {len(positional)}")
        if repeated := feeds.keys() & named.keys():
            raise ArgumentTypeError(f"the input '{min(repeated)}' is given twice")
        results = tuple(self.run(feeds | named).values())
        return results[0] if len(results) == 1 else results

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a .ndg file, which holds the weights too."""
        self._graph.save(path)

    def __repr__(self) -> str:
        return f"<ndops.Graph ({_ports(self._inputs)}) -> ({_ports(self._outputs)})>"

    def _arrays(self, feeds: Any, outputs: list[str] | None) -> dict[str, Any] | list[Any]:
        if isinstance(feeds, dict | Mapping):
            return {name: self._feed(name, feed) for name, feed in feeds.items() if feed is not None}
        if feeds is None:
            return []
        if not isinstance(feeds, list | tuple):
            if len(self._inputs) > 1 and len(required := self._graph.required_inputs(outputs)) == 1:
                return self._arrays({required[0]: feeds}, outputs)
            feeds = [feeds]
        if len(feeds) > len(self._inputs):
            raise ArgumentTypeError(f"the graph has {len(self._inputs)} input(s), but got {len(feeds)}")
        for feed in feeds:
            if feed is None:
                return self._arrays(dict(zip(self._inputs, feeds, strict=False)), outputs)
        return list(map(self._feed, self._inputs, feeds))

    def _feed(self, name: str, feed: Any) -> Any:
        if type(feed) not in (list, tuple, float, int, bool) or name not in self._inputs:
            return feed
        array = asarray(feed)
        dtype = self._inputs[name].dtype
        # A fraction fed to an integer input is left for the graph to refuse.
        keeps_values = dtype.kind == "f" or array.size == 0 or (dtype.kind in "iu" and array.dtype.kind != "f")
        return asarray(feed, dtype) if keeps_values else array


def name_list(names: Sequence[str] | str | None) -> list[str] | None:
    return None if names is None else [names] if isinstance(names, str) else list(names)


def _with_placeholders(feeds: Any) -> Any:
    def replaced(feed: Any) -> Any:
        return _native.placeholder(spec_extents(feed[1]), feed[0]) if is_spec(feed) else feed

    if isinstance(feeds, Mapping):
        return {name: replaced(feed) for name, feed in feeds.items()}
    return list(map(replaced, feeds)) if isinstance(feeds, list | tuple) and not is_spec(feeds) else replaced(feeds)


def _ports(ports: dict[str, Spec]) -> str:
    def shape(spec: Spec) -> str:
        return "..." if spec.shape is None else ",".join("?" if n is None else str(n) for n in spec.shape)

    return ", ".join(f"{name}: {spec.dtype}[{shape(spec)}]" for name, spec in ports.items())


def load(path: str | os.PathLike[str] | bytes | bytearray | memoryview) -> Graph:
    """The graph in an .ndg, ONNX or SameDiff file, whatever its extension, or in bytes that hold such a file.

    A large .ndg file is read as it is needed, so replace it by renaming, as `Graph.save` does, not by writing to it.
    """
    if isinstance(path, bytes | bytearray | memoryview):
        return Graph(_native.load_graph_bytes(path))
    if not isinstance(path, str | os.PathLike):
        raise ArgumentTypeError(f"load takes a path or a file's bytes, not {type(path).__name__}")
    return Graph(_native.load_graph(path))
