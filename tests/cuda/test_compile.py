"""Every kernel compiles for the A100 and the H100, on any machine."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import leman

pytest.importorskip("triton")


@pytest.mark.parametrize(("capability", "shapes"), [(80, ["4x16", "3x5,full,64"]), (90, ["4x16,full"])])
def test_all_kernels_compile_without_spilling(capability, shapes):
    source = Path(leman.__file__).parent
    environment = os.environ | {"TRITON_INTERPRET": "0", "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, Path(__file__).with_name("compile_ahead.py"), str(capability), *shapes]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    found = list(map(json.loads, done.stdout.splitlines()))
    written = {
        name
        for path in (source / "ops" / "cuda").glob("*.py")
        for name in re.findall(r"def (_\w+)\(\s*indptr, rows, tails", path.read_text("utf-8"))
    }
    assert {kernel["kernel"] for kernel in found} == written
    assert all(kernel["target"].startswith(f"sm_{capability}") for kernel in found)
    usual = [kernel for kernel in found if kernel["shape"].startswith("4x16")]
    assert [kernel for kernel in usual if kernel["stack"] or not kernel["wide_loads"]] == []
