"""When a table within a PyTorch model steps, and by what gradient.

PyTorch's tools act on parameters, and a growing table cannot be one. So a parameter of one element
stands for it. While the rows' gradients wait for the optimiser, that proxy's gradient is a known
constant, and what has become of it by the step is done to them too: zero_grad() drops them, and
GradScaler and clipping scale them. If they are not finite neither is it, so GradScaler skips the
step, and under DDP it does so on every rank.

A table whose proxy is in no optimiser steps in backward().
"""

from __future__ import annotations

import functools
import math
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.optim.optimizer import Optimizer, register_optimizer_step_pre_hook

from spate import _core
from spate._errors import Diverged, InputError
from spate._progress import warn
from spate._torch_ranks import Peers, world_size

# Too small to matter to a gradient's norm, and large enough for half precision.
_PROXY_GRADIENT = 2.0**-10
# More backward passes than a step would accumulate.
_PASSES_BEFORE_NOTICE = 300

_steppers: weakref.WeakSet[TableStepper] = weakref.WeakSet()
_optimizers: weakref.WeakSet[Optimizer] = weakref.WeakSet()
_loss_scales: dict[int, float] = {}  # of the latest backward pass that GradScaler scaled


class RowGradients(NamedTuple):
    """Distinct keys, with what a step saw of each and its row's gradient."""

    epoch: int
    keys: NDArray[Any]
    spaces: NDArray[Any]
    shows: NDArray[Any]
    clicks: NDArray[Any]
    values: NDArray[Any]

    def times(self, factor: float) -> RowGradients:
        if factor == 1:
            return self
        return self._replace(values=(torch.from_numpy(self.values) * factor).numpy())


class TableStepper:
    """Gathers a table's gradients over backward passes and ranks, and pushes their sum.

    `recipe` tells the table's options. With a `peer_timeout`, every rank pushes the gradients of
    all, so their tables stay equal.
    """

    def __init__(
        self,
        store: _core.EmbeddingStore,
        proxy: Tensor,
        recipe: str,
        is_mean: bool,
        peer_timeout: float | None,
    ) -> None:
        self.proxy = proxy
        self._store, self._recipe, self._is_mean = store, recipe, is_mean
        self._peers = None if peer_timeout is None else Peers(peer_timeout)
        self._waiting: list[RowGradients] = []
        self._passes: set[int] = set()  # that those came from
        self._passes_since_step = 0
        self._loaded_digest = self._pushes = 0
        self.rows = 1  # that the loss of the current forward pass is the mean over
        self._knows_rows = False
        _steppers.add(self)

    def has_peers(self) -> bool:
        return self._peers is not None and world_size() > 1

    def restore(self, saved: Mapping[str, NDArray[Any]]) -> None:
        self._store.restore(saved)
        self._loaded_digest = int(saved["rows.weights"].view(np.uint32).sum(dtype=np.uint64))
        self._pushes = 0

    def note_rows(self, rows: int) -> None:
        """The first lookup after a backward pass decides. Later ones, such as that of flattened
        negatives, must be scaled alike, or the sum of their gradients could even change sign."""
        if not self._knows_rows:
            self.rows, self._knows_rows = rows, True

    def receive(self, gradients: RowGradients, rows: int) -> Tensor:
        """Takes those of one call of the module, within backward(). Returns the proxy's."""
        backward_pass = torch._C._current_graph_task_id()
        self._knows_rows = False
        if self._is_mean:  # the table's rates are for the summed loss
            gradients = gradients.times(rows)
        if not any(self in _steppers_of(optimizer) for optimizer in list(_optimizers)):
            self._step_now(gradients, _loss_scales.get(backward_pass))
            return torch.zeros_like(self.proxy)

        if backward_pass not in self._passes:
            self._begin_pass(backward_pass)
        if not _is_finite(gradients):
            return torch.full_like(self.proxy, math.nan)
        self._waiting.append(gradients)
        return torch.full_like(self.proxy, _PROXY_GRADIENT if len(self._waiting) == 1 else 0)

    def step(self, optimizer: Optimizer) -> None:
        """Just before that optimiser's."""
        waiting, passes = self._waiting, len(self._passes)
        self._waiting, self._passes, self._passes_since_step = [], set(), 0
        # GradScaler leaves it to a fused optimiser to skip and to unscale.
        scale = float(getattr(optimizer, "grad_scale", None) or 1)
        factor = self._proxy_gradient() / _PROXY_GRADIENT / scale
        if self.proxy.grad is None or factor == 0 or getattr(optimizer, "found_inf", False):
            return
        self.proxy.grad.zero_()  # an optimiser within this one then finds nothing to do

        # A mean over several passes gives each a fraction of its own mean.
        mine = _sum(waiting).times(passes if self._is_mean else 1) if waiting else None
        parts, factors = self._gather(mine, factor)
        if not math.isfinite(sum(factors)):
            raise Diverged(
                "the gradient of an embedding is not finite. Try a smaller learning rate."
            )
        if parts:  # DDP's averaging leaves the sum of the proxies' gradients as it is
            self._push(_sum(parts).times(sum(factors) / len(parts)))

    def _step_now(self, gradients: RowGradients, loss_scale: float | None) -> None:
        parts, _ = self._gather(gradients.times(1 / (loss_scale or 1)), 1)
        total = _sum(parts)
        if loss_scale is None or _is_finite(total):
            self._push(total)

    def _begin_pass(self, backward_pass: int) -> None:
        if self._proxy_gradient() == 0:  # after zero_grad()
            self._waiting, self._passes = [], set()
        self._passes.add(backward_pass)
        self._passes_since_step += 1
        if self._passes_since_step == _PASSES_BEFORE_NOTICE:
            warn(
                f"an Embedding has learnt nothing from {_PASSES_BEFORE_NOTICE} backward passes, "
                "since the optimiser that has its parameter has not stepped."
            )

    def _proxy_gradient(self) -> float:
        return 0.0 if self.proxy.grad is None else float(self.proxy.grad.detach())

    def _gather(
        self, mine: RowGradients | None, factor: float
    ) -> tuple[list[RowGradients], list[float]]:
        """The gradients of the ranks that have any, and the factors of all."""
        table = (self._recipe, self._loaded_digest, self._pushes)
        ranks = [(table, mine, factor)]
        if self._peers and self.has_peers():
            ranks = self._peers.gather(ranks[0])
        if any(theirs != table for theirs, _, _ in ranks):
            raise InputError(
                "the ranks' tables differ. Give each rank's Embedding the same options, schema and "
                "seed, and load the same state on each."
            )
        return [part for _, part, _ in ranks if part], [factor for _, _, factor in ranks]

    def _push(self, total: RowGradients) -> None:
        self._store.push(*total[1:], total.epoch)
        self._pushes += 1


