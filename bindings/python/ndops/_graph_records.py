"""What a graph reports about itself."""

from dataclasses import dataclass
from typing import Literal

from ._dtypes import DType

Role = Literal["constant", "parameter", "state", "statistic"]


@dataclass(frozen=True, slots=True)
class WeightInfo:
    """A weight's type, shape and role.

    Training changes a "parameter" by its gradient and a "statistic" without one, and leaves a "constant". No op uses
    "state".
    """

    dtype: DType
    shape: tuple[int, ...]
    role: Role


@dataclass(frozen=True, slots=True)
class PlanSummary:
    """What running a graph on inputs of given shapes takes."""

    kernel_calls: int
    arena_bytes: int
    """The one block that holds all intermediate results."""
    prepared_weights: int
    """Weights that the back end keeps in a faster form."""
    weight_calls: int
    """Kernel calls that are made only when a weight has changed."""
    is_complete: bool
    """False if the plan ends at a node whose shapes or branches depend on data."""


@dataclass(frozen=True, slots=True)
class StepTime:
    """One kernel call of a run, or one node that ran outside a plan. `start` counts seconds from the run's start."""

    node: str
    op: str
    kernel: str
    start: float
    seconds: float
