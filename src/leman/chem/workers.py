"""Sharing molecules out among processes, as RDKit holds Python's lock."""

import gc
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from leman._jit import process_count

T = TypeVar("T")

# A chunk's molecules stay in the processor's cache, and a process repays its start from some thousands on.
CHUNK, CHUNKS_PER_PROCESS = 125, 32
_CHUNKS_PER_MESSAGE = 4


def by_chunk(work: Callable[[Sequence[Any]], T], items: Sequence[Any]) -> list[T]:
    """The results of `work` on consecutive chunks of the items, of which there is at least one."""
    chunks = [items[start : start + CHUNK] for start in range(0, max(len(items), 1), CHUNK)]
    wanted = len(chunks) // CHUNKS_PER_PROCESS
    if wanted < 2 or (processes := min(wanted, process_count())) < 2:
        return [_uncollected(work, chunk) for chunk in chunks]
    from joblib import Parallel, delayed

    # Loky's processes are not forks, which threads make unsafe, and never run the caller's script again.
    pool = Parallel(processes, backend="loky", batch_size=_CHUNKS_PER_MESSAGE)
    return pool(delayed(_uncollected)(work, chunk) for chunk in chunks)


def _uncollected(work: Callable[[Sequence[Any]], T], chunk: Sequence[Any]) -> T:
    """Atoms form no cycles, but their number sets off collections, which visit all of torch's objects."""
    collects = gc.isenabled()
    gc.disable()
    try:
        return work(chunk)
    finally:
        if collects:
            gc.enable()
