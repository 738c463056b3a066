"""Recording a Python function as a graph."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import _native
from ._convert import asarray
from ._dtypes import is_spec, spec_extents
from ._errors import ArgumentTypeError, Error
from ._graph import Graph, name_list
from ._native import Array
from ._options import require_function


def trace(
    fn: Callable[..., Any],
    /,
    *examples: Any,
    inputs: Mapping[str, Any] | Sequence[Any] | None = None,
    outputs: Sequence[str] | str | None = None,
    weights: Mapping[str, Array] | None = None,
) -> Graph:
    """Calls `fn` once, on arrays without elements, and returns the graph of the ops that its results depend on.

    Each input is described by an example array, or by a `(dtype, shape)` pair in which None, -1 or a name such as
    "batch" is an extent that is known only when the graph runs. Give them one by one or as a list, and they take the
    names of `fn`'s parameters; or give a dict by name. `inputs=` takes the list or dict too.

    `fn` returns an array, a sequence of them, or a dict by name. `outputs` names them; without it they are "output",
    "output_1" and so on. Other arrays that `fn` uses become the graph's weights, and `weights` names those. The
    floating ones that it names are the graph's parameters.
    """
    if inputs is not None and examples:
        raise ArgumentTypeError("trace takes its inputs by position or as inputs=, not both")
    described = _described_inputs(examples if inputs is None else (inputs,))
    parameters = _parameters(fn)
    if isinstance(described, Mapping):
        names = list(described)
        by_keyword = _takes_by_keyword(parameters, names)
        described = list(described.values())
    else:
        names = _positional_names(parameters, len(described))
        by_keyword = False
    for name, weight in (weights or {}).items():
        if not isinstance(weight, Array):
            raise ArgumentTypeError(
                f"the weight '{name}' must be the very ndops.Array that the function uses, not a "
                f"{type(weight).__name__}; convert it once with ndops.asarray"
            )

    def record(arrays: list[Array]) -> list[Any] | dict[str, Any]:
        return _named_results(fn(**dict(zip(names, arrays, strict=True))) if by_keyword else fn(*arrays), outputs)

    ports = [(name, *_type_and_shape(item)) for name, item in zip(names, described, strict=True)]
    return Graph(_native.trace(record, ports, dict(weights or {})))


def _described_inputs(given: tuple[Any, ...]) -> Mapping[str, Any] | Sequence[Any]:
    """A lone dict, or a lone sequence of anything but numbers, holds all the inputs."""
    if len(given) != 1 or is_spec(given[0]):
        return given
    only = given[0]
    if isinstance(only, Mapping) or (isinstance(only, list | tuple) and (not only or not _holds_only_numbers(only))):
        return only
    return given


def _holds_only_numbers(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_holds_only_numbers, value))
    return value is None or isinstance(value, int | float)


def _type_and_shape(item: Any) -> tuple[Any, list[Any], list[str]]:
    """The type, the extents and the axes' names."""
    if is_spec(item):
        extents = spec_extents(item[1])
        names = [extent if isinstance(extent, str) else "" for extent in extents]
        return item[0], [-1 if isinstance(extent, str) else extent for extent in extents], names if any(names) else []
    if isinstance(item, tuple):
        # Were it read as an example, a bare shape would silently give an input of int64.
        raise ArgumentTypeError(f"an input is an example array or a pair such as ('float32', (None, 3)), not {item!r}")
    example = asarray(item)
    return example.dtype, spec_extents(example.shape), []


def _parameters(fn: Callable[..., Any]) -> list[inspect.Parameter]:
    require_function(fn, "what is traced")
    try:
        return list(inspect.signature(fn).parameters.values())
    except ValueError:  # Some built-in functions have no signature.
        return []


def _positional_names(parameters: list[inspect.Parameter], count: int) -> list[str]:
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)][:count]
    return names + [f"input_{k}" if k > 0 else "input" for k in range(len(names), count)]


def _takes_by_keyword(parameters: list[inspect.Parameter], names: list[str]) -> bool:
    """Otherwise the names are only the graph's, and the function gets the arrays in the dict's order."""
    keywords = {p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    kinds = {p.kind for p in parameters}
    takes_positions = not kinds <= {inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.VAR_KEYWORD}
    if inspect.Parameter.VAR_KEYWORD in kinds and (not takes_positions or not keywords.isdisjoint(names)):
        return True
    return keywords.issuperset(names)


def _named_results(result: Any, outputs: Sequence[str] | str | None) -> list[Any] | dict[str, Any]:
    names = name_list(outputs)
    if names is not None and len(set(names)) < len(names):
        raise Error(f"the outputs must have different names, not {names}")
    if isinstance(result, Mapping):
        if names is not None and (missing := [name for name in names if name not in result]):
            raise Error(f"the traced function returned {list(result)}, which lacks the output '{missing[0]}'")
        return {name: result[name] for name in (result if names is None else names)}
    if result is None:
        raise ArgumentTypeError("the traced function must return an array, a sequence of them or a dict, not None")
    arrays = list(result) if isinstance(result, list | tuple) else [result]
    if names is None:
        return arrays
    if len(names) != len(arrays):
        raise Error(f"the traced function returned {len(arrays)} array(s), but the outputs are {names}")
    return dict(zip(names, arrays, strict=True))
