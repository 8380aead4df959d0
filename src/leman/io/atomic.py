"""Output files that appear whole or not at all."""

import os
import secrets
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from leman.errors import LemanError


def check_writable(path: str | Path, *, inputs: Iterable[str | Path] = ()) -> None:
    """Raise now if `path` could not be written later, or is one of the `inputs` or a file inside one."""
    path = Path(path)
    with _explained(path):
        _check_replaceable(path)
        if path.is_file():
            holders = [path, *path.resolve().parents]
            for source in map(Path, inputs):
                # Of an input folder, only the text files are read; an earlier output there may be replaced.
                suspects = holders if path.suffix == ".txt" else [path]
                if source.exists() and any(map(source.samefile, suspects)):
                    raise LemanError(f"cannot write {path}: it is an input. Choose another name.")
        if not is_stream(path):
            _create_beside(path.resolve()).unlink()


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path to write to, which becomes `path` if the block succeeds."""
    path = Path(path)
    with _explained(path):
        _check_replaceable(path)
        with _copied_to(path) if is_stream(path) else _renamed_to(path.resolve()) as temporary:
            yield temporary


def is_stream(path: Path) -> bool:
    """Whether `path` is a device, a pipe or this process's own output, which a rename would destroy."""
    return path.exists() and (not path.is_file() or _own_descriptor(path) is not None)


@contextmanager
def _renamed_to(path: Path) -> Iterator[Path]:
    temporary = _create_beside(path)
    try:
        # Some writers put a private file of their own in place of the one they are given.
        mode = stat.S_IMODE((path if path.exists() else temporary).stat().st_mode)
        yield temporary
        temporary.chmod(mode)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def _copied_to(stream: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        temporary = Path(folder, stream.name)
        yield temporary
        sys.stdout.flush()
        # Opening /dev/stdout anew would lose the position in a file that it is redirected to.
        descriptor = _own_descriptor(stream)
        with temporary.open("rb") as source, open(descriptor or stream, "wb", closefd=not descriptor) as sink:
            shutil.copyfileobj(source, sink)


def _own_descriptor(path: Path) -> int | None:
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def _create_beside(path: Path) -> Path:
    temporary = path.with_name(f".leman-{secrets.token_hex(6)}{path.suffix}")
    temporary.touch(exist_ok=False)
    return temporary


def _check_replaceable(path: Path) -> None:
    with suppress(FileNotFoundError):
        path.stat()  # raises for a loop of links, or a name that is too long
    if path.is_dir():
        raise LemanError(f"cannot write {path}: it is a folder. Give a file name.")
    if not path.parent.is_dir():
        raise LemanError(f"cannot write {path}: the folder {path.parent} does not exist.")
    if path.exists() and not os.access(path, os.W_OK):
        raise LemanError(f"cannot write {path}: it is read-only.")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has seen enough, which is nobody's mistake
    except OSError as error:
        raise LemanError(f"cannot write {path}: {error.strerror or error}.") from error
