"""Every op in the registry, as a function: `ndops.ops.conv2d(x, w, padding="same")`.

A function takes its inputs and then its arguments, by position or by name. `help(ndops.ops.conv2d)` describes one, and
`ndops.list_ops()` names them all.
"""

# Any public name here would hide an op.
import typing as _typing

from . import _schema


def __getattr__(name: str) -> _typing.Any:
    if name == "__all__":
        return _schema.spellings()
    function = globals()[name] = _schema.op_function(name)
    return function


def __dir__() -> list[str]:
    return _schema.spellings()
