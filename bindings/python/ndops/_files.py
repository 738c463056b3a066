"""NumPy's .npy and .npz files. A file is replaced only once the new one is complete."""

import os
from collections.abc import Mapping

import numpy.typing as npt

from . import _native
from ._convert import asarray
from ._native import Array


def load_npy(path: str | os.PathLike[str]) -> Array:
    """The array in a .npy file."""
    return _native.load_npy(path)


def save_npy(path: str | os.PathLike[str], array: npt.ArrayLike) -> None:
    """Writes a .npy file at exactly that path."""
    _native.save_npy(path, asarray(array))


def load_npz(path: str | os.PathLike[str]) -> dict[str, Array]:
    """The arrays in a .npz file, by name."""
    return _native.load_npz(path)


def save_npz(path: str | os.PathLike[str], arrays: Mapping[str, npt.ArrayLike], *, compress: bool = False) -> None:
    """Writes a .npz file at exactly that path."""
    _native.save_npz(path, dict(arrays), bool(compress))
