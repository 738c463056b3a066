"""The trainer."""

import dataclasses
import math
import os
import sys
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TextIO, final

from . import _native
from ._batches import Layout, Slot, plain_layout
from ._convert import asarray
from ._errors import ArgumentTypeError
from ._graph import Graph
from ._native import Array
from ._options import instance, option_texts, require_function
from ._readers import Reader, memory_reader


@dataclass(frozen=True, slots=True)
class Metrics:
    """Means over rows. The accuracy is the share of right classes, and None unless the target is one of classes."""

    loss: float
    accuracy: float | None


@dataclass(frozen=True, slots=True)
class EpochResult:
    """What an epoch gave. Epochs count from 1, and the learning rate is that of its last step."""

    epoch: int
    training: Metrics
    validation: Metrics | None
    learning_rate: float
    seconds: float
    seconds_waiting_for_data: float


@dataclass(frozen=True, slots=True)
class Progress:
    """How far `fit` has come. `str` gives a line with a bar and the metrics."""

    result: EpochResult
    """Of the epoch so far. Only its last report has the validation."""
    epochs: int
    batches_done: int
    batches: int
    ends_epoch: bool
    text: str

    @property
    def epoch(self) -> int:
        """From 1."""
        return self.result.epoch

    def __str__(self) -> str:
        return self.text


def progress_bar(file: TextIO | None = None) -> Callable[[Progress], None]:
    """For `Trainer.fit`: writes a line for each epoch, by default to stderr. On a terminal it is a moving bar."""

    def show(progress: Progress) -> None:
        stream = sys.stderr if file is None else file
        redraws = stream.isatty()
        if redraws or progress.ends_epoch:
            stream.write(("\r\033[K" if redraws else "") + progress.text + ("\n" if progress.ends_epoch else ""))
            stream.flush()

    return show


def process_count() -> int:
    """How many processes train together: those that `mpirun` or `srun` started, or else 1."""
    return _native.process_count()


def process_rank() -> int:
    """This process's number among them, from 0. Print and save only where it is 0."""
    return _native.process_rank()


def _metrics(fields: tuple[float, float]) -> Metrics:
    return Metrics(fields[0], None if math.isnan(fields[1]) else fields[1])


def _epoch_result(fields: tuple[Any, ...]) -> EpochResult:
    epoch, training, validation, *rest = fields
    return EpochResult(epoch, _metrics(training), validation and _metrics(validation), *rest)


class _Hooks:
    """The library refers to this weakly, so that a trainer whose functions refer back to it can be collected."""

    def __init__(self, rate: Any, loss: Any) -> None:
        self.rate = rate
        self.given_loss = loss

    def loss(self, arrays: list[Array]) -> list[Any]:
        return [self.given_loss(*arrays)]


