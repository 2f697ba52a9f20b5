"""Spate trains click models, rankers and recommenders on raw logs full of IDs.

    model = spate.train("clicks.csv", label="clicked")
    scores = model.predict(frame)

Options are the command line's, with underscores for hyphens. `spate.Classifier` and
`spate.Regressor` need scikit-learn, and `spate.torch` needs PyTorch.
"""

import atexit
import importlib
from typing import TYPE_CHECKING

from spate import _core
from spate._core import Step
from spate._errors import (
    DeviceError,
    Diverged,
    Error,
    InputError,
    IoError,
    Notice,
    OutOfMemory,
    PeerError,
    Rejected,
)
from spate._model import Model, inspect, load, rollback, serve, train

__version__: str = _core.version

# The estimators are left out, so that `from spate import *` does not need scikit-learn.
__all__ = [
    "DeviceError",
    "Diverged",
    "Error",
    "InputError",
    "IoError",
    "Model",
    "Notice",
    "OutOfMemory",
    "PeerError",
    "Rejected",
    "Step",
    "inspect",
    "load",
    "rollback",
    "serve",
    "train",
]

atexit.register(_core.close_s3)

if TYPE_CHECKING:
    from spate._classifier import Classifier as Classifier
    from spate._regressor import Regressor as Regressor
else:

    def __getattr__(name: str) -> type:
        if name not in ("Classifier", "Regressor"):
            raise AttributeError(f"module 'spate' has no attribute {name!r}")
        return getattr(importlib.import_module(f"spate._{name.lower()}"), name)
