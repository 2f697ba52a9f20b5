"""Spate's reader and growing table, for a model that is written in PyTorch.

reader = Reader("clicks.csv", label="clicked")
embedding = Embedding(16, reader.schema)
for batch in reader:
    vectors = embedding(batch.ids)  # [rows, fields, 16]
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from spate import _core
from spate._core import Command
from spate._errors import InputError
from spate._progress import warn
from spate._settings import Data, Option, refuse_others, settings_of
from spate._torch_batch import Batch, Ids, Lists
from spate._torch_ranks import Share, world_size
from spate._torch_step import RowGradients, TableStepper

__all__ = ["Batch", "Embedding", "Ids", "Lists", "Reader"]

# Those of the options of `spate train` that mean something to each: whole groups, and names.
_READER_OPTIONS = {"Labels", "Files", "Columns", "batch-size", "shuffle", "seed", "prefetch"}
_READER_OPTIONS |= {"peer-timeout"}
_EMBEDDING_OPTIONS = {"Embedding table", "Security", "sparse-lr", "seed", "servers", "replace"}
_EMBEDDING_OPTIONS |= {"wire", "message-limit", "peer-timeout"}

_UNSIGNED = {"rows.key", "rows.space", "candidates.key", "candidates.count"}


class Reader:
    """Batches of raw files or tables, read ahead on Spate's threads. Each loop is one pass.

    It takes the options of `spate train` that say how to read rows. With the `schema` of another
    reader or of a model, rows are encoded as they were there. Rows that are not `labelled` need
    no label, and come in order.

    In a torch.distributed job each rank gets its own share of labelled rows, in as many batches as
    every other. With `distributed=False`, or in a DataLoader's worker, it gets them all.

    Attributes:
        schema: How each column is read. It is plain data, to be saved with the model.
        fields: The name of each field of IDs.
        numbers: How many numbers a row has.
        epoch: The pass that the next loop makes, from 0. It and `seed` decide the order.
    """

    def __init__(
        self,
        data: Data,
        label: Option = None,
        *,
        schema: Mapping[str, Any] | None = None,
        labelled: bool = True,
        distributed: bool = True,
        **options: Option,
    ) -> None:
        refuse_others("Reader", Command.TRAIN, options, _READER_OPTIONS)
        settings = settings_of(Command.TRAIN, {"data": data, "label": label, **options})
        # A DataLoader's worker is no rank, although a forked one has its parent's process group.
        self._is_shared = distributed and labelled and torch.utils.data.get_worker_info() is None
        self._ranks = world_size() if self._is_shared else 1
        self._loader = _core.Loader(settings, _json_of(schema), labelled, self._ranks)
        self._share: Share | None = None
        if self._ranks > 1:
            batches = f"{self._loader.order_digest()} {self._loader.schema()}"
            self._share = Share(batches, settings.peer_timeout())
        self._loop: object = None
        self.schema: dict[str, Any] = json.loads(self._loader.schema())
        self.fields: list[str] = self._loader.fields()
        self.numbers: int = self._loader.numbers()
        self.epoch: int = 0
        _pass_on_notices(self._loader)

    @property
    def bad_rows(self) -> int:
        """How many rows have been left out under `max_bad_rows`."""
        return self._loader.bad_rows()

    def __iter__(self) -> Iterator[Batch]:
        if self._is_shared and world_size() != self._ranks:
            raise InputError(
                "the number of ranks has changed since this Reader was made. Make it after "
                "init_process_group(), or pass distributed=False."
            )
        return self._share.of(self._batches()) if self._share else self._batches()

    def _batches(self) -> Iterator[Batch]:
        loop = self._loop = object()
        epoch = self.epoch
        self._loader.start(epoch)
        self.epoch += 1
        while self._loop is loop:
            arrays = self._loader.next()
            _pass_on_notices(self._loader)
            if arrays is None:
                return
            yield self._batch_of(_tensors_of(arrays), epoch)
        raise RuntimeError("another loop has started on this Reader. Give each loop its own.")

    def _batch_of(self, tensors: dict[str, Tensor], epoch: int) -> Batch:
        def lists(name: str) -> Lists:
            return Lists(*(tensors.get(f"{name}.{key}") for key in ("index", "offsets", "weights")))

        numbers, labels = tensors["numbers"], tensors.get("labels")
        ids = Ids(
            shape=(len(numbers), len(self.fields)),
            keys=tensors["keys"],
            spaces=tensors["spaces"],
            cells=lists("cells"),
            uses=lists("uses") if "uses.index" in tensors else None,
            shows=tensors.get("shows"),
            clicks=tensors.get("clicks"),
            epoch=epoch,
        )
        if labels is not None:
            labels = labels.view(len(numbers), -1).squeeze(1)
        return Batch(ids, numbers, labels, tensors.get("weights"))


class Embedding(torch.nn.Module):
    """A vector for each ID, in a table that grows as it learns, here or on `servers`.

    Its rows learn by row-wise AdaGrad. Its one parameter, `proxy`, stands for them: the table steps
    when an optimiser that has it steps, and in `backward()` if no optimiser has it. While it is
    frozen or in `eval()` mode nothing changes, and an ID that has no row reads as zeros.

    It takes the options of `spate train` for the table and for servers. With a reader's `schema`,
    IDs are admitted as training admits them. `reduction` says whether the loss is the mean or
    the sum over a step's rows, which are the first dimension of the step's first lookup.

    The ranks of a torch.distributed job keep their tables equal, unless `distributed=False`.
    Processes that give the same `name` share one table on servers, each at its own pace, and it
    outlasts them. Without a name, the servers are freed when the module goes. `replace=True` drops
    another table that they hold. A `state_dict()` takes the whole table through this process's
    memory and temporary folder. Load a shared one from one process, while the others wait.
    """

    proxy: torch.nn.Parameter
    distributed = True

    def __init__(
        self,
        dim: int,
        schema: Mapping[str, Any] | None = None,
        *,
        reduction: Literal["mean", "sum"] = "mean",
        name: str = "",
        distributed: bool = True,
        **options: Option,
    ) -> None:
        super().__init__()
        refuse_others("Embedding", Command.TRAIN, options, _EMBEDDING_OPTIONS)
        if reduction not in ("mean", "sum"):
            raise InputError(f'reduction takes "mean" or "sum", not {reduction!r}.')
        self.dim = dim
        self.reduction = reduction
        self.distributed = distributed and not name
        self._recipe = ({"dim": dim, **options}, _json_of(schema), name)
        self._open()

    def _open(self) -> None:
        options, schema, name = self._recipe
        # Between two of PyTorch's operations its threads are spinning on the other cores.
        settings = settings_of(Command.TRAIN, {"threads": 1, **options})
        if not hasattr(self, "proxy"):
            self.proxy = torch.nn.Parameter(torch.zeros(1))
        self._store = _core.EmbeddingStore(settings, schema, name)
        self._stepper = TableStepper(
            self._store,
            self.proxy,
            recipe=repr((sorted({**options, "threads": None}.items()), schema)),
            is_mean=self.reduction == "mean",
            peer_timeout=settings.peer_timeout() if self.distributed else None,
        )

    @property
    def rows(self) -> int:
        """How many IDs have a row."""
        return self._store.rows()

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def forward(self, ids: Ids | Tensor) -> Tensor:
        """The vectors of a batch's `ids`, or of any integers, on their device: [*shape, dim]."""
        if isinstance(ids, Tensor):
            ids = Ids.of(ids)
        if self.training and self.proxy.requires_grad and ids.uses is not None:
            self._stepper.proxy = self.proxy  # which something may have replaced
            if torch.is_grad_enabled():
                self._stepper.note_rows(ids.shape[0] if ids.shape else 1)
            vectors = _Pull.apply(self.proxy, self._store, self._stepper, ids)
        else:
            vectors = _pooled(self._store.look_up(ids.keys.numpy()), ids)
            if self._stepper.has_peers():  # DDP waits for a gradient of every parameter
                vectors = vectors + 0 * self.proxy.to(vectors)
        _pass_on_notices(self._store)
        return vectors.view(*ids.shape, self.dim)

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self._recipe[0].items())

    def _save_to_state_dict(
        self, destination: dict[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        for name, array in self._store.save().items():
            # PyTorch 2.3 cannot save unsigned integers that are wider than a byte.
            signed = array.view(f"i{array.itemsize}") if name in _UNSIGNED else array
            destination[prefix + name] = torch.from_dlpack(signed)

    def _load_from_state_dict(
        self,
        state_dict: Mapping[str, Any],
        prefix: str,
        local_metadata: Mapping[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        saved = {
            key.removeprefix(prefix): tensor.numpy(force=True)
            for key, tensor in state_dict.items()
            if key.startswith(prefix)
        }
        if "step" not in saved:
            missing_keys.append(prefix + "step")
            unexpected_keys.extend(prefix + name for name in saved)
            return
        for name in saved.keys() & _UNSIGNED:
            if saved[name].dtype.kind == "i":
                saved[name] = saved[name].view(f"u{saved[name].itemsize}")
        try:
            self._stepper.restore(saved)
        except InputError as error:
            error_msgs.append(f"{prefix}rows: {error}")

    def __getstate__(self) -> dict[str, Any]:
        if self._recipe[0].get("servers"):
            raise TypeError("an Embedding on servers cannot be copied. Save its state_dict().")
        return {**super().__getstate__(), "_store": self._store.save(), "_stepper": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._open()
        self._stepper.restore(state["_store"])


class _Pull(torch.autograd.Function):
    """Pulls rows on the way forward, and hands their gradients to the stepper on the way back."""

    @staticmethod
    def forward(
        ctx: Any, _proxy: Tensor, store: _core.EmbeddingStore, stepper: TableStepper, ids: Ids
    ) -> Tensor:
        ctx.stepper, ctx.ids, ctx.rows = stepper, ids, stepper.rows
        return _pooled(store.pull(ids.keys.numpy(), ids.spaces.numpy()), ids)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        ids = ctx.ids
        summed = ids.uses.pool(gradient.detach().contiguous()).cpu()
        given = (ids.keys, ids.spaces, ids.shows, ids.clicks, summed)
        gradients = RowGradients(ids.epoch, *(tensor.numpy() for tensor in given))
        return ctx.stepper.receive(gradients, ctx.rows), None, None, None


def _pooled(rows: NDArray[np.float32], ids: Ids) -> Tensor:
    return ids.cells.pool(torch.from_dlpack(rows).to(ids.cells.index.device))


def _tensors_of(arrays: Mapping[str, NDArray[Any]]) -> dict[str, Tensor]:
    return {name: torch.from_dlpack(array) for name, array in arrays.items()}


def _json_of(schema: Mapping[str, Any] | None) -> str | None:
    return None if schema is None else json.dumps(dict(schema))


def _pass_on_notices(part: _core.Loader | _core.EmbeddingStore) -> None:
    for notice in part.take_notices():
        warn(notice)
