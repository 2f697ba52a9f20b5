from collections.abc import Mapping, Sequence
import enum
import os
import pathlib
from typing import Annotated, Any

import numpy
import numpy.typing
from numpy.typing import NDArray


# Generated from the extension; tests/python/test_package.py has the command.
# mypy: disable-error-code=type-arg

version: str

def close_s3() -> None: ...

class Command(enum.Enum):
    TRAIN = 1

    EVAL = 2

    PREDICT = 4

    RECOMMEND = 512

    INSPECT = 8

    EXPORT = 128

    ROLLBACK = 256

    SERVE = 1024

def options(command: Command) -> dict[str, tuple[str, bool]]: ...

class Settings:
    def __init__(self, command: Command) -> None: ...

    def set(self, name: str, items: Sequence[bytes]) -> None: ...

    def set_typed(self, name: str, word: bytes) -> None: ...

    def fill_from_file(self, command: Command, path: bytes) -> None: ...

    def has(self, name: str) -> bool: ...

    def out(self) -> pathlib.Path: ...

    def give_frame(self, name: str, stream: object) -> None: ...

class Step:
    """A training step that has just finished."""

    @property
    def epoch(self) -> int:
        """The pass that it is of, from 1."""

    @property
    def rows(self) -> int:
        """How many rows have been trained on, over all passes."""

    @property
    def share(self) -> float:
        """How much of the pass is done, or 0 if that is unknown."""

    @property
    def loss(self) -> float:
        """The mean loss of the pass so far."""

    @property
    def names(self) -> list[str]:
        """What can be fetched."""

    def fetch(self, name: str) -> numpy.typing.NDArray[Any]:
        """
        A copy of a value in the step's scope, such as logits or hidden1/weight@grad.
        """

class Audience:
    def __init__(self, write: object | None, columns: int, warn: object, on_step: object | None, resumable: bool) -> None: ...

def train(settings: Settings, audience: Audience) -> str: ...

def inspect(settings: Settings, audience: Audience) -> str: ...

def eval(model: str | os.PathLike, settings: Settings, audience: Audience) -> str: ...

def predict(model: str | os.PathLike, settings: Settings, audience: Audience) -> str: ...

def scores(model: str | os.PathLike, settings: Settings, audience: Audience) -> NDArray: ...

def recommend(model: str | os.PathLike, settings: Settings, audience: Audience) -> str: ...

def lists(model: str | os.PathLike, settings: Settings, audience: Audience) -> tuple: ...

def similar(model: str | os.PathLike, ids: Sequence[str], settings: Settings, audience: Audience) -> tuple: ...

def encode(model: str | os.PathLike, settings: Settings, audience: Audience) -> dict[str, NDArray]: ...

def export(model: str | os.PathLike, settings: Settings, audience: Audience) -> str: ...

def rollback(model: str | os.PathLike, settings: Settings, audience: Audience) -> str: ...

def serve(model: str | os.PathLike, settings: Settings, audience: Audience) -> None: ...

class Predictor:
    def score(self, request: str) -> NDArray: ...

    def recommend(self, request: str) -> tuple[list[str], NDArray]: ...

    def score_table(self, settings: Settings) -> tuple[NDArray, list[str]] | None: ...

    def embeddings(self, column: str, ids: Sequence[str]) -> NDArray: ...

    def columns_of_lists(self) -> list[str]: ...

class SavedModel:
    def __init__(self, folder: str | os.PathLike) -> None: ...

    def describe(self) -> str: ...

    def copy(self, to: str | os.PathLike) -> None: ...

    def load(self) -> Predictor: ...

    def give_to(self, settings: Settings) -> None: ...

class Loader:
    def __init__(self, settings: Settings, schema: str | None, labelled: bool) -> None: ...

    def schema(self) -> str: ...

    def fields(self) -> list[str]: ...

    def numbers(self) -> int: ...

    def bad_rows(self) -> int: ...

    def start(self, epoch: int) -> None: ...

    def next(self) -> dict[str, NDArray] | None: ...

    def take_notices(self) -> list[str]: ...

class EmbeddingStore:
    def __init__(self, settings: Settings, schema: str | None, name: str) -> None: ...

    def rows(self) -> int: ...

    def pull(self, keys: Annotated[NDArray[numpy.uint64], dict(order='C', device='cpu', writable=False)], spaces: Annotated[NDArray[numpy.uint16], dict(order='C', device='cpu', writable=False)]) -> NDArray: ...

    def look_up(self, keys: Annotated[NDArray[numpy.uint64], dict(order='C', device='cpu', writable=False)]) -> NDArray: ...

    def push(self, keys: Annotated[NDArray[numpy.uint64], dict(order='C', device='cpu', writable=False)], spaces: Annotated[NDArray[numpy.uint16], dict(order='C', device='cpu', writable=False)], shows: Annotated[NDArray[numpy.float32], dict(order='C', device='cpu', writable=False)], clicks: Annotated[NDArray[numpy.float32], dict(order='C', device='cpu', writable=False)], gradients: Annotated[NDArray[numpy.float32], dict(order='C', device='cpu', writable=False)], epoch: int) -> None: ...

    def save(self) -> dict[str, NDArray]: ...

    def restore(self, saved: Mapping[str, Annotated[NDArray, dict(order='C', device='cpu', writable=False)]]) -> None: ...

    def take_notices(self) -> list[str]: ...
