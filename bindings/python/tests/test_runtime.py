import sys
import weakref

import ndops
import numpy as np
import pytest
from ndops import ops
from support import live_bytes, run_script


def test_a_million_rounds_leave_live_bytes_and_reference_counts_where_they_started():
    source = np.ones((4, 4), "float32")
    shared = ndops.asarray(source)

    def rounds(count):
        for _ in range(count):
            ops.relu(ndops.asarray(source) + shared)

    def counts():
        return live_bytes(), *map(sys.getrefcount, (source, shared, ndops.Array))

    rounds(1)
    before, blocks = counts(), sys.getallocatedblocks()
    rounds(1_000_000)
    assert counts() == before
    assert sys.getallocatedblocks() - blocks < 1000


def test_no_other_path_leaks_either():
    source = np.ones((4, 4), "float32")
    graph = ndops.trace(ops.exp, source)

    def refused(call):
        try:
            call()
        except ndops.Error:
            return
        raise AssertionError("it should have been refused")

    def rounds(count):
        for _ in range(count):
            x = ndops.call("add", [source, 1.5])[0]
            np.asarray(x), np.from_dlpack(x), x.__dlpack__(), ndops.from_dlpack(source), x[1:, [0]], x.shape, x.dtype
            graph.run({"x": source}), ndops.grad(ops.tanh)(source), ndops.trace(lambda v: v @ source, source)
            ops.reduce_sum(source, axes=[0], out=x[0])
            refused(lambda: ops.matmul(source, source[1:]))
            refused(lambda: ndops.trace(lambda v: v @ source[1:], source))

    rounds(100)
    before, blocks = (live_bytes(), sys.getrefcount(source)), sys.getallocatedblocks()
    rounds(3000)
    assert (live_bytes(), sys.getrefcount(source)) == before
    assert sys.getallocatedblocks() - blocks < 1000


def test_the_counters_follow_an_arrays_life():
    before = live_bytes()
    ndops.reset_peak_memory()
    x = ndops.zeros(2**20, "uint8")
    handle = weakref.ref(x)
    assert live_bytes() >= before + 2**20
    del x
    stats = ndops.memory_stats()
    assert handle() is None
    assert stats.live_bytes == before
    assert stats.peak_bytes >= before + 2**20
    assert stats.cached_bytes >= 2**20
    ndops.release_cached_memory()
    assert ndops.memory_stats().cached_bytes == 0


def test_the_caps_hold_until_they_are_lifted():
    ndops.set_memory_limit(live_bytes() + 2**20)
    ndops.set_cache_limit(0)
    try:
        with pytest.raises(MemoryError) as caught:
            ndops.zeros(2**20)
        assert caught.value.code == ndops.ErrorCode.OUT_OF_MEMORY
        ndops.zeros(2**16)
        assert ndops.memory_stats().cached_bytes == 0
    finally:
        ndops.set_memory_limit(None)
        ndops.set_cache_limit(2**30)
    assert ndops.zeros(2**20).size == 2**20
    with pytest.raises(ndops.Error, match="negative"):
        ndops.set_memory_limit(-1)


def test_the_thread_budget_is_set_and_restored():
    default = ndops.get_num_threads()
    ndops.set_num_threads(np.int64(default + 1))
    assert ndops.get_num_threads() == default + 1
    for count in -1, 2**32 + 1, 1.5, None:
        with pytest.raises(ndops.Error):
            ndops.set_num_threads(count)
    ndops.set_num_threads(0)
    assert ndops.get_num_threads() == default


def test_a_missing_device_is_refused_and_leaves_the_current_one():
    with ndops.device("cpu"):
        assert ndops.ones(1).device == ndops.current_device() == "cpu"
        ndops.synchronize()
    with pytest.raises(ndops.Error) as caught, ndops.device("cuda:63"):
        pass
    assert caught.value.code == ndops.ErrorCode.DEVICE_ERROR
    with pytest.raises(ndops.Error, match="abacus"):
        ndops.ones(1).to("abacus")
    assert ndops.current_device() == "cpu"


def test_the_interpreter_exits_cleanly_with_live_objects():
    run_script("""
        import ctypes
        import numpy as np
        import ndops

        borrowed = ndops.asarray(np.ones((3, 3)))
        imported = ndops.from_dlpack(np.ones(3))
        exported = np.asarray(borrowed + 1), np.from_dlpack(borrowed), borrowed.__dlpack__()
        graph = ndops.trace(lambda x: x @ borrowed, imported)
        tape = ndops.GradientTape()
        cycle = [graph, tape, ndops.ops.exp(tape.watch(borrowed)), graph(imported)]
        cycle.append(cycle)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object([ndops.trace(abs, borrowed), ndops.GradientTape(), borrowed.T]))
    """)


@pytest.mark.parametrize(
    "work",
    [
        "x @ x",
        "ndops.ops.softmax(x)",
        "graph(x)",
        "ndops.trace(spin, x)",
        "ndops.zeros(map(spin, [1]))",
        "x[Slow()]",
        "ndops.ops.lrelu(x, alpha=Slow())",
    ],
)
def test_the_interpreter_exits_cleanly_while_daemon_threads_compute(work):
    run_script(f"""
        import threading
        import numpy as np
        import ndops

        x = ndops.asarray(np.ones((300, 300), "float32"))
        graph = ndops.trace(lambda v: v @ x, x)
        busy = threading.Semaphore(0)

        def spin(v):
            while True:
                busy.release()

        class Slow:
            __index__ = spin

        def compute():
            while True:
                {work}
                busy.release()

        for _ in range(3):
            threading.Thread(target=compute, daemon=True).start()
        for _ in range(10):
            busy.acquire()
    """)
