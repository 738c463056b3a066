"""Bounding and cancelling runs."""

from typing import Self

from . import _native


class RunControl:
    """Bounds the loops of the runs that a thread makes in its `with` block, and lets any thread cancel them.

    A run is one run of a graph, one step of a trainer, or a `while_loop` outside those. It fails with the code
    LOOP_BOUND before its loops, nested ones included, would make more than `max_rounds` rounds together. Whichever way
    it ends, graphs and trainers stay usable. The block holds for the whole thread, so don't `await` in it.
    """

    __module__ = "ndops"

    def __init__(self, max_rounds: int | None = None) -> None:
        self._native = _native.RunControl(max_rounds)

    def cancel(self) -> None:
        """Makes the runs under it fail as CANCELLED at their next kernel or round, and later ones at once."""
        self._native.cancel()

    @property
    def is_cancelled(self) -> bool:
        """Whether `cancel` has been called."""
        return self._native.is_cancelled()

    def __enter__(self) -> Self:
        self._native.enter()
        return self

    def __exit__(self, *exception: object) -> None:
        self._native.leave()
