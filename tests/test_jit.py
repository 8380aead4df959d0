"""The traps of Numba's threads. Most need a process of their own."""

import os
import subprocess
import sys
import textwrap

import pytest
import torch

from leman import LemanError, _jit

# A kernel that notes into how many parts it was split. Each script is a file, so that Numba can cache it.
PROLOGUE = """
import numpy as np
from leman import _jit

_jit._preemptions = lambda: 0  # a busy machine must not make these tests serial

@_jit.Kernel
def count_parts(part, parts, turns, out):
    for turn in range(turns):
        out[part] = parts + np.sin(turn + out[part]) * 1e-9

def parts(work=10**9, turns=1):
    out = np.zeros(64)
    count_parts(work, turns, out)
    return round(out[0])
"""


@pytest.fixture
def run(tmp_path):
    def run(script, **variables):
        if not (path := tmp_path / "script.py").exists():
            path.write_text(PROLOGUE + textwrap.dedent(script))
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("GOMP_", "OMP_", "NUMBA_"))}
        environment = inherited | {"NUMBA_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"} | variables
        done = subprocess.run(
            [sys.executable, path], env=environment, capture_output=True, text=True, timeout=200
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    return run


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_process_can_run_kernels_and_torch(run):
    script = """
        import multiprocessing, torch

        def child(_):
            return parts(), int(torch.ones(10**6).add(1).sum())

        print(parts(), child(0)[1])
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(*pool.map_async(child, [0]).get(60)[0])
        print(parts())
    """
    assert run(script) == ["2", "2000000", "1", "2000000", "2"]


def test_starting_the_threads_leaves_torchs_count_alone(run):
    script = """
        import torch
        torch.set_num_threads(3)
        print(parts(), torch.get_num_threads())
        torch.set_num_threads(1)
        print(parts(), torch.get_num_threads())
    """
    assert run(script, NUMBA_NUM_THREADS="5") == ["3", "3", "1", "1"]


def test_python_threads_can_share_the_workqueue_layer(run):
    script = """
        import numba
        from concurrent.futures import ThreadPoolExecutor

        parts(), parts(0)
        with ThreadPoolExecutor(4) as pool:
            print(*sorted(set(pool.map(lambda _: parts(turns=200_000), range(100)))), numba.threading_layer())
    """
    assert run(script, NUMBA_THREADING_LAYER="workqueue") == ["1", "2", "workqueue"]


def test_kernels_run_where_no_folder_can_hold_a_cache(run, tmp_path):
    # Permissions do not stop root, but a file in a folder's place stops everyone.
    (blocked := tmp_path / "__pycache__").touch()
    script = """
        import numba
        try:
            numba.njit(cache=True)(parts)
        except RuntimeError:
            print("trapped")
        print(parts())
    """
    assert run(script, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == ["trapped", "2"]


def test_a_second_process_finds_the_compiled_kernels(run):
    script = """
        parts(), parts(0)
        print(*(bool(form.stats.cache_misses) for form in (count_parts.serial, count_parts.threaded)))
    """
    assert (run(script), run(script)) == (["True", "True"], ["False", "False"])


@pytest.mark.skipif(sys.platform != "linux", reason="GNU OpenMP")
@pytest.mark.parametrize(("variables", "spins"), [({}, "8000"), ({"OMP_WAIT_POLICY": "passive"}, "0")])
def test_idle_threads_spin_briefly_unless_the_user_chooses(variables, spins):
    environment = {k: v for k, v in os.environ.items() if "OMP_" not in k} | variables
    command = [sys.executable, "-c", "import leman.nn"]
    report = subprocess.run(
        command, env=environment | {"OMP_DISPLAY_ENV": "verbose"}, capture_output=True, text=True
    )
    assert f"GOMP_SPINCOUNT = '{spins}'" in report.stderr


def test_kernels_give_way_while_other_programs_take_the_cores(run):
    script = """
        import types
        now = preemptions = 0
        _jit.time = types.SimpleNamespace(monotonic=lambda: now)
        _jit._preemptions = lambda: preemptions
        _jit._pool = _jit._Pool()
        for seconds, rate in [(0.3, 5), (0.3, 500), (0.3, 0), (0.3, 500), (0.3, 500), (0.7, 0), (0.4, 0)]:
            now, preemptions = now + seconds, preemptions + seconds * rate
            print(parts())
    """
    assert run(script) == ["2", "1", "1", "2", "1", "1", "2"]


def test_small_jobs_run_serially(run):
    assert run("print(parts(work=1000), len(count_parts.threaded.signatures))") == ["1", "0"]


def test_limits_are_undone(threads):
    threads(2)
    before = _jit.thread_count()
    with _jit.thread_limit(1):
        assert (torch.get_num_threads(), _jit.thread_count()) == (1, 1)
    with _jit.only_kernels_threaded():
        assert (torch.get_num_threads(), _jit.thread_count()) == (1, before)
    assert (torch.get_num_threads(), _jit.thread_count()) == (2, before)
    with pytest.raises(LemanError, match="1 or more"), _jit.thread_limit(0):
        pass


def test_kernels_are_right_on_a_processor_without_masked_loads(run, tmp_path):
    script = """
        import torch
        from leman import ops

        adjacency = ops.Adjacency.from_edge_index(torch.randint(50, (2, 300)), 50)
        x = torch.randn(50, 7)
        print(torch.allclose(ops.spmm(adjacency, x), adjacency.to_dense() @ x, atol=1e-5))
    """
    assert run(script, NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=str(tmp_path)) == ["True"]
