"""Keyword arguments as the text that the library's options take."""

import numbers
import os
from collections.abc import Iterable, Mapping
from typing import TypeVar

import numpy as np

from ._errors import ArgumentTypeError, Error

_T = TypeVar("_T")


def option_texts(options: Mapping[str, object]) -> list[tuple[str, bytes]]:
    """None stands for an option's default."""
    return [(name, _text(name, value)) for name, value in options.items() if value is not None]


def _text(name: str, value: object, is_item: bool = False) -> bytes:
    if isinstance(value, bool | np.bool_):
        return b"true" if value else b"false"
    if isinstance(value, numbers.Real):
        return str(int(value) if isinstance(value, numbers.Integral) else float(value)).encode()
    if isinstance(value, str | bytes | os.PathLike):
        text = os.fsencode(value) if isinstance(value, os.PathLike) or not isinstance(value, str) else value.encode()
        if b"\0" in text:
            raise Error(f"the option '{name}' can't hold a zero byte")
        needs_quotes = is_item and (b"," in text or b'"' in text or not text or text != text.strip())
        return b'"' + text.replace(b'"', b'""') + b'"' if needs_quotes else text
    if isinstance(value, Iterable) and not isinstance(value, Mapping) and not is_item:
        return b",".join(_text(name, item, is_item=True) for item in value)
    raise ArgumentTypeError(
        f"the option '{name}' must be a bool, a number, a str, a path or a list of those, not {type(value).__name__}"
    )


def instance(value: object, kind: type[_T], what: str) -> _T:
    if not isinstance(value, kind):
        raise ArgumentTypeError(f"{what} must be an ndops.{kind.__name__}, not {type(value).__name__}")
    return value


def require_function(value: object, what: str) -> None:
    if not callable(value):
        raise ArgumentTypeError(f"{what} must be a function, not {type(value).__name__}")
