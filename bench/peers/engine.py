"""A process for each engine, which is stopped between its turns so that its idle threads can't spin."""

import contextlib
import ctypes
import gc
import importlib
import multiprocessing
import os
import signal
import statistics
import subprocess
import sys
import time
import traceback
from collections.abc import Mapping
from multiprocessing.connection import Connection
from typing import Any

import limits
import numpy as np
from groups import ROWS
from numpy.typing import NDArray
from rows import Work, thread_count

PR_SET_PDEATHSIG = 1


class EngineError(Exception):
    pass


class Server:
    """The inside of the process. `Engine.ask` calls its methods."""

    def __init__(self, name: str) -> None:
        self.works: dict[str, Work] = {}
        self.is_slow: set[str] = set()
        self.name = name
        self.module = limits if name == "limit" else importlib.import_module(name)
        if name in ("ndops", "torch"):
            self.module.set_num_threads(thread_count())
        self.mode = contextlib.ExitStack()

    def describe(self) -> str:
        details = f" ({self.module.cpu_description()})" if hasattr(self.module, "cpu_description") else ""
        return f"{self.module.__name__} {self.module.__version__}{details}"

    def prepare(self, key: str, contestant: str) -> list[NDArray[Any]]:
        """Gives the contestant's results."""
        row = ROWS[key]
        if self.name == "torch" and row.is_inference:
            self.mode.enter_context(self.module.inference_mode())
        work = self.works[contestant] = {**row.contestants, **limits.contestants(row)}[contestant]()
        result: Any = (work.result or work.call)()
        parts = [] if result is None else result if isinstance(result, list | tuple) else [result]
        return [np.asarray(part.detach() if hasattr(part, "detach") else part) for part in parts]

    def time(self, contestant: str, seconds: float) -> tuple[float, int]:
        """The median time of the calls that fit into that many seconds, and their peak memory if they report one."""
        work = self.works[contestant]
        times, peak = [], 0
        # The other engines have had the caches, so the first calls don't count. A long call hardly notices.
        warm_at = time.perf_counter() + (0 if work.finish or contestant in self.is_slow else seconds / 4)
        while time.perf_counter() < warm_at:
            work.call()
        end = time.perf_counter() + seconds
        while True:
            start = time.perf_counter()
            work.call()
            now = time.perf_counter()
            times.append(now - start)
            if work.finish:
                peak = max(peak, work.finish())
            if now >= end:
                break
        if min(times) > 0.2:
            self.is_slow.add(contestant)
        return statistics.median(times), peak

    def release(self) -> None:
        self.works.clear()
        self.is_slow.clear()
        self.mode.close()
        gc.collect()


def serve(name: str, connection: Connection) -> None:
    # A stopped process would never notice that the pipe has closed.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    server = Server(name)
    gc.freeze()
    while True:
        method, arguments = connection.recv()
        try:
            connection.send((getattr(server, method)(*arguments), None))
        except Exception:
            connection.send((None, traceback.format_exc()))


class Engine:
    def __init__(self, name: str, environment: Mapping[str, str]) -> None:
        self.name = name
        self.connection, theirs = multiprocessing.Pipe()
        with theirs:
            command = [sys.executable, __file__, name, str(theirs.fileno())]
            self.process = subprocess.Popen(command, env=environment, pass_fds=[theirs.fileno()])

    def ask(self, method: str, *arguments: object) -> Any:
        self.process.send_signal(signal.SIGCONT)
        try:
            self.connection.send((method, arguments))
            answer, error = self.connection.recv()
        except (EOFError, OSError):
            raise EngineError(f"{self.name}'s process ended with status {self.process.wait()}") from None
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        if error:
            raise EngineError(f"{self.name} failed:\n{error}")
        return answer

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.connection.close()


if __name__ == "__main__":
    serve(sys.argv[1], Connection(int(sys.argv[2])))
