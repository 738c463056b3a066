"""Layers: ops with weights of their own."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, final

from . import _native
from ._dtypes import DTypeLike
from ._graph import Graph
from ._native import Array
from ._options import require_function
from ._trace import trace

_Sizes: TypeAlias = int | Sequence[int]
_DataFormat: TypeAlias = Literal["NCHW", "NHWC"]


@final
class Layers:
    """Makes a layer's weights when its name is first used, from the seed and their names, and shares them after that.

    In a trace they become the graph's parameters, "<name>.weight", "<name>.bias" and so on. An initialiser is text such
    as "he_normal" or "normal(0, 0.02)", and by default PyTorch's for the layer. One thread at a time may use it.
    """

    def __init__(self, seed: int = 0) -> None:
        self._layers = _native.Layers(seed)

    def _apply(self, kind: str, name: str, inputs: list[Any], dtype: Any = None, **arguments: Any) -> list[Array]:
        given = {key: value for key, value in arguments.items() if value is not None}
        return self._layers.apply(kind, name, inputs, given, dtype)

    def parameter(self, name: str, shape: _Sizes, initializer: str, dtype: DTypeLike = "float32") -> Array:
        """A weight for a layer of one's own."""
        return self._apply("parameter", name, [], shape=shape, initializer=initializer, dtype=dtype)[0]

    def dense(
        self,
        name: str,
        x: Any,
        outputs: int,
        *,
        bias: bool = True,
        initializer: str | None = None,
        bias_initializer: str | None = None,
    ) -> Array:
        """x @ weight + bias, along the last axis."""
        return self._apply(
            "dense", name, [x], outputs=outputs, bias=bias, initializer=initializer, bias_initializer=bias_initializer
        )[0]

    def conv(
        self,
        name: str,
        x: Any,
        outputs: int,
        window: _Sizes,
        *,
        stride: _Sizes = 1,
        pad: _Sizes = 0,
        dilation: _Sizes = 1,
        padding: Literal["valid", "same", "causal"] = "valid",
        data_format: _DataFormat = "NCHW",
        bias: bool = True,
        initializer: str | None = None,
        bias_initializer: str | None = None,
    ) -> Array:
        """A convolution along one, two or three axes. Each size is a number for each of them, or one for all."""
        return self._apply(
            "conv",
            name,
            [x],
            outputs=outputs,
            window=window,
            stride=stride,
            pad=pad,
            dilation=dilation,
            padding=padding,
            data_format=data_format,
            bias=bias,
            initializer=initializer,
            bias_initializer=bias_initializer,
        )[0]

    def embedding(
        self,
        name: str,
        ids: Any,
        count: int,
        features: int,
        *,
        dtype: DTypeLike = "float32",
        initializer: str | None = None,
    ) -> Array:
        """The rows of a table of `count` by `features` that the ids name."""
        return self._apply(
            "embedding", name, [ids], count=count, features=features, dtype=dtype, initializer=initializer
        )[0]

    def lstm(
        self,
        name: str,
        x: Any,
        units: int,
        *,
        lengths: Any = None,
        h: Any = None,
        c: Any = None,
        bidirectional: bool = False,
        initializer: str | None = None,
        recurrent_initializer: str | None = None,
        bias_initializer: str | None = None,
    ) -> tuple[Array, Array, Array]:
        """An LSTM over x [batch, steps, features], from the states h and c. It gives all of h, and the last h and c."""
        sequence, last_h, last_c = self._apply(
            "lstm",
            name,
            [x, lengths, h, c],
            units=units,
            bidirectional=bidirectional,
            initializer=initializer,
            recurrent_initializer=recurrent_initializer,
            bias_initializer=bias_initializer,
        )
        return sequence, last_h, last_c

    def attention(
        self,
        name: str,
        x: Any,
        heads: int,
        *,
        context: Any = None,
        mask: Any = None,
        is_causal: bool = False,
        bias: bool = True,
        initializer: str | None = None,
    ) -> Array:
        """Multi-head attention of x [batch, steps, features] to the context, or else to itself.

        The mask broadcasts over [batch, heads, queries, keys]: true where a query may attend, or floats to add.
        """
        return self._apply(
            "attention", name, [x, context, mask], heads=heads, is_causal=is_causal, bias=bias, initializer=initializer
        )[0]

    def layer_norm(self, name: str, x: Any, *, epsilon: float = 1e-5) -> Array:
        """Mean 0 and variance 1 along the last axis, then a gain and a bias."""
        return self._apply("layer_norm", name, [x], epsilon=epsilon)[0]

    def rms_norm(self, name: str, x: Any, *, epsilon: float = 1e-6) -> Array:
        """A mean square of 1 along the last axis, then a gain."""
        return self._apply("rms_norm", name, [x], epsilon=epsilon)[0]

    def group_norm(
        self, name: str, x: Any, groups: int, *, epsilon: float = 1e-5, data_format: _DataFormat = "NCHW"
    ) -> Array:
        """Mean 0 and variance 1 in each of a sample's groups of channels, then a gain and a bias."""
        return self._apply("group_norm", name, [x], groups=groups, epsilon=epsilon, data_format=data_format)[0]

    def batch_norm(
        self, name: str, x: Any, *, momentum: float = 0.1, epsilon: float = 1e-5, data_format: _DataFormat = "NCHW"
    ) -> Array:
        """Normalises each channel, by the batch's statistics in a Trainer's step and by running ones at other times."""
        return self._apply("batch_norm", name, [x], momentum=momentum, epsilon=epsilon, data_format=data_format)[0]

    def dropout(self, x: Any, rate: float) -> Array:
        """In a Trainer's step, zeroes that share of the elements and scales the rest up. At other times it gives x."""
        return self._apply("dropout", "", [x], rate=rate)[0]


def build_model(
    fn: Callable[..., Any],
    /,
    *examples: Any,
    inputs: Mapping[str, Any] | Sequence[Any] | None = None,
    outputs: Sequence[str] | str | None = None,
    weights: Mapping[str, Array] | None = None,
    seed: int = 0,
) -> Graph:
    """`trace` for a function that takes a `Layers(seed)` before its inputs."""
    require_function(fn, "the model")
    return trace(functools.partial(fn, Layers(seed)), *examples, inputs=inputs, outputs=outputs, weights=weights)