@final
class Trainer:
    """Trains a copy of a model's parameters. One thread at a time may use it; a second gets an Error.

    `Trainer.describe_options()` lists the options, which change the defaults or a SameDiff model's own configuration.
    `loss` may also be a function of the output and the target, which is traced, and `learning_rate` one of the step and
    the epoch, both from 0.
    """

    def __init__(
        self,
        model: Graph,
        *,
        loss: str | Callable[[Array, Array], Array] | None = None,
        learning_rate: float | Callable[[int, int], float] | None = None,
        **options: Any,
    ) -> None:
        self._model = instance(model, Graph, "the model")
        self._hooks = _Hooks(learning_rate, loss)
        plain = {
            name: value for name, value in (("loss", loss), ("learning_rate", learning_rate)) if not callable(value)
        }
        texts = option_texts({**options, **plain})
        hooks = weakref.proxy(self._hooks)
        self._trainer = _native.Trainer(model._graph, texts, hooks, callable(learning_rate), callable(loss))

    @staticmethod
    def describe_options() -> dict[str, str]:
        """Every option, with what it means."""
        return _native.trainer_options()

    def fit(
        self,
        data: Reader | Any,
        target: Any = None,
        *,
        validation: Reader | tuple[Any, Any] | None = None,
        layout: Layout | None = None,
        progress: Callable[[Progress], bool | None] | bool = False,
    ) -> list[EpochResult]:
        """Trains for `epochs`, or for those that remain of a call that was stopped or left a checkpoint.

        It takes a reader, or arrays with a row for each sample, and returns the results of all epochs so far.

        `progress` is True for `progress_bar()`, or a function that is called about ten times a second and after each
        epoch, in the first process only. That may return False to stop. Where `process_count()` is 1, it may use the
        trainer but for `fit`, `step` and `load_checkpoint`.
        """
        function = progress_bar() if progress is True else progress or (lambda _: None)
        require_function(function, "progress")
        training = _reader(data, target)
        if validation is not None and not isinstance(validation, Reader):
            if not isinstance(validation, tuple) or len(validation) != 2:
                raise ArgumentTypeError("validation must be an ndops.Reader or a tuple of the data and the target")
            validation = _reader(*validation, like=training)

        def report(fields: tuple[Any, ...]) -> bool:
            verdict = function(Progress(_epoch_result(fields[0]), *fields[1:]))
            return verdict is None or bool(verdict)

        held_out = None if validation is None else validation._reader
        return list(
            map(_epoch_result, self._trainer.fit(training._reader, held_out, self._slots(layout, target), report))
        )

    def step(self, batch: Mapping[str, Any] | None = None, /, **named: Any) -> Metrics:
        """Forward, backward and update on one batch. It gives the metrics before the update.

        The arrays have the names of the model's inputs, and "target" for an attached loss. A step that raises an
        exception changes nothing.
        """
        if batch is not None and not isinstance(batch, Mapping):
            raise ArgumentTypeError(f"step takes a dict by name, not {type(batch).__name__}")
        return _metrics(self._trainer.step(self._feeds({**(batch or {}), **named})))

    def evaluate(
        self, data: Reader | Mapping[str, Any] | Any, target: Any = None, *, layout: Layout | None = None
    ) -> Metrics:
        """The metrics of a reader, of arrays or of a batch by name, without dropout and with running statistics."""
        if not isinstance(data, Mapping):
            return _metrics(self._trainer.evaluate(_reader(data, target)._reader, self._slots(layout, target)))
        if target is not None or layout is not None:
            raise ArgumentTypeError("a batch by name holds its own target, and has no layout")
        return _metrics(self._trainer.evaluate_batch(self._feeds(data)))

    def model(self) -> Graph:
        """The model with the weights that it has now. Later steps don't change it."""
        return Graph(self._trainer.model())

    @property
    def steps_done(self) -> int:
        """The updates so far, those of a checkpoint included."""
        return self._trainer.steps_done()

    def save_checkpoint(self, path: str | os.PathLike[str]) -> None:
        """Writes an .ndg file of the model that also holds the updater's state, the seed and the place in the data."""
        self._trainer.save_checkpoint(path)

    def load_checkpoint(self, path: str | os.PathLike[str]) -> None:
        """Goes on from a file of the same weights and updater. Any other raises an Error, and changes nothing."""
        self._trainer.load_checkpoint(path)

    def _feeds(self, batch: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self._model._feed(name, feed) for name, feed in batch.items() if feed is not None}

    def _slots(self, layout: Layout | None, target: Any) -> tuple[list[Any], list[Any]]:
        """A loss function gets the target as it was given, since nothing says what it wants."""
        if target is not None and callable(self._hooks.given_loss):
            layout = Layout() if layout is None else instance(layout, Layout, "the layout")
            if layout.target is None:
                dtype = asarray(target).dtype
                layout = dataclasses.replace(
                    layout, target=Slot("response", dtype=None if dtype.kind == "f" else dtype)
                )
        return plain_layout(layout)


def _reader(data: Any, target: Any, like: Reader | None = None) -> Reader:
    """A whole number from 0 up for each sample may be a label or a response, so the loss gets the choice."""
    if isinstance(data, Reader):
        if target is not None:
            raise ArgumentTypeError("a reader has its own targets; give another reader as validation=")
        return data
    if target is None:
        return memory_reader(data)
    values = asarray(target)
    has_one_each = values.ndim > 0 and 0 < values.size == len(values)
    if not has_one_each or values.dtype.kind == "f" or not 0 <= int(values.min()) <= int(values.max()) < 2**31:
        return memory_reader(data, None, values)
    class_count = max(int(values.max()) + 1, 0 if like is None else like.class_count)
    return memory_reader(data, values, values, class_count=class_count)
