"""What ndops raises."""

import enum


class ErrorCode(enum.IntEnum):
    """The kind of a failure. The numbers are those of the C API."""

    INVALID_ARGUMENT = 1
    NOT_FOUND = 2
    OUT_OF_MEMORY = 3
    FILE_ERROR = 4
    DEVICE_ERROR = 5
    OTHER_ERROR = 6
    CANCELLED = 7
    LOOP_BOUND = 8


class Error(RuntimeError):
    """Something that ndops refused. The message names the thing, the rule and the values, and `code` the kind."""

    __module__ = "ndops"

    def __init__(self, message: str, code: ErrorCode = ErrorCode.INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.code = code


# Python's protocols, and its programmers, look for the built-in exceptions.
class ArgumentTypeError(Error, TypeError):
    """A value of the wrong Python type, or a call that doesn't fit the signature."""


class IndexingError(Error, IndexError):
    """An index that is out of range or malformed."""


class SharingError(Error, BufferError):
    """Memory that can't be shared in the way that was asked for."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation that failed, or that would pass the cap."""


class UnknownOpError(Error, AttributeError):
    """A name that ndops.ops doesn't have."""


_BY_BUILTIN: dict[type[Exception] | None, type[Error]] = {
    None: Error,
    TypeError: ArgumentTypeError,
    IndexError: IndexingError,
    BufferError: SharingError,
}


def make_error(message: str, status: int, builtin: type[Exception] | None) -> Error:
    """The exception for a status of the C API. The native module calls this."""
    code = next((code for code in ErrorCode if code == status), ErrorCode.OTHER_ERROR)
    kind = OutOfMemoryError if code == ErrorCode.OUT_OF_MEMORY else _BY_BUILTIN[builtin]
    return kind(message, code)
