"""The examples of README.md and docs/. Each block runs alone, among the files of manual.py."""

import doctest
import importlib
import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
import manual
from newcomer import ROOT

BLOCKS = list(manual.all_blocks())
SIGNATURE = re.compile(r"(h[rd])\.(\w+)(\(.*, \*,.*\))\s*", re.DOTALL)
DECLARATION = re.compile(r"hr_status hr_\w+\([^;]*\);\s*")
FRAME = ROOT / "tests/interface/manual_example.c"
OUR_COMMAND = re.compile(r"^(?:\S*bin/)?(headrace (?:.*\\\n)*.*)", re.MULTILINE)


def each(*languages, where=lambda text: True):
    chosen = [block for block in BLOCKS if block.language in languages and where(block.text)]
    assert chosen
    return pytest.mark.parametrize("block", chosen, ids=[block.place for block in chosen])


def run(command):
    """Messages and results come together, as on a terminal."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(command, shell=True, encoding="utf-8", timeout=120, **streams)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    manual.write_files(folder := tmp_path_factory.mktemp("manual"))
    return folder


@pytest.fixture
def text(block, files, build, tmp_path, monkeypatch):
    """Also enters a folder that holds the generated files, and the real ones that it names."""
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for folder in (Path(sys.executable).parent, build / "bin"):
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    if re.search("cuda|gpu", block.text, re.IGNORECASE) and len(hr.devices()) == 1:
        pytest.skip("no GPU, and BUILD/standin is not on LD_LIBRARY_PATH")
    if block.language in ("pycon", "console"):
        for name in set(re.findall(r"\w+\.(?:h5ad|fits)(?:\.fz)?\b", block.text)) - set(
            os.listdir()
        ):
            if not os.environ.get("HEADRACE_CORPUS"):
                pytest.skip("HEADRACE_CORPUS does not name a folder of real files")
            (real,) = Path(os.environ["HEADRACE_CORPUS"]).glob(f"*/{name}")
            (tmp_path / name).symlink_to(real)
    return block.text


@each("python", where=SIGNATURE.fullmatch)
def test_signatures(block):
    module, name, parameters = SIGNATURE.fullmatch(block.text).groups()
    if module == "hd":
        pytest.importorskip("distributed", reason="the extra `dask` is not installed")
    real = getattr(importlib.import_module("headrace.dask") if module == "hd" else hr, name)
    exec(f"def stated{parameters}: pass", scope := {"np": np})

    def described(function):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()
        ]

    assert described(scope["stated"]) == described(real)


@each("python", where=lambda text: not SIGNATURE.fullmatch(text))
def test_python(block, text):
    scope = manual.names(text)
    if "sc." in text:
        pytest.importorskip("matplotlib", reason="scanpy is not installed").use("agg")
        scope["sc"] = pytest.importorskip("scanpy", reason="scanpy is not installed")
    if "markers.csv" in text:
        run("headrace ranksum cells.h5ad --groupby cell_type -o markers.csv").check_returncode()
    smaller = text.replace("4000, 4072", "{}, {}".format(*manual.SHAPE))
    with manual.scheduler() if "Client(" in text else nullcontext() as scope["address"]:
        exec(compile(smaller, block.place, "exec"), scope)
        if "client" in scope:
            scope["client"].close()


@each("pycon")
def test_python_with_its_output(block, text):
    example = doctest.DocTestParser().get_doctest(text, manual.names(text), block.place, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted > failed == 0


@each("sh", where=OUR_COMMAND.search)
def test_commands(text):
    """Not those that build and install, which have tests of their own."""
    for command in OUR_COMMAND.findall(text):
        done = run(command)
        assert done.returncode == 0, done.stdout


@each("console")
def test_commands_with_their_output(text):
    for exchange in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
        command, _, output = exchange.partition("\n")
        assert run(command).stdout == output


@each("c")
def test_c(text, build):
    Path("example.c").write_text(text)
    compile_c = f"cc -std=c11 -Wall -Wno-unused -Werror -I. -I{shlex.quote(str(ROOT / 'include'))}"
    if DECLARATION.fullmatch(text):  # which must agree with the header's
        done = run(f"{compile_c} -fsyntax-only -include headrace/headrace.h example.c")
    else:
        frame, folder = (shlex.quote(str(path)) for path in (FRAME, build / "lib"))
        linking = f"-L{folder} -Wl,-rpath,{folder} -lheadrace"
        device = "cuda" if "gpu" in text else ""
        done = run(f"{compile_c} {frame} {linking} && ./a.out {device}")
    assert done.returncode == 0, done.stdout
