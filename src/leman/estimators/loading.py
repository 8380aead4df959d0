"""From a model file to the estimator that wrote it."""

from pathlib import Path
from typing import Any

from leman import registry
from leman.errors import LemanError
from leman.estimators import model_file
from leman.estimators.configurable import Configurable
from leman.estimators.embedding import GraLSP
from leman.estimators.links import LinkPredictor
from leman.estimators.supervised import SUPERVISED

_ESTIMATORS: tuple[type[Configurable], ...] = (
    *SUPERVISED,
    GraLSP,
    LinkPredictor,
)


def load(path: str | Path) -> Any:
    """Open a model that `save` or `leman fit -o` wrote. It comes back as the estimator that it was."""
    header, arrays = model_file.read(path)
    name, own_class = header.get("model"), header.get("registered_class")
    if own_class and name not in registry.REGISTERED:
        raise LemanError(
            f"{path} holds the weights of {name!r}, which is not a built-in model, but not its code. In "
            f"Python, call leman.register_model({name!r}, {own_class}) before leman.load"
        )
    try:
        kind = {kind.__name__: kind for kind in _ESTIMATORS}[header["estimator"]]
        return kind._from_file(header, arrays)
    except (LemanError, KeyError, TypeError, RuntimeError) as error:
        if own_class:
            raise LemanError(
                f"the model that is registered as {name!r} is not the {own_class} that {path} was saved "
                f"from, or it has changed since: {error}"
            ) from error
        raise LemanError(
            f"{path} is from Leman {header.get('leman_version')}, and this version cannot open it: {error}"
        ) from error
