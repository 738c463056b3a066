"""Strings, as rows of bytes."""

import numpy as np

from .cases import Array, Cases


def encoded(strings: object) -> Array:
    """NumPy's fixed-width bytes have the same layout."""
    fixed = np.char.encode(np.array(strings), "utf-8")
    return np.array(fixed.reshape(-1).view(np.uint8).reshape(*fixed.shape, -1))


def add_cases(cases: Cases) -> None:
    table = [["a, bé, c", ""], [", x", "no comma"]]
    pieces = [[text.split(", ") for text in row] for row in table]
    places = [(i, j, k) for i in range(2) for j in range(2) for k in range(len(pieces[i][j]))]
    inputs = [encoded(table), encoded(", ")]
    cases.add("compat_string_split", inputs, np.array(places).ravel(), encoded([pieces[i][j][k] for i, j, k in places]))
    cases.add("split_string", inputs, encoded([[[*cell, "", ""][:3] for cell in row] for row in pieces]))
    cases.add("print_variable", [np.arange(3.0), encoded("x")], np.int32(0))
