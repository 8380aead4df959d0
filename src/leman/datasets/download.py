"""The cache of public sets' files. A file gets its name there only once it is whole and checked."""

import functools
import gzip
import logging
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any

import pooch
import requests

from leman.datasets.catalog import HOMES
from leman.errors import LemanError

logger = logging.getLogger(__name__)

_CACHE, _MIRROR = "LEMAN_DATA", "LEMAN_DATA_MIRROR"
_BLOCK = 1 << 16


@functools.cache
def checksums() -> dict[str, str]:
    """The SHA-256 of `family/file`, where it is known."""
    lines = resources.files(__package__).joinpath("checksums.txt").read_text("ascii").splitlines()
    return {file: checksum for checksum, file in map(str.split, lines)}


def cached(family: str, file: str, cache: str | Path | None, mirror: str | None) -> Path:
    """The file's path in the cache. It is downloaded if it is not there, or does not match its checksum."""
    root = Path(cache or os.environ.get(_CACHE) or pooch.os_cache("leman")).expanduser()
    mirror = mirror or os.environ.get(_MIRROR)
    if mirror and not mirror.lower().startswith(("http://", "https://")):
        raise LemanError(f"a mirror ({_MIRROR}) must be an http or https address, not {mirror!r}.")
    url = f"{mirror.rstrip('/')}/{family}/{file}" if mirror else f"{HOMES[family]}/{file}"
    path, checksum = root / family / file, checksums().get(f"{family}/{file}")

    def download(url: str, temporary: str, _: Any) -> None:
        if path.exists():
            logger.warning("%s does not match its checksum, so it is downloaded again", path)
        logger.info("downloading %s to %s%s", url, path.parent, "" if checksum else ", without a checksum")
        with _network_errors(url, path):
            pooch.HTTPDownloader(chunk_size=_BLOCK)(url, temporary, None)
        if checksum and (found := pooch.file_hash(temporary)) != checksum:
            raise LemanError(
                f"{url} does not match its checksum, and was not kept: its SHA-256 is {found}, "
                f"not {checksum}. "
                "Try again. If its publisher has changed it, download it yourself and give its path."
            )
        if not _looks_whole(Path(temporary), path.suffix):
            raise LemanError(f"{url} gave a damaged file or a web page, which was not kept. Try again.")

    try:
        with _pooch_silenced():
            return Path(pooch.retrieve(url, checksum, file, path.parent, downloader=download))
    except OSError as error:
        cause = error.strerror if error.errno else "permission denied"
        raise LemanError(
            f"cannot keep {file} in {path.parent}: {cause}. Name another folder in {_CACHE}."
        ) from None


def _looks_whole(path: Path, suffix: str) -> bool:
    """What can be told without a checksum. A network's login page comes with the status of a success."""
    try:
        if suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                return archive.testzip() is None
        with gzip.open(path) if suffix == ".gz" else path.open("rb") as content:
            start = content.read(_BLOCK).strip()
            while content.read(_BLOCK):  # gzip's own check is at the end
                pass
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError):
        return False
    return bool(start) and not start.startswith(b"<")


@contextmanager
def _network_errors(url: str, path: Path) -> Iterator[None]:
    try:
        yield
    except requests.RequestException as error:
        match error:
            case requests.HTTPError() if error.response is not None:
                cause = f"the server answered {error.response.status_code} ({error.response.reason})"
            case requests.Timeout():
                cause = "the server did not answer in time"
            case requests.exceptions.SSLError():
                cause = "no secure connection could be made"
            case requests.ConnectionError():
                cause = "there is no connection to the server"
            case requests.exceptions.ChunkedEncodingError():
                cause = "the connection broke off"
            case _:
                cause = str(error).rstrip(".")
        raise LemanError(
            f"cannot download {url}: {cause}. You can put the file at {path}, or name a mirror in {_MIRROR}."
        ) from None


@contextmanager
def _pooch_silenced() -> Iterator[None]:
    """pooch prints through a logger of its own."""

    def nothing(record: logging.LogRecord) -> bool:
        return False

    pooch.get_logger().addFilter(nothing)
    try:
        yield
    finally:
        pooch.get_logger().removeFilter(nothing)
