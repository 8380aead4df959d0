"""All Numba and thread policy: how kernels are compiled and cached, and when they use threads.

Importing this module loads neither Numba nor torch.
"""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FunctionType
from typing import Any, TypeVar

from leman.errors import LemanError

F = TypeVar("F", bound=Callable[..., Any])

# A thread pays for its wake-up from about this many multiply-adds on.
WORK_PER_THREAD = 100_000
# Watch for this many seconds at a time. Above so many preemptions per second and thread, use one thread
# for a rest, which doubles while the crowding lasts.
_WATCH, _CROWDED = 0.25, 50
_SHORTEST_REST, _LONGEST_REST = 0.5, 8.0

# GNU OpenMP, which torch and Numba share, reads this once, when it is loaded. By default an idle thread
# spins for milliseconds, and two processes on the same cores then spend their time slices waiting for each
# other. This count bridges the gap between two kernels and no more.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "8000")


def compiled(function: Callable[..., Any], parallel: bool = False) -> Any:
    """Compile on first call, and keep the machine code on disk if any folder can take it."""
    import numba

    dispatcher = numba.njit(
        function, nogil=True, parallel=parallel, error_model="numpy", fastmath={"contract"}
    )
    with suppress(RuntimeError):  # no writable folder: each process compiles for itself
        dispatcher.enable_caching()
    return dispatcher


def step(function: F) -> F:
    """A piece of compiled functions that allocates nothing and returns no array.

    It gets no entry point for Python and counts no references, which would cost more than a short step does.
    """
    from numba.extending import register_jitable

    return register_jitable(_nrt=False, forceinline=True, error_model="numpy", no_cfunc_wrapper=True)(
        function
    )


class Kernel:
    """A function `body(part, parts, *arguments)` that does one of `parts` shares of a job.

    Call it as `kernel(work, *arguments)`, where `work` estimates the job's multiply-adds. Its result must
    not depend on `parts`, because any call may run on one thread.
    """

    def __init__(self, body: Callable[..., None]) -> None:
        import numba

        self.serial = compiled(body)
        # Numba files its cache under a function's name and source file, and cannot cache a closure.
        name = f"{body.__name__}_threaded"
        code = _spread.__code__.replace(co_name=name, co_qualname=name, co_filename=body.__code__.co_filename)
        scope = {"__name__": body.__module__, "body": self.serial, "prange": numba.prange}
        self.threaded = compiled(FunctionType(code, scope), parallel=True)

    def __call__(self, work: int, *arguments: Any) -> None:
        _pool.used = True
        parts = min(work // WORK_PER_THREAD, thread_count()) if work >= 2 * WORK_PER_THREAD else 1
        # The `workqueue` threading layer aborts if entered twice, and the cores are taken anyway.
        if parts > 1 and _pool.has_cores() and _pool.lock.acquire(blocking=False):
            try:
                _pool.start()
                self.threaded(parts, arguments)
            finally:
                _pool.lock.release()
        else:
            self.serial(0, 1, *arguments)


def _spread(parts: int, arguments: tuple[Any, ...]) -> None:
    for part in prange(parts):  # type: ignore[name-defined]  # noqa: F821
        body(part + 0, parts, *arguments)  # type: ignore[name-defined]  # noqa: F821


def _preemptions() -> int:
    """How often the system has taken a core from this process."""
    if sys.platform == "win32":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_nivcsw


class _Pool:
    """What this process has done with Numba's threads."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.used = False
        self.forked = False
        self.caller = threading.local()
        self.checked, self.preemptions = time.monotonic(), _preemptions()
        self.rest_until, self.rest = 0.0, _SHORTEST_REST

    def has_cores(self) -> bool:
        """False for a while after other programs have been taking the cores from this one.

        Every threaded kernel ends by waiting for all its threads, so one without a core stalls them.
        """
        now = time.monotonic()
        if now < self.rest_until:
            return False
        if now - self.checked > _WATCH:
            preemptions, rested = _preemptions(), self.checked < self.rest_until
            rate = (preemptions - self.preemptions) / (now - self.checked) / thread_count()
            self.checked, self.preemptions = now, preemptions
            if rested:  # what happened on one thread says nothing about several
                return True
            if rate > _CROWDED:
                self.rest_until, self.rest = now + self.rest, min(2 * self.rest, _LONGEST_REST)
                return False
            self.rest = _SHORTEST_REST
        return True

    def start(self) -> None:
        count = thread_count()
        if getattr(self.caller, "count", None) == count:
            return
        import numba

        # Starting Numba's threads overwrites the OpenMP thread count, which torch reads as its own.
        torch = sys.modules.get("torch")
        before = torch and torch.get_num_threads()
        numba.set_num_threads(count)
        if torch and torch.get_num_threads() != before:
            torch.set_num_threads(before)
        self.caller.count = count

    def after_fork(self) -> None:
        # GNU OpenMP's threads do not survive a fork: Numba would abort the child and torch would hang in it.
        self.forked = True
        if self.used and (torch := sys.modules.get("torch")):
            torch.set_num_threads(1)


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.after_fork)


def thread_count() -> int:
    """How many threads a kernel may use: as many as torch, where torch is loaded."""
    if _pool.forked:
        return 1
    import numba

    available: int = numba.config.NUMBA_NUM_THREADS
    if own := getattr(_pool.caller, "own_count", None):
        return min(available, own)
    torch = sys.modules.get("torch")
    return min(available, torch.get_num_threads()) if torch else available


def process_count() -> int:
    """How many processes may share out work that holds Python's lock. It loads neither Numba nor torch."""
    from joblib import cpu_count

    limit = getattr(_pool.caller, "own_count", None) or os.environ.get("NUMBA_NUM_THREADS")
    return 1 if _pool.forked else min(cpu_count(), int(limit or sys.maxsize))


@contextmanager
def thread_limit(count: int | None) -> Iterator[None]:
    """Run the kernels, and torch if it is loaded, on `count` threads. None leaves the number as it is."""
    if count is not None and count < 1:
        raise LemanError(f"threads must be 1 or more, not {count}")
    if count is None or _pool.forked:
        yield
        return
    with ExitStack() as undo:
        undo.callback(setattr, _pool.caller, "own_count", getattr(_pool.caller, "own_count", None))
        _pool.caller.own_count = count
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(count)
        yield


@contextmanager
def only_kernels_threaded() -> Iterator[None]:
    """Keep torch on one thread while kernels use as many as before.

    Torch's operators gain nothing from threads on small tensors, and cannot give way when cores are short.
    """
    count = thread_count()
    with thread_limit(1):
        _pool.caller.own_count = count
        yield
