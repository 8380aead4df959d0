"""Checks of what the functions on walks are asked for."""

from numbers import Integral
from typing import Any

from leman.errors import LemanError


def whole(name: str, value: Any, least: int, bits: int = 63) -> int:
    """Return `value` as an int of at most so many bits."""
    if not isinstance(value, Integral) or isinstance(value, bool) or not least <= int(value) < 2**bits:
        raise LemanError(f"{name} must be a whole number from {least} to below 2**{bits}, not {value!r}")
    return int(value)
