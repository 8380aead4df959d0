"""Numeric columns, brought to the scale on which networks train well."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse

Matrix: TypeAlias = np.ndarray | scipy.sparse.csr_array

_SAMPLE_ROWS = 100_000  # enough for any of the statistics
_CHUNK_CELLS = 2**20  # bounds the float64 temporaries of a dense matrix
_HEAVY_TAIL = 5.0  # root mean square over geometric mean: 1.9 for a normal and 2.5 for a Laplace variable
_SPREAD_BAND = 3.0
_LIMIT = 100.0


@dataclass(frozen=True, eq=False)
class Scaling:
    """Maps x to (f((x - pivot) / unit) - shift) / scale, by column; f is asinh where `heavy`, else nothing.

    Columns of 0 and 1 stay as they are, mostly-zero columns keep their zeros, and the rest are standardised.

    Attributes:
        fill: What replaces a gap, after scaling.
        flag: The extra column that marks this one's gaps, or -1. Columns with the same gaps share one.
    """

    pivot: np.ndarray
    unit: np.ndarray
    heavy: np.ndarray
    shift: np.ndarray
    scale: np.ndarray
    fill: np.ndarray
    flag: np.ndarray

    @classmethod
    def fit(cls, matrix: Matrix, *, keep_geometry: bool) -> "Scaling":
        """Fit on all rows.

        With `keep_geometry`, columns keep their relative spreads, up to a factor of 3 from the median one:
        the weak directions of an embedding are not blown up, and a time stamp does not drown the rest.
        """
        flag = _gap_flags(matrix)
        if (size := matrix.shape[0]) > _SAMPLE_ROWS:
            matrix = matrix[np.sort(np.random.default_rng(0).choice(size, _SAMPLE_ROWS, replace=False))]
        size, width = matrix.shape
        _, columns, values = _stored(matrix)
        known = size - np.bincount(columns[np.isnan(values)], minlength=width)
        nonzero = np.bincount(columns, minlength=width) - (size - known)
        binary = np.bincount(columns[(values != 1) & ~np.isnan(values)], minlength=width) == 0
        common = 2 * nonzero > known

        zeros, ones = np.zeros(width), np.ones(width)
        scaling = cls(zeros, ones, np.zeros(width, bool), zeros, ones, (binary & common).astype(float), flag)
        if binary.all():
            return scaling

        # What is measured: a dense column's distances from its median, and a sparse one's non-zero values.
        centred, pivot = common & ~binary, zeros.copy()
        block = to_dense(matrix[:, centred]).astype(np.float64)
        pivot[centred] = np.nanmedian(block, axis=0)
        _, block_columns, distances = _stored(block - pivot[centred])
        sparse = ~centred[columns]
        columns = np.concatenate([columns[sparse], np.flatnonzero(centred)[block_columns]])
        values = np.concatenate([values[sparse], distances])
        columns, values = columns[~np.isnan(values)], values[~np.isnan(values)]
        measured = np.bincount(columns, minlength=width)

        def mean(terms: np.ndarray, counts: np.ndarray) -> np.ndarray:
            return np.bincount(columns, terms, width) / np.maximum(counts, 1)

        unit = np.exp(mean(np.log(np.abs(values)), measured))
        with np.errstate(over="ignore"):
            values = (values / unit[columns]).clip(-1e100, 1e100)
        heavy = mean(values**2, measured) > _HEAVY_TAIL**2
        values = np.where(heavy[columns], np.arcsinh(values), values)
        shift = np.where(centred, mean(values, known), 0.0)
        variance = mean(values**2, np.where(centred, known, nonzero)) - shift**2
        scale = np.sqrt(np.where(variance > 0, variance, 1.0))
        if keep_geometry and (alike := ~binary & ~heavy & (variance > 0)).any():
            spread = (unit * scale)[alike]
            scale[alike] /= (spread / np.median(spread)).clip(1 / _SPREAD_BAND, _SPREAD_BAND)
        return replace(scaling, pivot=pivot, unit=unit, heavy=heavy, shift=shift, scale=scale)

    @property
    def inputs(self) -> int:
        return len(self.pivot)

    @property
    def width(self) -> int:
        return self.inputs + int(self.flag.max(initial=-1)) + 1

    @cached_property
    def centred(self) -> np.ndarray:
        """The columns whose zeros don't stay zero."""
        return (self.pivot != 0) | (self.shift != 0)

    def transform(self, matrix: Matrix, *, sparse: bool) -> Matrix:
        """The scaled columns and then the flags, as float32."""
        return self._transform_sparse(matrix) if sparse else self._transform_dense(matrix)

    def _apply(self, values: np.ndarray, columns: np.ndarray | slice) -> np.ndarray:
        with np.errstate(over="ignore"):
            if self.centred.any() or self.heavy.any() or (self.unit != 1).any() or (self.scale != 1).any():
                values = (values - self.pivot[columns]) / self.unit[columns]
                np.arcsinh(values, out=values, where=self.heavy[columns])
                values = (values - self.shift[columns]) / self.scale[columns]
        scaled = values.clip(-_LIMIT, _LIMIT).astype(np.float32, copy=False)
        if (gaps := np.isnan(scaled)).any():
            np.copyto(scaled, self.fill[columns], where=gaps)
        return scaled

    def _flags(self, matrix: Matrix) -> tuple[np.ndarray, np.ndarray]:
        """The row and the output column of each flag that is set."""
        if self.width == self.inputs:
            return np.zeros(0, int), np.zeros(0, int)
        rows, columns = _gaps(matrix)
        flags = self.flag[columns]
        return np.divmod(np.unique((rows * self.width + self.inputs + flags)[flags >= 0]), self.width)

    def _transform_dense(self, matrix: Matrix) -> np.ndarray:
        result = np.zeros((matrix.shape[0], self.width), np.float32)
        step = max(_CHUNK_CELLS // self.inputs, 1)
        for start in range(0, len(result), step):
            rows = slice(start, start + step)
            result[rows, : self.inputs] = self._apply(to_dense(matrix[rows]), slice(None))
        result[self._flags(matrix)] = 1
        return result

    def _transform_sparse(self, matrix: Matrix) -> scipy.sparse.csr_array:
        shape = (matrix.shape[0], self.width)
        if not isinstance(matrix, np.ndarray) and self.width == self.inputs and not self.centred.any():
            parts = self._apply(matrix.data, matrix.indices), matrix.indices.copy(), matrix.indptr.copy()
            result = scipy.sparse.csr_array(parts, shape=shape)
        else:
            rows, columns, values = _stored(matrix)
            kept, centred = ~self.centred[columns], np.flatnonzero(self.centred)
            block = self._apply(to_dense(matrix[:, centred]), centred)
            flag_rows, flag_columns = self._flags(matrix)
            rows = np.concatenate([rows[kept], np.repeat(np.arange(shape[0]), len(centred)), flag_rows])
            scaled = [self._apply(values[kept], columns[kept]), block.ravel(), np.ones(len(flag_rows))]
            columns = np.concatenate([columns[kept], np.tile(centred, shape[0]), flag_columns])
            places = rows.astype(np.int32), columns.astype(np.int32)
            result = scipy.sparse.csr_array((np.concatenate(scaled, dtype=np.float32), places), shape=shape)
        result.eliminate_zeros()
        return result

    def to_dict(self) -> dict[str, Any]:
        """Each field as a list, or as one value if all columns share it."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        short = {name: array[0] if (array == array[0]).all() else array for name, array in arrays.items()}
        return {"inputs": self.inputs} | {name: array.tolist() for name, array in short.items()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Scaling":
        return cls(*(np.broadcast_to(stored[field.name], stored["inputs"]) for field in fields(cls)))


def to_dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _where(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.nonzero`, but several times faster, because it walks the mask in memory order."""
    if mask.flags.c_contiguous:
        rows, columns = np.unravel_index(np.flatnonzero(mask), mask.shape)
    else:
        rows, columns = np.unravel_index(np.flatnonzero(mask.T), mask.shape, order="F")
    return rows, columns


def _stored(matrix: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, column and value of each cell that is not zero."""
    if isinstance(matrix, np.ndarray):
        rows, columns = _where(matrix != 0)
        return rows, columns, matrix[rows, columns]
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    kept = slice(None) if matrix.data.all() else matrix.data != 0
    return rows[kept], matrix.indices[kept], matrix.data[kept]


def _gaps(matrix: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """The row and column of each NaN."""
    if isinstance(matrix, np.ndarray):
        return _where(np.isnan(matrix))
    places = np.flatnonzero(np.isnan(matrix.data))
    return matrix.indptr.searchsorted(places, side="right") - 1, matrix.indices[places]


def _gap_flags(matrix: Matrix) -> np.ndarray:
    """Number the distinct patterns of gaps, so that a node without any features costs one flag in all."""
    rows, columns = _gaps(matrix)
    flag = np.full(matrix.shape[1], -1)
    if len(rows):
        marks = np.random.default_rng(0).uniform(1, 2, size=matrix.shape[:1])
        patterns = np.bincount(columns, np.take(marks, rows), len(flag))
        _, firsts, inverse = np.unique(patterns[patterns > 0], return_index=True, return_inverse=True)
        flag[patterns > 0] = firsts.argsort().argsort()[inverse]  # in the order of the columns
    return flag
