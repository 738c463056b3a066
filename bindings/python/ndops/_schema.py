"""Python functions, signatures and docstrings, made from the ops' schemas."""

import dataclasses
import functools
import inspect
import keyword
import re
import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from . import _native
from ._errors import Error, ErrorCode, UnknownOpError

if TYPE_CHECKING:
    from ._native import _Argument, _Input, _Schema


class _Required:
    def __repr__(self) -> str:
        return "<required>"


# Python's signatures want a default for everything after the first one, but an op's arguments are in libnd4j's order.
REQUIRED = _Required()


@dataclasses.dataclass(frozen=True)
class Parameter:
    """An input, an argument, or a number that is both."""

    name: str
    schema_name: str
    input: "_Input | None"
    argument: "_Argument | None"
    default: object

    def description(self) -> str:
        if self.input is None:
            assert self.argument is not None
            choices = ", ".join(map(repr, self.argument["choices"]))
            text = f"one of {choices}" if choices else self.argument["kind"]
        else:
            text = "sequence of arrays" if self.input["is_many"] else "number or array" if self.argument else "array"
            if self.input["types"] != "any":
                text += f" ({self.input['types']})"
        if self.default is inspect.Parameter.empty:
            return f"{text}, or None" if self.input and self.input["is_optional"] and not self.argument else text
        if self.default is REQUIRED:
            return f"{text}, required"
        return f"{text}, optional" if self.default is None else f"{text}, default {self.default!r}"


@dataclasses.dataclass(frozen=True)
class Op:
    schema: "_Schema"
    parameters: list[Parameter]

    @classmethod
    def named(cls, name: str) -> Self:
        """By name or alias, which may have a trailing underscore if it is one of Python's keywords."""
        is_escaped = name.endswith("_") and keyword.iskeyword(name[:-1])
        schema = _native.describe_op(name[:-1] if is_escaped else name)
        return cls(schema, _parameters(schema))

    @property
    def has_one_result(self) -> bool:
        return len(self.schema["outputs"]) == 1 and not self.schema["has_many_outputs"]

    def signature(self) -> inspect.Signature:
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters = [inspect.Parameter(p.name, kind, default=p.default) for p in self.parameters]
        return inspect.Signature([*parameters, inspect.Parameter("out", inspect.Parameter.KEYWORD_ONLY, default=None)])

    def docstring(self) -> str:
        outputs = ", ".join(self.schema["outputs"])
        result = f"{outputs} : Array" if self.has_one_result else f"tuple of Array\n    {outputs}"
        if self.schema["returns_view"]:
            result += "\n    It may share its input's memory."
        parameters = "".join(f"{p.name} : {p.description()}\n" for p in self.parameters)
        sections = [
            textwrap.fill(self.schema["doc"], 100),
            f"Parameters\n----------\n{parameters}out : array or sequence of arrays to write into, optional",
            f"Returns\n-------\n{result}",
        ]
        if self.schema["aliases"]:
            sections.append(f"Notes\n-----\nIts names are {', '.join([self.schema['name'], *self.schema['aliases']])}.")
        return "\n\n".join(sections)


def _default(argument: "_Argument") -> object:
    if argument["is_required"]:
        return REQUIRED
    default = argument["default"]
    return argument["choices"][default] if argument["choices"] and isinstance(default, int) else default


def _parameters(schema: "_Schema") -> list[Parameter]:
    inputs = schema["inputs"]
    arguments = {argument["name"]: argument for argument in schema["arguments"]}
    last_required = max((k for k, item in enumerate(inputs) if not item["is_optional"]), default=-1)
    parameters: list[Parameter] = []

    def add(schema_name: str, item: "_Input | None", argument: "_Argument | None", default: object) -> None:
        name = re.sub(r"\W|^(?=\d)", "_", schema_name)
        while keyword.iskeyword(name) or name == "out" or any(name == other.name for other in parameters):
            name += "_"
        if default is REQUIRED and all(other.default is inspect.Parameter.empty for other in parameters):
            default = inspect.Parameter.empty
        parameters.append(Parameter(name, schema_name, item, argument, default))

    for k, item in enumerate(inputs):
        argument = arguments.pop(item["name"]) if item["is_argument"] else None
        default = None if argument is None else _default(argument)
        add(item["name"], item, argument, inspect.Parameter.empty if k <= last_required else default)
    for name, argument in arguments.items():
        add(name, None, argument, _default(argument))
    return parameters


def spellings() -> list[str]:
    """Every attribute of ndops.ops."""
    names = {spelling for name, aliases in _native.aliases_by_name().items() for spelling in (name, *aliases)}
    return sorted(names | {f"{name}_" for name in names if keyword.iskeyword(name)})


@functools.cache
def op_function(name: str) -> Callable[..., Any]:
    try:
        op = Op.named(name)
    except Error as error:
        raise UnknownOpError(str(error), ErrorCode.NOT_FOUND) from None
    own_name = op.schema["name"]
    if name != own_name:
        return op_function(own_name)
    positions = {p.schema_name: k for k, p in enumerate(op.parameters)} | {
        p.name: k for k, p in enumerate(op.parameters)
    }
    call = _native.Op(own_name, positions).call

    def function(*positional: Any, out: Any = None, **named: Any) -> Any:
        return call(positional, named, out)

    function.__name__ = function.__qualname__ = own_name
    function.__module__ = "ndops.ops"
    function.__doc__ = op.docstring()
    function.__dict__["__signature__"] = op.signature()
    return function
