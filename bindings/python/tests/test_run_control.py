import threading

import ndops
import pytest
from ndops import ErrorCode
from support import run_script

FOR_EVER = float("inf")
COUNTDOWN = """
    import ndops
    graph = ndops.trace(lambda x: ndops.while_loop(lambda n: n > 0, lambda n: n - 1, x), ("float64", ()))
"""


def countdown(x):
    return ndops.while_loop(lambda n: n > 0, lambda n: n - 1, x)


@pytest.fixture
def graph():
    return ndops.trace(countdown, ("float64", ()))


def code_of(function, *arguments):
    with pytest.raises(ndops.Error) as caught:
        function(*arguments)
    return caught.value.code


def test_a_bound_holds_for_each_run_in_its_block(graph):
    with ndops.RunControl(max_rounds=5):
        assert [graph(5.0).item(), graph(5.0).item()] == [0, 0]
        assert code_of(graph, 6.0) == code_of(countdown, 6.0) == ErrorCode.LOOP_BOUND
    assert graph(6.0).item() == 0
    assert code_of(ndops.RunControl, -1) == code_of(ndops.RunControl, "many") == ErrorCode.INVALID_ARGUMENT


def test_another_thread_cancels_a_run(graph):
    with ndops.RunControl() as control:
        assert not control.is_cancelled
        threading.Timer(0.05, control.cancel).start()
        assert code_of(graph, FOR_EVER) == ErrorCode.CANCELLED
    assert control.is_cancelled
    assert graph(3.0).item() == 0


def test_ctrl_c_ends_a_loop_but_a_handler_that_returns_doesnt():
    script = """
    import signal
    handled = []

    def handle(*_):
        handled.append(graph(2.0).item())
        if len(handled) == 2:
            signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.05)

    signal.signal(signal.SIGALRM, handle)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        graph(float("inf"))
    except KeyboardInterrupt:
        print(handled, graph(3.0).item())
    """
    assert run_script(COUNTDOWN + script) == "[0.0, 0.0] 0.0\n"


def test_a_daemon_threads_endless_loop_doesnt_keep_python_from_exiting():
    script = """
    import threading, time
    threading.Thread(target=graph, args=[float("inf")], daemon=True).start()
    time.sleep(0.1)
    print("done")
    """
    assert run_script(COUNTDOWN + script) == "done\n"
