"""Gradients: of a function, or of whatever a tape has recorded."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, Self, overload

import numpy as np
import numpy.typing as npt

from . import _native
from ._convert import asarray
from ._errors import ArgumentTypeError, Error
from ._native import Array
from ._trees import leaves, map_leaves, with_leaves


class GradientTape:
    """Records the ops that depend on the arrays it watches, on this thread, until its `with` block ends.

        with ndops.GradientTape() as tape:
            w = tape.watch(weights)
            dw = tape.gradient((w * w).sum(), w)

    Nest tapes for higher derivatives.
    """

    def __init__(self) -> None:
        self._tape = _native.Tape()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Stops recording, and lets go of what was recorded. Closing twice is harmless."""
        self._tape.close()

    @overload
    def watch(self, x: Array | npt.NDArray[Any] | float) -> Array: ...
    @overload
    def watch(self, x: object) -> Any: ...
    def watch(self, x: object) -> Any:
        """The same elements under a handle that the tape follows. Compute with that, not with `x`.

        A list, tuple or dict of arrays gives one of the same structure.
        """
        return map_leaves(lambda leaf: self._tape.watch(asarray(float(leaf) if type(leaf) is int else leaf)), x)

    @overload
    def gradient(self, target: object, sources: Array, incoming: object = None) -> Array: ...
    @overload
    def gradient(self, target: object, sources: object, incoming: object = None) -> Any: ...
    def gradient(self, target: object, sources: object, incoming: object = None) -> Any:
        """The gradient of the sum of the target's elements by each of the sources, in their structure.

        The target may be a list, tuple or dict of arrays too. `incoming`, in the same structure, weights its elements.
        """
        targets = leaves(target)
        weights = None if incoming is None else [incoming] if isinstance(target, Array) else leaves(incoming)
        if isinstance(target, dict) and isinstance(incoming, dict) and target.keys() == incoming.keys():
            weights = leaves([incoming[key] for key in target])
        return with_leaves(sources, self._tape.gradients(targets, leaves(sources), weights))


def value_and_grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """A function that returns `function`'s result and the gradient that `grad` would give.

    With `has_aux`, the result is `((value, aux), gradient)`.
    """
    numbers = [operator.index(k) for k in argnums] if isinstance(argnums, Sequence) else [operator.index(argnums)]

    @functools.wraps(function)
    def differentiated(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        if not all(-len(args) <= k < len(args) for k in numbers):
            raise ArgumentTypeError(f"argnums is {argnums}, but the call has {len(args)} positional argument(s)")
        positions = [k % len(args) for k in numbers]
        with GradientTape() as tape:
            watched = [tape.watch(arg) if k in positions else arg for k, arg in enumerate(args)]
            # The function gets containers of its own, in case it changes them.
            sources = map_leaves(lambda leaf: leaf, tuple(watched[k] for k in positions))
            result = function(*watched, **kwargs)
            if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
                raise ArgumentTypeError("with has_aux, the function must return a pair: its result and anything else")
            value = _floating_result(result[0] if has_aux else result)
            # Watching changes nothing for a result that depends on the arguments, and gives zeros for any other.
            gradients = tape.gradient(tape.watch(value), sources)
        return (value, result[1]) if has_aux else value, gradients if isinstance(argnums, Sequence) else gradients[0]

    return differentiated


def grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """A function that returns the gradient of the sum of `function`'s result by its positional argument `argnums`.

    That argument is an array, a float, or lists, tuples and dicts of those, and the gradient has its structure. A
    sequence of `argnums` gives a tuple of gradients. `grad(grad(f))` is the second derivative. With `has_aux`, the
    function returns `(value, aux)`, and the result is `(gradient, aux)`.
    """
    both = value_and_grad(function, argnums, has_aux=has_aux)

    @functools.wraps(function)
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        result, gradient = both(*args, **kwargs)
        return (gradient, result[1]) if has_aux else gradient

    return differentiated


def _floating_result(result: object) -> Array:
    if not isinstance(result, Array | np.ndarray | np.generic | int | float):
        raise ArgumentTypeError(f"a function to differentiate must return one array, not {type(result).__name__}")
    value = asarray(float(result) if type(result) is int else result)
    if value.dtype.kind != "f":
        raise Error(f"only a floating result has a gradient, not one of {value.dtype}")
    return value
