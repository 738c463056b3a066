"""The stubs are checked in the built package, which has the generated ops.pyi."""

import ast
import inspect
import keyword
import re
import subprocess
import sys
from pathlib import Path

import ndops
from nanobind.stubgen import StubGen
from ndops import _native, ops
from support import ROOT


def run_module(folder, *arguments):
    result = subprocess.run([sys.executable, "-m", *arguments], cwd=folder, capture_output=True, text=True, check=False)
    return result.returncode, result.stdout + result.stderr


def test_the_stubs_match_the_modules(tmp_path):
    exceptions = [
        # Python shows the buffer protocol as methods from 3.12 on, but type checkers need it for any version.
        "_native.Array.__(release_)?buffer__",
        "_native.Array.__delitem__",
        "ops.__all__",
        # A stub can spell a keyword only with its trailing underscore.
        *(f"ops.{name}" for name in keyword.kwlist),
        # stubtest doesn't understand nanobind's functions, so the next test checks those.
        *(f"_native.{name}(\\..*)?" for name in vars(_native) if name != "Array" and not name.startswith("_")),
        *(f"ops.{name}" for name in dir(ops) if "<required>" in str(inspect.signature(getattr(ops, name)))),
    ]
    (tmp_path / "allowed.txt").write_text("".join(f"ndops.{name}\n" for name in exceptions))
    options = ["--allowlist", "allowed.txt", "--ignore-unused-allowlist", "--concise"]
    status, output = run_module(tmp_path, "mypy.stubtest", "ndops._native", "ndops.ops", *options)
    assert status == 0, output


def parameters_by_function(source):
    found = {}
    for node in ast.parse(source).body:
        is_class = isinstance(node, ast.ClassDef)
        for item in node.body if is_class else [node]:
            if isinstance(item, ast.FunctionDef) and node.name != "Array":
                found[node.name, item.name] = [argument.arg for argument in item.args.posonlyargs + item.args.args]
    return found


def test_the_native_functions_have_the_stubs_parameters():
    generator = StubGen(_native, include_docstrings=False)
    generator.put(_native)
    stub = Path(ndops.__file__).with_name("_native.pyi").read_text()
    assert parameters_by_function(stub) == parameters_by_function(generator.get())


def test_the_examples_pass_strict_checks_and_misuse_does_not(tmp_path):
    misuse = tmp_path / "misuse.py"
    misuse.write_text(
        "import ndops\n"
        "x = ndops.ones((2, 2))\n"
        "y: ndops.Array = ndops.ops.reduce_sum(1 - x @ x, axes=[0]) / 2\n"
        "ndops.ops.conv2d(x, x, padding='full')\n"
        "ndops.ops.softmax(x, axes=1)\n"
        "x + 'text'\n"
    )
    programs = [*ROOT.glob("examples/python/*.py"), *ROOT.glob("bench/python/*.py")]
    # The project's settings name the packages that have no types, but their path would hide the built package.
    (tmp_path / "mypy.ini").write_text(re.sub("mypy_path = .*", "", (ROOT / "mypy.ini").read_text()))
    _, output = run_module(tmp_path, "mypy", "--strict", misuse, *programs)
    places = [line.partition(": error")[0] for line in output.splitlines() if ": error" in line]
    assert places == ["misuse.py:4", "misuse.py:5", "misuse.py:6"], output


def test_everything_public_is_exported_and_documented():
    assert {name for name in dir(ndops) if not name.startswith("_")} == set(ndops.__all__)
    for name in ndops.__all__:
        assert inspect.getdoc(getattr(ndops, name)), name
