"""The ranks of a torch.distributed job: each one's share of the rows, and what they exchange."""

from __future__ import annotations

import hashlib
import weakref
from collections.abc import Iterator
from datetime import timedelta
from itertools import chain, pairwise
from typing import Any, TypeVar

import torch.distributed as dist

from spate._errors import PeerError
from spate._torch_batch import Batch

T = TypeVar("T")


def world_size() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


class Share:
    """This rank's part of batches that every rank reads. `batches` is what tells those from others.

    The ranks sign in at the job's store, which needs no collective. So a rank that has rows of its
    own gets an error, and not a fraction of them.
    """

    def __init__(self, batches: str, timeout: float) -> None:
        self._rank, self._ranks, self._timeout = dist.get_rank(), world_size(), timeout
        digest = hashlib.sha256(batches.encode()).hexdigest()
        self._awaited = [f"spate/reader/{digest}/{rank}" for rank in range(self._ranks)]
        dist.distributed_c10d._get_default_store().set(self._awaited[self._rank], "")

    def of(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """A part of each batch, so that all ranks make as many steps. No part is empty.

        Before a batch that has fewer rows than there are ranks, some rows are kept back for the
        ranks that it leaves out. A row is repeated only if there are too few for that.
        """
        self._wait_for_the_others()
        rank, ranks = self._rank, self._ranks
        spare: list[Batch] = []
        for batch, following in pairwise(chain(batches, [None])):
            assert batch is not None
            lacking = 0 if following is None else ranks - len(following)
            rows = len(batch) - max(min(lacking, len(batch) - ranks), 0)
            if rows >= ranks:
                yield batch.slice(rows * rank // ranks, rows * (rank + 1) // ranks)
            elif 0 <= rank - rows < len(spare):
                yield spare[rank - rows]
            else:
                yield batch.slice(rank % rows, rank % rows + 1)
            spare = [batch.slice(row, row + 1) for row in range(rows, len(batch))]

    def _wait_for_the_others(self) -> None:
        if not self._awaited:
            return
        store = dist.distributed_c10d._get_default_store()
        try:
            store.wait(self._awaited, timedelta(seconds=self._timeout))
        except RuntimeError as error:
            raise PeerError(
                f"after {self._timeout:g} s, not every rank has made a Reader with these rows, "
                "options and seed. For rows that are this rank's alone, pass distributed=False. "
                "For a slow rank, raise peer_timeout."
            ) from error
        self._awaited = []


class Peers:
    """A group of all ranks over gloo, since tables are on the host whatever the job's backend."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._group: weakref.ref[Any] | None = None  # PyTorch keeps it as long as the job lasts

    def gather(self, mine: T) -> list[T]:
        """Every rank's value, in their order."""
        values = [mine] * world_size()
        try:
            if (group := self._group and self._group()) is None:
                group = dist.new_group(backend="gloo", timeout=timedelta(seconds=self._timeout))
                self._group = weakref.ref(group)
            dist.all_gather_object(values, mine, group)
        except RuntimeError as error:
            raise PeerError(
                f"not every rank took this step of the table within {self._timeout:g} s. All have "
                "to make as many steps, as they do with a Reader. For a table that is this rank's "
                "alone, pass distributed=False. For a slow rank, raise peer_timeout."
            ) from error
        return values
