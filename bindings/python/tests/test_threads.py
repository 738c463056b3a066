import ctypes
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import ndops
import numpy as np
import pytest
from ndops import ops
from support import assert_same, run_script, sample

LARGE = ndops.ones((300, 300))
GRAPH = ndops.trace(ops.exp, LARGE)


def lets_another_thread_run(call, attempts):
    """With forced switches out of the way, a waiting thread runs only if the call itself gives up the GIL."""
    gate = threading.Lock()
    has_run = []
    other = threading.Thread(target=lambda: has_run.append(gate.acquire()))
    call()  # A first call may import a module.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        gate.acquire()
        other.start()
        gate.release()
        for _ in range(attempts):
            call()
            if has_run:
                return True
        return False
    finally:
        sys.setswitchinterval(interval)
        other.join()


CALLS = {
    "operator": lambda: LARGE + LARGE,
    "in place": lambda: LARGE.__imul__(1),
    "product": lambda: LARGE @ LARGE,
    "assignment": lambda: LARGE.__setitem__(..., 1),
    "copy": LARGE.copy,
    "factory": lambda: ndops.zeros((300, 300)),
    "op": lambda: ops.exp(LARGE),
    "op with out": lambda: ops.abs(LARGE, out=LARGE),
    "op with a large result": lambda: ops.fill(1.0, shape=(300, 300)),
    "call": lambda: ndops.call("exp", [LARGE]),
    "graph": lambda: GRAPH.run([LARGE]),
}


@pytest.mark.parametrize("name", CALLS)
def test_real_work_releases_the_gil(name):
    assert lets_another_thread_run(CALLS[name], attempts=100_000)


def test_a_tiny_operator_keeps_the_gil():
    tiny = ndops.ones((4, 4))
    assert not lets_another_thread_run(lambda: tiny + tiny, attempts=100_000)


def test_threads_that_share_a_graph_get_the_single_threaded_results():
    w = ndops.array(sample((64, 32)) / 100)
    graph = ndops.trace(lambda x: ops.softmax(x @ w), ("float32", (None, 64)))
    batches = [sample((1 + k % 40, 64), seed=k) for k in range(400)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(graph, batches))
    for batch, result in zip(batches, results, strict=True):
        assert_same(result, graph(batch))


def test_each_thread_gets_its_own_errors_and_gradients():
    def work(k):
        with pytest.raises(ndops.Error, match=f"missing_{k}'"):
            ndops.call(f"missing_{k}")
        return ndops.grad(lambda x: x * x)(np.full(1000, float(k)))[0].item()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(200))) == [2 * k for k in range(200)]


def test_an_owner_is_released_when_a_thread_without_the_gil_lets_go_last():
    class Head(ctypes.Structure):  # of DLManagedTensorVersioned
        _fields_ = (("version", ctypes.c_uint64), ("context", ctypes.c_void_p), ("deleter", ctypes.c_void_p))

    source = np.ones(3)
    owner = weakref.ref(source)
    capsule = ndops.asarray(source).__dlpack__(max_version=(1, 0))
    del source
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    tensor = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    ctypes.pythonapi.PyCapsule_SetName(ctypes.py_object(capsule), None)

    libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
    deleter = ctypes.c_void_p(Head.from_address(tensor).deleter)
    assert libc.pthread_create(ctypes.byref(thread), None, deleter, ctypes.c_void_p(tensor)) == 0
    assert libc.pthread_join(thread, None) == 0
    time.sleep(0)  # Python runs its pending calls once it has taken the GIL back.
    assert owner() is None


FORKING = """
    import os, signal, sys, threading, warnings
    import numpy as np
    import ndops

    warnings.simplefilter("ignore", DeprecationWarning)  # about forking with threads, which is the point
    ndops.set_num_threads(2)
    x = ndops.ones((256, 256))
    graph = ndops.trace(lambda v: ndops.ops.relu(v @ x), ("float32", (None, 256)))

    def compute(rows):
        assert (x @ x + ndops.ones((4, 256, 256))).sum().item() == 4 * 256 * 256 * 257
        assert graph(x[:rows]).sum().item() == rows * 256 * 256
        assert ndops.grad(ndops.ops.square)(x).sum().item() == 2 * 256 * 256
        assert ndops.call("iota", i=[3])[0].tolist() == [0, 1, 2]
        assert ndops.ops.random_normal(shape=rows).size == rows

    def keep_computing():
        for k in range(10**9):
            if done.is_set():
                break
            compute(1 + k % 100)

    compute(1)
    done = threading.Event()
    threads = [threading.Thread(target=keep_computing) for _ in range(int(sys.argv[1]))]
    for thread in threads:
        thread.start()
    try:
        for k in range(60):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                compute(1 + k)
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        done.set()
    for thread in threads:
        thread.join()
    compute(2)
    if (child := os.fork()) == 0:
        signal.alarm(60)
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
"""


@pytest.mark.parametrize("computing_threads", [0, 3])
def test_a_forked_child_can_still_compute(computing_threads):
    run_script(FORKING, computing_threads)
