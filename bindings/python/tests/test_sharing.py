import array
import ctypes
import weakref

import ndops
import numpy as np
import pytest
from support import DTYPES, assert_same, sample

LAYOUTS = {
    "row-major": lambda x: x,
    "column-major": np.asfortranarray,
    "permuted": lambda x: x.transpose(1, 2, 0),
    "stepped": lambda x: x[:, ::2, 1:],
    "reversed": lambda x: x[::-1, :, ::-2],
    "broadcast": lambda x: np.broadcast_to(x[:, :1], (5, 2, 3, 4)),
    "windows": lambda x: np.lib.stride_tricks.sliding_window_view(x.ravel(), 3),
    "rank 0": lambda x: x[1, 2, 3, ...],
    "unit axes": lambda x: x[None, 1:, None, 2:],
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_type_and_strides_go_both_ways_without_a_copy(dtype, layout):
    source = LAYOUTS[layout](sample((2, 3, 4), dtype))
    shared = ndops.asarray(source)
    assert (shared.shape, shared.dtype, shared.size, shared.ndim) == (source.shape, dtype, source.size, source.ndim)
    assert_same(shared.copy(), source)
    for back in np.asarray(shared), np.from_dlpack(shared), np.asarray(ndops.from_dlpack(source)):
        assert back.ctypes.data == source.ctypes.data
        assert back.flags.writeable == source.flags.writeable
        np.testing.assert_array_equal(back, source, strict=True)


@pytest.mark.parametrize("shape", [(0,), (3, 0), (0, 2, 0)])
def test_empty_arrays_go_both_ways(shape):
    assert_same(ndops.asarray(np.zeros(shape)) + 1, np.zeros(shape))
    assert np.from_dlpack(ndops.zeros(shape)).shape == shape
    assert ndops.from_dlpack(np.zeros(shape)).shape == shape


def test_writes_are_seen_on_both_sides():
    source = np.zeros(3)
    shared = ndops.asarray(source)
    source[0] = 1
    shared[1] = 2
    np.asarray(shared)[2] = 3
    assert source.tolist() == shared.tolist() == [1, 2, 3]


def test_read_only_memory_stays_read_only():
    source = np.frombuffer(bytes(8), np.float32)
    shared = ndops.asarray(source)
    assert not shared.is_writable
    with pytest.raises(ndops.Error):
        shared += 1
    with pytest.raises(ndops.Error):
        shared[[0]] = 1
    with pytest.raises(TypeError):
        ctypes.c_char.from_buffer(shared)
    assert not source.any()


@pytest.mark.parametrize("share", [ndops.asarray, ndops.from_dlpack])
def test_the_owner_lives_as_long_as_the_last_view(share):
    source = np.arange(4.0)
    owner = weakref.ref(source)
    view = np.asarray(share(source)[1:])
    del source
    assert owner() is not None
    assert view.tolist() == [1, 2, 3]
    del view
    assert owner() is None


def test_what_cannot_be_shared_is_copied():
    values = sample((3, 2), "float64")
    misaligned = np.frombuffer(bytearray(1) + values.tobytes(), offset=1).reshape(3, 2)
    record = np.zeros((3, 2), [("tag", "u1"), ("value", "f8")])
    record["value"] = values
    for source in values.astype(values.dtype.newbyteorder()), misaligned, record["value"]:
        copied = ndops.asarray(source)
        assert not copied.is_volatile
        assert_same(copied, values)


@pytest.mark.parametrize(
    "value", [1, 0.1, True, 2**63, [], [[1, 2], [3, 4]], (0.1, 2), range(3), np.float16(2), np.float64(2), np.True_]
)
def test_numbers_and_lists_get_numpys_types(value):
    assert_same(ndops.asarray(value), value)
    assert ndops.asarray(value).is_writable


def test_a_requested_type_copies_only_if_it_differs():
    source = sample(3)
    assert np.shares_memory(ndops.asarray(source, np.float32), source)
    assert_same(ndops.asarray(source, float), source.astype(float))
    assert ndops.asarray([2**64 - 1, 1], "uint64").tolist() == [2**64 - 1, 1]
    with pytest.raises(ndops.Error, match="300"):
        ndops.asarray([300], "uint8")


def test_buffers_and_subclasses_are_shared(tmp_path):
    for source in array.array("q", [1, 2]), bytearray(2), np.memmap(tmp_path / "map", "f4", "w+", shape=2):
        ndops.asarray(source)[1] = 7
        assert source[1] == 7


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (np.zeros(2, complex), "complex128"),
        (np.zeros(2, np.longdouble), "not a type that ndops supports"),
        (np.zeros(2, "datetime64[s]"), "datetime64"),
        (np.array([None]), "object"),
        ("text", "U4"),
        (None, "NoneType"),
        ({}, "dict"),
        (2**70, "object"),
        ([[1], [2, 3]], "inhomogeneous"),
        (np.ma.array([1, 2], mask=[0, 1]), "masked"),
        (np.zeros((1,) * 33), "at most 32 axes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_values_are_refused_with_the_reason(value, words):
    with pytest.raises(ndops.Error, match=words):
        ndops.asarray(value)


def test_a_buffer_without_strides_must_be_contiguous():
    matrix = ndops.arange(4, dtype="uint8").reshape(2, 2)
    assert b"".join([matrix]) == bytes([0, 1, 2, 3])
    assert memoryview(matrix.T).tolist() == [[0, 2], [1, 3]]
    with pytest.raises(BufferError, match="contiguous"):
        array.array("B").frombytes(matrix.T)


def test_sharing_makes_memory_volatile_until_it_is_frozen():
    own = ndops.zeros(2)
    own.tolist(), repr(own)
    assert not own.is_volatile
    np.asarray(own)
    assert own.is_volatile
    assert not own.freeze().is_volatile


def test_bfloat16_reaches_numpy_as_a_float32_copy():
    halves = ndops.asarray([1, 257, 2.0**100], ndops.bfloat16)
    assert halves.dtype is ndops.bfloat16
    assert halves.dtype == "bfloat16" != np.dtype("float32")
    assert_same(halves, np.float32([1, 256, 2.0**100]))
    with pytest.raises(ValueError, match="copy"):
        np.asarray(halves, copy=False)
    assert ndops.from_dlpack(halves.__dlpack__()).dtype is ndops.bfloat16


class OldProducer:
    """Speaks DLPack from before its versions."""

    def __init__(self, source):
        self.source = source

    def __dlpack__(self, stream=None):
        return self.source.__dlpack__()

    def __dlpack_device__(self):
        return self.source.__dlpack_device__()


def test_unversioned_dlpack_goes_both_ways():
    source = sample((2, 3)).T
    shared = ndops.asarray(OldProducer(source))
    assert np.from_dlpack(OldProducer(shared)).ctypes.data == source.ctypes.data
    assert_same(shared, source)


def test_dlpack_follows_the_consumers_options():
    ones = ndops.ones(3)
    assert ones.__dlpack_device__() == (1, 0)
    assert '"dltensor"' in repr(ones.__dlpack__(max_version=(0, 8)))
    assert '"dltensor_versioned"' in repr(ones.__dlpack__(max_version=(2, 0), dl_device=(1, 0), copy=False))
    assert not np.shares_memory(np.from_dlpack(ones, copy=True), ones)
    assert not np.shares_memory(ndops.from_dlpack(np.asarray(ones), copy=True, device="cpu"), ones)
    with pytest.raises(BufferError, match=r"\(7, 0\)"):
        ones.__dlpack__(dl_device=(7, 0))
    with pytest.raises(ndops.Error, match="stream"):
        ones.__dlpack__(stream=5)
    with pytest.raises(BufferError):
        ndops.asarray(np.frombuffer(bytes(8))).__dlpack__()


def test_a_capsule_is_released_once_whether_or_not_it_is_used():
    source = np.ones(2)
    owner = weakref.ref(source)
    unused, used = (ndops.asarray(source).__dlpack__(max_version=version) for version in (None, (1, 0)))
    imported = ndops.from_dlpack(used)
    with pytest.raises(ndops.Error, match="hasn't been used"):
        ndops.from_dlpack(used)
    del source, used, unused
    assert imported.tolist() == [1, 1]
    del imported
    assert owner() is None


def test_a_refused_tensor_goes_back_to_its_producer():
    source = np.ones(2, complex)
    owner = weakref.ref(source)
    with pytest.raises(ndops.Error):
        ndops.from_dlpack(source)
    del source
    assert owner() is None


def test_numpys_functions_take_arrays():
    source = sample((2, 3))
    shared = ndops.asarray(source)
    for function in np.exp, np.sum, np.mean, np.transpose, np.argmax, lambda x: np.concatenate([x, source]):
        np.testing.assert_array_equal(function(shared), function(source), strict=True)
    total = np.zeros_like(source)
    total += shared
    np.testing.assert_array_equal(total, source, strict=True)
