"""Readers of samples, and the loader that goes through one in batches."""

import os
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, NamedTuple, TypeAlias, final

from . import _native
from ._batches import SOURCES, Batch, Layout, batch_of, plain_layout
from ._convert import asarray
from ._dtypes import DTypeLike, Spec, dtype_name, dtype_named
from ._errors import ArgumentTypeError, Error
from ._graph import Graph
from ._native import Array
from ._options import instance, option_texts, require_function

_Path: TypeAlias = str | os.PathLike[str]
# The collector can't see what the library refers to. So that gets functions weakly, and each object that may lead to a
# call keeps them. A reader or a loader whose functions refer back to it can then be collected.
_Functions: TypeAlias = frozenset[Callable[..., Any]]


class Standardization(NamedTuple):
    """The map from a datum x to (x - mean) / deviation."""

    mean: Array
    deviation: Array

    def attach(self, model: Graph, input: str | None = None) -> Graph:
        """The model, taking raw data: it first standardises the named input, or else its first."""
        graph = instance(model, Graph, "the model")._graph
        return Graph(_native.with_standardization(graph, asarray(self.mean), asarray(self.deviation), input))


@final
class Reader:
    """A set of samples, each a datum and perhaps a label (a class's number) or a response (real numbers).

    Making one reads and checks its source. It never changes, and any number of threads may use it at once.
    """

    sample_spec: Spec
    """The type in which a datum is stored, and its shape."""
    response_shape: tuple[int, ...] | None
    class_count: int
    """0 if there are no labels."""
    class_names: list[str]
    """Empty if the labels are only numbers."""
    feature_names: list[str]
    """Those of a CSV reader's columns that make a datum."""
    notes: list[str]
    """What a CSV reader skipped or assumed unasked."""

    def __init__(self, reader: _native.Reader, functions: _Functions = frozenset()) -> None:
        if not isinstance(reader, _native.Reader):
            raise ArgumentTypeError("a Reader comes from a function such as ndops.memory_reader or ndops.csv_reader")
        self._reader = reader
        self._functions = functions
        self._count, dtype, shape, self.response_shape, self.class_count, *texts = reader.describe()
        self.sample_spec = Spec(dtype_named(dtype), shape)
        self.class_names, self.feature_names, self.notes = texts

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        return f"<ndops.Reader of {len(self)} samples of {self.sample_spec.dtype}{list(self.sample_spec.shape or ())}>"

    def batch(
        self,
        indices: Iterable[int] | None = None,
        layout: Layout | None = None,
        *,
        is_training: bool = False,
        seed: int = 0,
    ) -> Batch:
        """A batch of those samples, or of all. The layout's transforms apply only if it is for training."""
        chosen = range(len(self)) if indices is None else _indices(indices)
        return batch_of(self._reader.batch(plain_layout(layout), chosen, bool(is_training), seed), None, is_training)

    def subset(self, indices: Iterable[int]) -> "Reader":
        """The samples with those indices, in that order. An index may come more than once."""
        return Reader(self._reader.subset(_indices(indices)), self._functions)

    def split(self, validation_share: float, seed: int = 0) -> tuple["Reader", "Reader"]:
        """Deals the samples out to a training and a validation reader. A share of 0 leaves the second empty."""
        training, validation = self._reader.split(validation_share, seed)
        return Reader(training, self._functions), Reader(validation, self._functions)

    def fit_standardization(self, pooled_axes: Iterable[int] | int = ()) -> Standardization:
        """The mean and standard deviation of each element. Those along the pooled axes of a datum share theirs."""
        return Standardization(*self._reader.fit_standardization(pooled_axes))

    def standardized(self, standardization: Standardization) -> "Reader":
        """The same samples with standardised data."""
        mean, deviation = instance(standardization, Standardization, "the standardization")
        return Reader(self._reader.standardized(asarray(mean), asarray(deviation)), self._functions)


def _indices(indices: Any) -> Any:
    items = indices.tolist() if hasattr(indices, "tolist") else indices
    if isinstance(items, list | tuple) and items and isinstance(items[0], bool):
        raise ArgumentTypeError("samples are chosen by their indices, not by a mask; use numpy.flatnonzero")
    if items is None:
        raise ArgumentTypeError("the indices must be integers, not None")
    return items


def memory_reader(
    data: Any, labels: Any = None, responses: Any = None, *, class_count: int | None = None, scale: float | None = None
) -> Reader:
    """Sample i is `data[i]`, times the scale. The arrays are shared, and must not change from then on.

    Labels are whole numbers from 0 up. Without data, each datum is empty, as suits `merge_features`'s label reader.
    """
    return Reader(
        _native.memory_reader(data, labels, responses, option_texts({"class_count": class_count, "scale": scale}))
    )


def array_file_reader(
    path: _Path | None,
    labels: _Path | None = None,
    responses: _Path | None = None,
    *,
    key: str | None = None,
    label_key: str | None = None,
    response_key: str | None = None,
    class_count: int | None = None,
    scale: float | None = None,
) -> Reader:
    """As `memory_reader`, from .npy, .npz and IDX files (plain or gzip). The keys name arrays in .npz files.

    .npy and plain IDX files of over 8 MiB are mapped, so replace them by renaming, never by writing into them.
    """
    files = {"labels": labels, "responses": responses}
    keys = {"key": key, "label_key": label_key, "response_key": response_key}
    options = option_texts({**files, **keys, "class_count": class_count, "scale": scale})
    return Reader(_native.array_file_reader("" if path is None else path, options))


