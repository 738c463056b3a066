"""Nested lists, tuples and dicts. Anything else in one is a leaf."""

import copy
from collections.abc import Callable, Mapping
from typing import Any


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """The same structure, with the function applied to each leaf but None."""
    if tree is None:
        return None
    if isinstance(tree, Mapping):
        mapped = copy.copy(tree) if isinstance(tree, dict) else {}
        for key, value in tree.items():
            mapped[key] = map_leaves(function, value)
        return mapped
    if isinstance(tree, list):
        return [map_leaves(function, item) for item in tree]
    if isinstance(tree, tuple):
        items = [map_leaves(function, item) for item in tree]
        return tree._make(items) if hasattr(tree, "_make") else tuple(items)
    return function(tree)


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, tree)
    return found


def with_leaves(tree: Any, replacements: list[Any]) -> Any:
    remaining = iter(replacements)
    return map_leaves(lambda _: next(remaining), tree)
