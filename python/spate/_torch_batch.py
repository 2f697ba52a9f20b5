"""A batch of encoded rows, as PyTorch's tensors."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Lists:
    """Lists of positions, end to end. List i is index[offsets[i] : offsets[i + 1]]."""

    index: Tensor
    offsets: Tensor | None = None  # None if each list has one item
    weights: Tensor | None = None  # of each item; None if all are 1

    def pool(self, rows: Tensor) -> Tensor:
        """For each list, the weighted sum of those rows."""
        if self.offsets is None:
            return rows.index_select(0, self.index)
        return functional.embedding_bag(
            self.index,
            rows,
            self.offsets,
            mode="sum",
            per_sample_weights=self.weights,
            include_last_offset=True,
        )

    def slice(self, begin: int, end: int) -> Lists:
        offsets = None
        if self.offsets is not None:
            offsets = self.offsets[begin : end + 1].long()
            begin, end = int(offsets[0]), int(offsets[-1])
            offsets = offsets - begin
        weights = None if self.weights is None else self.weights[begin:end]
        return Lists(self.index[begin:end].long(), offsets, weights)

    def transpose(self, counts: Tensor) -> Lists:
        """For each position, the lists that have it. `counts` says how many those are."""
        order = self.index.argsort(stable=True)
        return Lists(
            order if self.offsets is None else torch.repeat_interleave(self.offsets.diff())[order],
            functional.pad(counts.cumsum(0), (1, 0)),
            None if self.weights is None else self.weights[order],
        )

    def to(self, device: torch.device | str) -> Lists:
        return Lists(*(_to(tensor, device) for tensor in (self.index, self.offsets, self.weights)))


@dataclass(frozen=True)
class Ids:
    """The IDs of a batch, deduplicated. A cell is one field of one row, and may hold a list."""

    shape: tuple[int, ...]  # of the cells: rows and fields
    keys: Tensor  # uint64 hashes of the distinct IDs; they stay on the host, as the table does
    spaces: Tensor  # the field of each key
    cells: Lists  # for each cell, its positions in `keys`
    # These are None in rows that have no labels.
    uses: Lists | None  # for each key, its cells
    shows: Tensor | None  # how often each key occurs
    clicks: Tensor | None  # and how often in a positive row
    epoch: int = 0  # only sightings in the first count towards `min_count`

    @staticmethod
    def of(ids: Tensor) -> Ids:
        """Any integers as IDs, all in one namespace."""
        if ids.is_floating_point() or ids.is_complex():
            raise TypeError(f"IDs must be integers, not {ids.dtype}")
        keys, positions, counts = ids.long().flatten().unique(True, True, True)
        return Ids(
            shape=tuple(ids.shape),
            keys=keys.cpu().view(torch.uint64),
            spaces=torch.zeros(len(keys), dtype=torch.uint16, device="cpu"),
            cells=Lists(positions),
            uses=Lists(positions).transpose(counts),
            shows=counts.float().cpu(),
            clicks=torch.zeros(len(keys), dtype=torch.float32, device="cpu"),
        )

    def slice(self, begin: int, end: int, positive: Tensor) -> Ids:
        """Those of some rows, on the host. `positive` says which of them count as clicks."""
        fields = self.shape[1]
        cells = self.cells.slice(begin * fields, end * fields)
        kept, positions, counts = cells.index.unique(True, True, True)
        cells = replace(cells, index=positions)
        uses = cells.transpose(counts)
        clicked = positive.float().repeat_interleave(fields).unsqueeze(1)
        return replace(
            self,
            shape=(end - begin, fields),
            # PyTorch cannot index unsigned integers.
            keys=self.keys.view(torch.int64)[kept].view(torch.uint64),
            spaces=self.spaces.view(torch.int16)[kept].view(torch.uint16),
            cells=cells,
            uses=uses,
            shows=counts.float(),
            clicks=replace(uses, weights=None).pool(clicked).squeeze(1),
        )

    def to(self, device: torch.device | str) -> Ids:
        return replace(self, cells=self.cells.to(device), uses=self.uses and self.uses.to(device))


@dataclass(frozen=True)
class Batch:
    """Rows, encoded. Its tensors are the reader's own memory, and stay as they are while kept."""

    ids: Ids
    numbers: Tensor  # [rows, numbers], normalised
    labels: Tensor | None  # [rows], or [rows, targets] for several
    weights: Tensor | None  # [rows]; None if all are 1

    def __len__(self) -> int:
        return len(self.numbers)

    def slice(self, begin: int, end: int) -> Batch:
        """Some rows of a labelled batch that is on the host, as a batch of their own."""
        assert self.labels is not None
        labels = self.labels[begin:end]
        ids = self.ids.slice(begin, end, positive=labels.view(end - begin, -1)[:, 0] > 0)
        weights = None if self.weights is None else self.weights[begin:end]
        return Batch(ids, self.numbers[begin:end], labels, weights)

    def to(self, device: torch.device | str) -> Batch:
        tensors = (self.numbers, self.labels, self.weights)
        return Batch(self.ids.to(device), *(_to(tensor, device) for tensor in tensors))


def _to(tensor: Tensor | None, device: torch.device | str) -> Any:
    return None if tensor is None else tensor.to(device)
