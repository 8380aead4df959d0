"""The `.leman` file: one safetensors file, whose metadata holds a JSON header. Nothing is pickled."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

import leman
from leman.errors import LemanError
from leman.io import atomic_path

FORMAT_VERSION = 3
_KEY = "leman"


def write(path: str | Path, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = {"format_version": _least_version(header), "leman_version": leman.__version__, **header}
    header["sha256"] = _checksum(header, arrays)
    content = safetensors.numpy.save(arrays, {_KEY: json.dumps(header, allow_nan=False)})
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)


def read(path: str | Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        Path(path).open("rb").close()  # for the system's own word on a missing file or a folder
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})[_KEY])
            version = int(header["format_version"])
            names = file.keys() if version <= FORMAT_VERSION else []
            arrays = {name: file.get_tensor(name) for name in names}
    except OSError as error:
        raise LemanError(f"cannot read {path}: {error.strerror or error}") from None
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError):
        raise LemanError(f"{path} is not a Leman model file, or it is damaged") from None
    if version > FORMAT_VERSION:
        raise LemanError(
            f"{path} has format version {version}, but this Leman reads up to {FORMAT_VERSION}: upgrade it"
        )
    if header.pop("sha256", None) != _checksum(header, arrays):
        raise LemanError(f"{path} is damaged: its content does not match its checksum")
    return header, arrays


def _least_version(header: dict[str, Any]) -> int:
    """A release skips the keys that it does not know, so one that changes predictions raises the version.

    Files without such a key keep the older one, and older releases can still open them.
    """
    return 3 if "members" in header else 2 if "edge_features" in header else 1


def _checksum(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> str:
    """safetensors notices a truncated file, but not a changed byte."""
    digest = hashlib.sha256(json.dumps(header).encode())
    for name, array in sorted(arrays.items()):
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