def _is_finite(gradients: RowGradients) -> bool:
    return math.isfinite(torch.from_numpy(gradients.values).sum())


def _sum(parts: Sequence[RowGradients]) -> RowGradients:
    if len(parts) == 1:
        return parts[0]
    epochs, *columns = zip(*parts, strict=True)
    keys, spaces, *amounts = map(np.concatenate, columns)
    distinct, firsts, places = np.unique(keys, return_index=True, return_inverse=True)

    def by_key(amount: NDArray[Any]) -> Any:
        given = torch.from_numpy(amount)
        sums = given.new_zeros(len(distinct), *given.shape[1:])
        return sums.index_add_(0, torch.from_numpy(places), given).numpy()

    return RowGradients(min(epochs), distinct, spaces[firsts], *map(by_key, amounts))


def _steppers_of(optimizer: Optimizer) -> list[TableStepper]:
    """In the order of its parameters, which is the same on every rank."""
    by_proxy = {id(stepper.proxy): stepper for stepper in list(_steppers)}
    parameters = (id(tensor) for group in optimizer.param_groups for tensor in group["params"])
    return [by_proxy[parameter] for parameter in parameters if parameter in by_proxy]


def _before_step(
    optimizer: Optimizer, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]] | None:
    if not (steppers := _steppers_of(optimizer)):
        return None
    closure = args[1] if len(args) > 1 else kwargs.get("closure")

    def closure_and_tables() -> Any:
        loss = closure() if callable(closure) else None
        for stepper in steppers:
            stepper.step(optimizer)
        return loss

    if not callable(closure):
        closure_and_tables()
        return None
    # The optimiser will call backward() itself.
    if len(args) > 1:
        return (args[0], closure_and_tables, *args[2:]), kwargs
    return args, {**kwargs, "closure": closure_and_tables}


def _note_optimizer(optimizer: Optimizer, _result: None) -> None:
    _optimizers.add(optimizer)


def _note_scaled_loss(scaler: torch.amp.GradScaler, losses: Any) -> None:
    def on_backward(_gradient: Tensor) -> None:
        _loss_scales.clear()
        _loss_scales[torch._C._current_graph_task_id()] = scaler.get_scale()

    if scaler.is_enabled() and _steppers:
        for loss in losses if isinstance(losses, list | tuple) else [losses]:
            if isinstance(loss, Tensor) and loss.requires_grad:
                loss.register_hook(on_backward)


def _after(owner: type, name: str, observe: Callable[[Any, Any], None]) -> None:
    """Shows `observe` the object and the result of each call of a method, and changes neither."""
    method = getattr(owner, name)

    @functools.wraps(method)
    def observed(self: Any, *args: Any, **kwargs: Any) -> Any:
        result = method(self, *args, **kwargs)
        observe(self, result)
        return result

    setattr(owner, name, observed)


register_optimizer_step_pre_hook(_before_step)
# The very first backward pass has to know these, and PyTorch has no hook for them.
_after(Optimizer, "add_param_group", _note_optimizer)
_after(Optimizer, "__setstate__", _note_optimizer)
_after(torch.amp.GradScaler, "scale", _note_scaled_loss)