def csv_reader(path: _Path, *, dtype: DTypeLike | None = None, **options: Any) -> Reader:
    """A sample for each row of a CSV file. `csv_options()` lists the options, such as `label` and `responses`.

    A column is given by its name, or by its number from 1, as in the messages; -1 is the last.
    """
    return Reader(
        _native.csv_reader(path, option_texts({**options, "dtype": None if dtype is None else dtype_name(dtype)}))
    )


def csv_options() -> dict[str, str]:
    """Every option of `csv_reader`, with what it means."""
    return _native.csv_options()


def function_reader(
    sample_count: int,
    datum: Callable[[int], Any],
    label: Callable[[int], Any] | None = None,
    response: Callable[[int], Any] | None = None,
    *,
    class_count: int = 0,
) -> Reader:
    """A reader of your own. Each function takes a sample's index, on any thread. All samples have one shape."""
    functions = {"datum": datum, "label": label, "response": response}
    for name, function in functions.items():
        if function is not None or name == "datum":
            require_function(function, f"'{name}'")
    if (label is None) != (class_count == 0):
        raise Error("a reader of functions takes 'label' and 'class_count' together")
    by_source: dict[int, Any] = {SOURCES.index(name): function for name, function in functions.items()}

    def fetch(index: int, source: int) -> list[Any]:
        return [by_source[source](index)]

    reader = _native.function_reader(sample_count, class_count, response is not None, weakref.proxy(fetch))
    return Reader(reader, frozenset([fetch]))


def merge_features(children: Iterable[Reader], labels: Reader | None = None) -> Reader:
    """Datum i is each child's datum i, flattened and joined in order. Labels and responses are those of `labels`."""
    handles, functions = _children(children)
    if labels is None:
        return Reader(_native.merge_features(handles, None), functions)
    instance(labels, Reader, "the label reader")
    return Reader(_native.merge_features(handles, labels._reader), functions | labels._functions)


def merge_samples(children: Iterable[Reader]) -> Reader:
    """The children's samples end to end. Classes that have names are matched by name."""
    handles, functions = _children(children)
    return Reader(_native.merge_samples(handles), functions)


def _children(children: Iterable[Reader]) -> tuple[tuple[_native.Reader, ...], _Functions]:
    if not isinstance(children, Iterable):
        raise ArgumentTypeError(f"the children must be a list of readers, not {type(children).__name__}")
    readers = [instance(child, Reader, "a child") for child in children]
    functions = frozenset(function for reader in readers for function in reader._functions)
    return tuple(reader._reader for reader in readers), functions


@final
class Loader:
    """Goes through a reader in batches, which `threads` threads fill ahead. One thread at a time may use it.

    Each loop over it is the next epoch, from 0. A shuffled order depends only on the seed and the epoch. Of each batch,
    it takes the positions rank, rank + processes, and so on. With `copy=False` a batch's arrays are the loader's own,
    which it fills again once the next batch has been asked for.
    """

    def __init__(
        self,
        reader: Reader,
        layout: Layout | None = None,
        *,
        batch_size: int = 32,
        shuffle: bool = False,
        seed: int = 0,
        last_batch: Literal["keep", "drop", "refuse"] = "keep",
        is_training: bool = False,
        threads: int = 1,
        device: str = "cpu",
        bfloat16_inputs: bool = False,
        rank: int = 0,
        processes: int = 1,
        copy: bool = True,
    ) -> None:
        order = {"batch_size": batch_size, "shuffle": shuffle, "seed": seed, "last_batch": last_batch}
        filling = {"is_training": is_training, "threads": threads, "device": device, "bfloat16_inputs": bfloat16_inputs}
        options = option_texts({**order, **filling, "rank": rank, "processes": processes, "copy": copy})
        instance(reader, Reader, "the reader")
        slots, transforms = plain_layout(layout)
        self._loader = _native.Loader(reader._reader, (slots, [weakref.proxy(each) for each in transforms]), options)
        self._functions = reader._functions.union(transforms)
        self._is_training = bool(is_training)
        self._next_epoch = 0
        self._loop: _Loop | None = None

    def __len__(self) -> int:
        return self._loader.batches_per_epoch()

    def __iter__(self) -> Iterator[Batch]:
        return self.epoch(self._next_epoch)

    def epoch(self, number: int, first_batch: int = 0) -> Iterator[Batch]:
        """The batches of that epoch, from that one on. If a batch raises an exception, the next is the one after it."""
        self._loader.start(number, first_batch)
        self._next_epoch = number + 1
        if self._loop is not None:
            self._loop.is_replaced = True
        self._loop = _Loop(self._loader, self._functions, self._is_training)
        return self._loop

    @property
    def seconds_waited(self) -> float:
        """How long it has blocked for batches, in all."""
        return self._loader.seconds_waited()


class _Loop:
    def __init__(self, loader: _native.Loader, functions: _Functions, is_training: bool) -> None:
        self._loader = loader
        self._functions = functions
        self._is_training = is_training
        self.is_replaced = False

    def __iter__(self) -> Iterator[Batch]:
        return self

    def __next__(self) -> Batch:
        if self.is_replaced:
            raise Error("another loop over this loader has begun; give each loop a Loader of its own")
        if (filled := self._loader.next()) is None:
            raise StopIteration
        return batch_of(*filled, self._is_training)
