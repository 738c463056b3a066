"""The harness itself, with the peers that the build's own interpreter has. Nothing here depends on a speed."""

import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import contest
import numpy as np
import onnx
import pytest
import report
from engine import Engine, EngineError
from groups import GROUPS, ROWS
from rows import Group, Row
from startup_rows import startup_work

MAIN = Path(__file__).resolve().parents[1] / "main.py"
BUILD = Path(os.environ["NDOPS_BUILD_DIR"])


def bench(*arguments):
    command = [sys.executable, MAIN, "--build", BUILD, "--rounds", "2", "--milliseconds", "1", "--threads", "1"]
    return subprocess.run([*command, *arguments], capture_output=True, text=True, check=False)


def test_a_run_prints_the_table_and_writes_it_with_a_chart(tmp_path):
    table, chart = tmp_path / "table.md", tmp_path / "chart.svg"
    run = bench("eager-small", "^thin/", "--peers", "numpy,onnxruntime", "--markdown", table, "--chart", chart)
    assert run.returncode == 0, run.stderr
    assert table.read_text() == re.sub(" +", " ", run.stdout)
    assert re.search(r"\| softmax, 512x512 \| .*s \| NumPy \| .*% of \d+ GB/s \| 0\.9", table.read_text())
    assert re.search(r"16x1024x1024 \| .*s \| ONNX Runtime \| .*% of \d+ GFLOP/s", table.read_text())
    compared = len(re.findall(r"\| (NumPy|ONNX Runtime) \|", table.read_text()))
    assert len(ElementTree.parse(chart).findall("{*}circle")) == compared > 20


@pytest.mark.parametrize("arguments", [["no such row"], ["("], ["--peers", "jax"], ["--rounds", "0"]])
def test_a_bad_argument_is_named(arguments):
    run = bench(*arguments)
    assert run.returncode == 2
    assert arguments[-1] in run.stderr.splitlines()[-1]


@pytest.mark.parametrize("engine", ["ndops", "onnxruntime"])
@pytest.mark.parametrize("in_python", [False, True])
def test_each_program_that_is_started_gives_the_first_result_and_its_peak(engine, in_python, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path.parent))
    text = """<ir_version: 8, opset_import: ["": 17]>
        pick (float[3, 2] x, int64[1] i) => (float[1, 2] y, float[3, 2] a) { y = Gather(x, i) a = Neg(x) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "pick.onnx")
    feeds = {"x": np.arange(6, dtype=np.float32).reshape(3, 2), "i": np.array([2])}
    work = startup_work(engine, tmp_path / "pick.onnx", feeds, in_python)
    assert work.result().tolist() == [4, 5]
    work.call()
    assert 1e6 < work.finish() < 1e9


def test_no_two_rows_share_a_name():
    assert len(ROWS) == sum(len(group.rows) for group in GROUPS)


def test_an_engine_is_stopped_between_its_turns_and_outlives_an_error():
    engine = Engine("numpy", os.environ)
    try:
        with pytest.raises(EngineError, match="KeyError"):
            engine.ask("prepare", "no such row", "numpy")
        assert engine.ask("describe") == f"numpy {np.__version__}"
        assert "T (stopped)" in Path(f"/proc/{engine.process.pid}/status").read_text()
    finally:
        engine.close()


class Answering:
    def __init__(self, result):
        self.result, self.methods = result, []

    def ask(self, method, *_):
        self.methods.append(method)
        return [np.array(self.result)]


@pytest.mark.parametrize(
    ("ours", "theirs"), [([1.0, 2.001], [1.0, 2.0]), ([1.0, np.nan], [1.0, 2.0]), ([2.0], [2.0, 2.0]), ([1], [2])]
)
def test_contestants_that_disagree_are_not_timed(ours, theirs):
    engines = {"ndops": Answering(ours), "numpy": Answering(theirs)}
    with pytest.raises(EngineError, match="ndops and numpy disagree"):
        contest.run("key", Row("row", dict.fromkeys(engines)), engines, 1, 0)
    assert engines["ndops"].methods == ["prepare", "release"]


def test_the_ratio_is_the_median_of_the_rounds_against_the_fastest_peer():
    times = {"ndops": [1, 2, 10], "torch": [9, 9, 9], "numpy": [3, 1, 20], "limit FMA": [0.5, 0.5, 0.5]}
    outcome = contest.summarise(times, dict.fromkeys(times, 0))
    assert (outcome.peer, outcome.ratio, outcome.share) == ("numpy", 2, 0.25)


def test_each_missed_target_is_marked():
    row = Row("row", {})
    group = Group("key", "Title", [row, row], each=2, mean=3)
    slow = contest.summarise({"ndops": [1], "numpy": [1]}, {"ndops": 2, "numpy": 1})
    fast = contest.summarise({"ndops": [1], "numpy": [4]}, {"ndops": 1, "numpy": 1})
    assert "2 **missed**, memory **missed**" in report.row_line(group, row, slow)
    assert "missed" not in report.row_line(group, row, fast)
    assert re.search(r" 2\.00 .* 3 \*\*missed", report.mean_line(group, [(row, slow), (row, fast)]))
