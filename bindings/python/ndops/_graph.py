"""Graphs: loading, running and saving."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, final

from . import _native
from ._convert import asarray
from ._dtypes import Spec, dtype_named
from ._errors import ArgumentTypeError
from ._native import Array


@final
class Graph:
    """A recorded computation with named inputs and outputs, from `ndops.trace` or `ndops.load`.

    Any number of threads may run one at once.
    """

    def __init__(self, graph: _native.Graph) -> None:
        if not isinstance(graph, _native.Graph):
            raise ArgumentTypeError("a Graph comes from ndops.trace or ndops.load")
        self._graph = graph
        self._inputs = {name: Spec(dtype_named(dtype), shape) for name, dtype, shape in graph.inputs()}
        self._outputs = {name: Spec(dtype_named(dtype), shape) for name, dtype, shape in graph.outputs()}

    @property
    def inputs(self) -> dict[str, Spec]:
        """The type and shape of each input, in order."""
        return dict(self._inputs)

    @property
    def outputs(self) -> dict[str, Spec]:
        """The type and shape of each output, in order."""
        return dict(self._outputs)

    @property
    def weights(self) -> dict[str, Array]:
        """The arrays that the graph holds. Those of a loaded graph are read-only."""
        return self._graph.weights()

    def run(
        self, feeds: Mapping[str, Any] | Sequence[Any] | Any, outputs: Sequence[str] | str | None = None
    ) -> dict[str, Array]:
        """Computes the named outputs, or all of them.

        `feeds` holds the inputs: a dict by name, a list or tuple in the graph's order, or just the array if there is
        one input. Numbers and lists of numbers take the input's type; an array must have it already.
        """
        arrays: dict[str, Any] | list[Any]
        if isinstance(feeds, dict | Mapping):
            arrays = {name: self._feed(name, feed) for name, feed in feeds.items()}
        else:
            arrays = list(feeds) if isinstance(feeds, list | tuple) else [] if feeds is None else [feeds]
            arrays[: len(self._inputs)] = map(self._feed, self._inputs, arrays[:])
        if outputs is None:
            return self._graph.run(arrays, None)
        names = [outputs] if isinstance(outputs, str) else list(outputs)
        return self._graph.run(arrays, names) if names else {}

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

    def _feed(self, name: str, feed: Any) -> Any:
        if type(feed) not in (list, tuple, float, int, bool) or name not in self._inputs:
            return feed
        array = asarray(feed)
        dtype = self._inputs[name].dtype
        # A fraction fed to an integer input is left for the graph to refuse.
        keeps_values = dtype.kind == "f" or array.size == 0 or (dtype.kind in "iu" and array.dtype.kind != "f")
        return asarray(feed, dtype) if keeps_values else array


def _ports(ports: dict[str, Spec]) -> str:
    def shape(spec: Spec) -> str:
        return "..." if spec.shape is None else ",".join("?" if n is None else str(n) for n in spec.shape)

    return ", ".join(f"{name}: {spec.dtype}[{shape(spec)}]" for name, spec in ports.items())


def load(path: str | os.PathLike[str] | bytes | bytearray | memoryview) -> Graph:
    """The graph in a .ndg file, or in bytes that hold such a file's contents.

    A file of over 1 GiB stays mapped, so replace that by renaming, as `Graph.save` does, not by writing to it.
    """
    if isinstance(path, bytes | bytearray | memoryview):
        return Graph(_native.load_graph_bytes(path))
    if not isinstance(path, str | os.PathLike):
        raise ArgumentTypeError(f"load takes a path or a file's bytes, not {type(path).__name__}")
    return Graph(_native.load_graph(path))
