"""Nested lists, tuples and dicts. Anything else in one is a leaf."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

from ._errors import ArgumentTypeError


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


def leaves_like(model: Any, tree: Any, rule: str) -> list[Any]:
    """The tree's leaves in the order of the model's. Lists and tuples count as alike."""
    if _outline(model) != _outline(tree):
        raise ArgumentTypeError(f"{rule}, but there is {_describe(model)} and then {_describe(tree)}")
    if isinstance(model, Mapping):
        return [leaf for key in model for leaf in leaves_like(model[key], tree[key], rule)]
    if isinstance(model, list | tuple):
        return [leaf for part, item in zip(model, tree, strict=True) for leaf in leaves_like(part, item, rule)]
    return [] if tree is None else [tree]


def _outline(tree: Any) -> object:
    if isinstance(tree, Mapping):
        return set(tree)
    return len(tree) if isinstance(tree, list | tuple) else None if tree is None else ...


def _describe(tree: Any) -> str:
    if isinstance(tree, Mapping):
        return f"a dict of {list(tree)}"
    return f"a sequence of {len(tree)}" if isinstance(tree, list | tuple) else "None" if tree is None else "an array"
