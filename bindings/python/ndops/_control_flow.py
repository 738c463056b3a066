"""Branches and loops that a graph can hold."""

from collections.abc import Callable
from typing import Any

from . import _native
from ._native import Array
from ._options import require_function
from ._trees import leaves, leaves_like, map_leaves, with_leaves


def cond(predicate: object, if_true: Callable[..., Any], if_false: Callable[..., Any], /, *operands: Any) -> Any:
    """`if_true(*operands)` if the predicate's one element is true or not 0, else `if_false(*operands)`.

    An operand or a result is an array, a number, or lists, tuples and dicts of those. The two results must agree in
    structure and types. Inside `trace`, both functions are traced, and each run of the graph takes one branch. An array
    that a gradient tape follows must then come in as an operand.
    """
    require_function(if_true, "cond's first branch")
    require_function(if_false, "cond's second branch")
    structures: list[Any] = []

    def flattened(branch: Callable[..., Any]) -> Callable[[list[Array]], list[Any]]:
        def call(arrays: list[Array]) -> list[Any]:
            result = branch(*with_leaves(operands, arrays))
            structures.append(_structure(result))
            return leaves_like(structures[0], result, "the branches of cond must return the same structure")

        return call

    results = _native.cond(predicate, flattened(if_true), flattened(if_false), leaves(operands))
    return with_leaves(structures[0], results)


def while_loop(condition: Callable[[Any], Any], body: Callable[[Any], Any], state: Any) -> Any:
    """Replaces the state by `body(state)` for as long as `condition(state)` holds, and returns the last one.

    The state is an array, a number, or lists, tuples and dicts of those. Its structure and types must stay, and its
    shapes may change. Inside `trace`, the functions are traced, perhaps more than once, and the graph holds the loop.
    An array that a gradient tape follows must then be part of the state.
    """
    require_function(condition, "while_loop's condition")
    require_function(body, "while_loop's body")
    structure = _structure(state)

    def holds(arrays: list[Array]) -> list[Any]:
        return [condition(with_leaves(structure, arrays))]

    def step(arrays: list[Array]) -> list[Any]:
        following = body(with_leaves(structure, arrays))
        return leaves_like(structure, following, "the body of while_loop must keep the state's structure")

    return with_leaves(structure, _native.while_loop(holds, step, leaves(state)))


def _structure(tree: Any) -> Any:
    return map_leaves(lambda _: ..., tree)
