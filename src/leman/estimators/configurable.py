"""What every estimator shares: settings as keywords, a seed, and a file."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from leman._jit import thread_limit
from leman.errors import LemanError
from leman.estimators import model_file


class Configurable(BaseEstimator):
    """An estimator whose `__init__` hands its `**settings` to `set_params`.

    Attributes:
        scores_: What is known of the model's quality.
        notes_: What the model left out of the data, or filled in.
        read_options_: How the command line read the training files.
    """

    seed: int
    threads: int | None
    device: str
    scores_: dict[str, Any]
    notes_: list[str]
    read_options_: dict[str, Any]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep) | self._settings

    def set_params(self, **params: Any) -> Self:
        """Settings differ from model to model, so `fit` is the one to refuse an unknown name."""
        for name, value in params.items():
            if hasattr(type(self), name) or "_" in (name[:1], name[-1:]):
                raise LemanError(f"{type(self).__name__} has no setting {name!r}")
            setattr(self, name, value)
        return self

    def save(self, path: str | Path) -> None:
        """Write a `.leman` file, which `leman.load` opens."""
        check_is_fitted(self)
        description, arrays = self._to_stored()
        header = {
            "estimator": self._own_class().__name__,
            "parameters": {
                name: _json(value)
                for name, value in self.get_params().items()
                # A release that knows no ensembles would take the parameter for a setting of the model.
                if name != "device" and (name, value) != ("ensemble", 1)
            },
            "read_options": self.read_options_,
            "scores": {name: _json(value) for name, value in self.scores_.items()},
            "notes": self.notes_,
        }
        model_file.write(path, header | description, arrays)

    @classmethod
    def _from_file(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        # Threads, the device and the progress bar belong to the place where a model runs.
        estimator = cls(**header["parameters"] | {"threads": None, "verbose": False})
        estimator.read_options_, estimator.notes_ = header["read_options"], header["notes"]
        estimator.scores_ = {
            name: math.nan if value is None else value for name, value in header["scores"].items()
        }
        estimator._restore(header, arrays)
        return estimator

    def _to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The rest of the file: a description in JSON's types, and arrays."""
        raise NotImplementedError

    def _restore(self, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        """Undo `_to_stored`."""
        raise NotImplementedError

    @classmethod
    def _own_class(cls) -> Any:
        """Leman's class, if this is a user's subclass of it."""
        return next(kind for kind in cls.__mro__ if kind.__module__.startswith("leman."))

    @property
    def _settings(self) -> dict[str, Any]:
        """The public attributes that are neither named parameters nor results."""
        named = {*self._get_param_names(), *self._own_class()._get_param_names()}
        return {k: v for k, v in vars(self).items() if k not in named and "_" not in (k[:1], k[-1:])}

    def _checked_seed(self) -> int:
        if not isinstance(self.seed, Integral) or not 0 <= self.seed < 2**63:
            raise LemanError(f"seed must be a whole number from 0 to 2**63, not {self.seed!r}")
        return int(self.seed)

    @contextmanager
    def _running(self) -> Iterator[str]:
        """Within the limit on threads, the checked device to work on."""
        if self.device == "cpu":  # torch stays unloaded for the models that need none
            with thread_limit(self.threads):
                yield "cpu"
            return
        from leman.ops import devices

        with thread_limit(self.threads), devices.gpu_memory_errors():
            yield str(devices.find_device(self.device))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scores_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags


def _json(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_json, value))
    if isinstance(value, dict):
        return {name: _json(item) for name, item in value.items()}
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
