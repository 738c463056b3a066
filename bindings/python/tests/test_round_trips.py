import weakref

import ndops
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from support import assert_same, live_bytes, run_script


def read_only(values):
    values.flags.writeable = False
    return values


TRIPS = {
    "buffer": lambda w: ndops.asarray(np.asarray(w)),
    "memoryview": lambda w: ndops.asarray(memoryview(w)),
    "dlpack": lambda w: ndops.from_dlpack(np.from_dlpack(w)),
    "dlpack out": lambda w: ndops.asarray(np.from_dlpack(w)),
    "dlpack in": lambda w: ndops.from_dlpack(np.asarray(w)),
    "capsule": lambda w: ndops.from_dlpack(w.__dlpack__()),
    "reversed": lambda w: ndops.asarray(np.asarray(w)[::-1]),
    "reversed dlpack": lambda w: ndops.from_dlpack(np.from_dlpack(w)[::-1]),
    "views on both sides": lambda w: ndops.asarray(np.asarray(w).reshape(2, 2).T).T.reshape(4)[:],
    "other types": lambda w: ndops.asarray(np.asarray(ndops.asarray(np.asarray(w).view("u1"))).view("f4")),
    "as_strided": lambda w: ndops.asarray(as_strided(np.asarray(w))),
    "read-only": lambda w: ndops.asarray(read_only(np.asarray(w))),
}


@pytest.mark.parametrize("trip", TRIPS)
def test_round_trips_keep_the_memory_but_not_each_other(trip):
    before = live_bytes()
    w = ndops.array([0, 1, 2, 3], "float32")
    address = np.asarray(w).ctypes.data
    earlier = []
    for _ in range(20):
        earlier.append(weakref.ref(w))
        w = TRIPS[trip](w)
    assert [reference() for reference in earlier[1:]] == [None] * 19
    assert_same(w, np.float32([0, 1, 2, 3]))
    assert np.asarray(w).ctypes.data == address
    assert w.is_writable == (trip != "read-only")
    assert live_bytes() > before
    del w
    assert live_bytes() == before


def test_an_array_that_comes_back_whole_is_a_view_of_the_same_buffer():
    w = ndops.zeros(4)
    values = np.asarray(w)
    w.freeze()
    back = ndops.asarray(values)
    assert w.is_volatile and back.is_volatile
    back.freeze()
    assert not w.is_volatile


def test_a_view_beyond_the_exported_elements_is_shared_too():
    w = ndops.arange(4)
    ndops.asarray(as_strided(np.asarray(w[:2]), (4,)))[3] = 9
    assert w.tolist() == [0, 1, 2, 9]


def test_a_reshaped_copy_does_not_keep_the_original():
    w = ndops.arange(4)
    original = weakref.ref(w)
    copied = ndops.asarray(np.asarray(w).reshape(2, 2).T).reshape(4)
    del w
    assert original() is None
    assert copied.tolist() == [0, 2, 1, 3]


@pytest.mark.parametrize(
    "trip",
    [
        "ndops.asarray(np.frombuffer((ctypes.c_double * 4).from_buffer(w)))",
        "ndops.from_dlpack(Other(np.from_dlpack(w)))",
    ],
    ids=["buffer", "dlpack"],
)
def test_a_long_chain_through_unknown_objects_is_released_on_a_small_stack(trip):
    script = f"""
        import ctypes, threading, weakref, ndops, numpy as np

        class Other:
            def __init__(self, source):
                self.__dlpack__ = source.__dlpack__

        def chain():
            source = np.zeros(4)
            owner = weakref.ref(source)
            w = ndops.asarray(source)
            for _ in range(20_000):
                w = {trip}
            del source, w
            print(owner())

        threading.stack_size(256 * 1024)
        thread = threading.Thread(target=chain)
        thread.start()
        thread.join()
    """
    assert run_script(script) == "None\n"
