"""What makes a frozen dataclass of arrays immutable all the way down."""

from dataclasses import MISSING, fields
from functools import cache
from types import MappingProxyType
from typing import Any, Self

import numpy as np
import scipy.sparse


class Record:
    """Base of the frozen dataclasses that check their fields once, when built."""

    @classmethod
    def unchecked(cls, **values: Any) -> Self:
        """Build without copies or checks, from arrays that are right by construction and no caller holds."""
        record = object.__new__(cls)
        record._store(cls._defaults() | values)
        return record

    @classmethod
    @cache
    def _defaults(cls: Any) -> dict[str, Any]:
        return {
            field.name: field.default if field.default_factory is MISSING else field.default_factory()
            for field in fields(cls)
        }

    def _store(self, values: dict[str, Any]) -> None:
        self.__dict__.update({name: _seal(value) for name, value in values.items()})

    def _fields(self) -> dict[str, Any]:
        return {name: self.__dict__[name] for name in self._defaults()}

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: dict(value) if isinstance(value, MappingProxyType) else value
            for name, value in self._fields().items()
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._store(state)


def _seal(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value.setflags(write=False)
    elif isinstance(value, dict):
        return MappingProxyType({name: _seal(column) for name, column in value.items()})
    elif isinstance(value, scipy.sparse.csr_array):
        for part in (value.data, value.indices, value.indptr):
            part.setflags(write=False)
    return value
