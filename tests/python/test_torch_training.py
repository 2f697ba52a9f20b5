"""The table among PyTorch's tools for training: optimisers, GradScaler, freezing and DDP."""

import contextlib
import copy
import math
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
import torch.distributed as dist
from spate.torch import Embedding, Reader
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.parallel import DistributedDataParallel

import spate

RANKS = 3


class Model(torch.nn.Module):
    def __init__(self, reader, **options):
        super().__init__()
        torch.manual_seed(0)
        self.embedding = Embedding(4, reader.schema, **{"sparse_lr": 0.3, **options})
        self.output = torch.nn.Linear(4 * len(reader.fields), 1)

    def forward(self, batch):
        return self.output(self.embedding(batch.ids).flatten(1)).squeeze(1)


def loss_of(model, batch):
    return binary_cross_entropy_with_logits(model(batch).float(), batch.labels)


def rows_of(count):
    """With lists, so that cutting a batch has offsets and weights to get right."""
    ids = np.random.default_rng(0).integers(0, 40, (count, 3))
    return pl.DataFrame(
        {
            "label": ids[:, 0] % 2,
            "user": [f"u{user}" for user in ids[:, 0]],
            "tags": ["|".join([f"t{a}=2", f"t{b}=0.5"][: 1 + b % 2]) for _, a, b in ids],
            "place": np.arange(count) + 0.5,
        }
    )


def reader_of(count=96, batch_size=24, **options):
    columns = {"list": "tags:|:=", "numbers": "plain"}
    return Reader(rows_of(count), batch_size=batch_size, threads=1, **columns, **options)


def train(model, batches, optimizer=None, scaler=None, accumulate=1, overflows=lambda step: False):
    """PyTorch's usual loop. Returns the model's state."""
    optimizer = optimizer or torch.optim.SGD(model.parameters(), lr=0.1)
    scaler = scaler or torch.amp.GradScaler("cpu", enabled=False)
    no_sync = getattr(model, "no_sync", contextlib.nullcontext)
    for step, batch in enumerate(batches, 1):
        with no_sync() if step % accumulate else contextlib.nullcontext():
            loss = loss_of(model, batch) / accumulate
            scaler.scale(loss * math.inf if overflows(step) else loss).backward()
        if step % accumulate == 0:
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
    return state_of(model)


def state_of(model):
    """With the table's rows in the order of their keys."""
    state = copy.deepcopy(getattr(model, "module", model).state_dict())
    for section in ["embedding.rows.", "embedding.candidates."]:
        order = state[section + "key"].argsort()
        state |= {name: state[name][order] for name in state if name.startswith(section)}
    return state


def adam_of(model, fused):
    if fused and torch.__version__ < "2.4":
        pytest.skip("this PyTorch has no fused optimiser for the CPU")
    return torch.optim.Adam(model.parameters(), fused=fused)


def test_the_table_steps_with_the_optimiser_as_it_would_in_backward():
    reader = reader_of()
    batches, model, alone = list(reader), Model(reader), Model(reader)
    expected = train(alone, batches, torch.optim.SGD(alone.output.parameters(), lr=0.1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    loss_of(model, batches[-1]).backward()
    assert model.embedding.rows == 0
    optimizer.zero_grad()  # which drops the table's gradients too
    torch.testing.assert_close(train(model, batches, optimizer), expected)
    assert model.embedding.rows > 40


def test_an_optimiser_may_call_backward_itself():
    reader = reader_of()
    batches, model = list(reader), Model(reader)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in batches:
        optimizer.zero_grad()
        optimizer.step(lambda batch=batch: loss_of(model, batch).backward())
    torch.testing.assert_close(state_of(model), train(Model(reader), batches))


@pytest.mark.skipif(torch.__version__ < "2.4", reason="it cannot compile on Python 3.12")
def test_a_compiled_model_learns_the_same():
    reader = reader_of()
    batches, model = list(reader), Model(reader)
    model.compile(backend="eager")
    torch.testing.assert_close(train(model, batches), train(Model(reader), batches))


def test_two_calls_in_one_pass_are_one_step():
    def after(look_up):
        embedding = Embedding(2)
        optimizer = torch.optim.SGD(embedding.parameters())
        look_up(embedding, torch.tensor([[1, 2], [2, 3]])).sin().mean().backward()
        optimizer.step()
        return embedding.eval()(torch.arange(4))

    twice = after(lambda embedding, ids: torch.stack([embedding(ids[:, 0]), embedding(ids[:, 1])]))
    torch.testing.assert_close(twice, after(lambda embedding, ids: embedding(ids)))


def test_accumulated_gradients_are_those_of_a_larger_batch():
    small, large = (reader_of(batch_size=size, shuffle="none") for size in [8, 24])
    torch.testing.assert_close(train(Model(small), small, accumulate=3), train(Model(large), large))


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("accumulate", [1, 2])
def test_grad_scaler_neither_scales_the_table_nor_lets_an_overflow_in(fused, accumulate):
    reader = reader_of(batch_size=12)
    batches, plain, scaled = list(reader), Model(reader), Model(reader)
    expected = train(plain, batches[accumulate:], adam_of(plain, fused), accumulate=accumulate)
    scaler = torch.amp.GradScaler("cpu")
    found = train(scaled, batches, adam_of(scaled, fused), scaler, accumulate, lambda i: i == 1)
    torch.testing.assert_close(found, expected)
    assert scaler.get_scale() == 2**15


@pytest.mark.parametrize("overflowing", ["dense", "table"])
def test_an_overflow_on_either_side_skips_both(overflowing):
    embedding, weight = Embedding(2), torch.nn.Parameter(torch.ones(1))
    optimizer = torch.optim.SGD([*embedding.parameters(), weight])
    scaler = torch.amp.GradScaler("cpu")
    for key, big in [(1, 1e38), (2, 1)]:
        terms = {"dense": weight.sum(), "table": embedding(torch.tensor([key])).sum()}
        assert (embedding.rows, weight.item()) == (0, 1)
        optimizer.zero_grad()
        scaler.scale(sum(terms.values()) + big * terms[overflowing]).backward()
        scaler.step(optimizer)
        scaler.update()
    assert embedding.state_dict()["rows.key"].tolist() == [2]


def test_grad_scaler_with_a_table_that_no_optimiser_has():
    reader = reader_of()
    batches, model = list(reader), Model(reader)
    optimizer, scaler = torch.optim.SGD(model.output.parameters(), 0.1), torch.amp.GradScaler("cpu")
    found = train(model, batches, optimizer, scaler, overflows=lambda step: step == 1)
    torch.testing.assert_close(found, train(Model(reader), batches[1:]))


def test_clipping_scales_the_tables_gradient_with_the_others():
    def after(loss_factor, max_norm):
        embedding, weight = Embedding(2), torch.nn.Parameter(torch.ones(1))
        parameters = [*embedding.parameters(), weight]
        optimizer = torch.optim.SGD(parameters)
        (loss_factor * (embedding(torch.tensor([1])).sum() + 4 * weight)).backward()
        torch.nn.utils.clip_grad_norm_(parameters, max_norm)
        optimizer.step()
        return embedding.state_dict()

    torch.testing.assert_close(after(1, max_norm=1), after(0.25, max_norm=math.inf))


def test_without_grad_scaler_an_overflow_raises_before_anything_steps():
    reader = reader_of()
    model = Model(reader)
    before = state_of(model)
    with pytest.raises(spate.Diverged):
        train(model, reader, overflows=lambda step: True)
    torch.testing.assert_close(state_of(model), before)


def test_an_optimiser_that_never_steps_is_not_waited_for_in_silence():
    embedding = Embedding(2)
    optimizer = torch.optim.SGD(embedding.parameters())

    def passes(count):
        for _ in range(count):
            embedding(torch.tensor([1])).sum().backward()

    with pytest.warns(spate.Notice, match="learnt nothing"):
        passes(300)
    del optimizer
    passes(1)
    assert embedding.rows == 1


@pytest.mark.parametrize("through_parent", [False, True])
def test_requires_grad_freezes_the_table_and_thaws_it(through_parent):
    reader = reader_of()
    first, *others = reader
    model = Model(reader)
    before = train(model, [first])
    (model if through_parent else model.embedding).requires_grad_(False)
    model.output.requires_grad_()
    frozen = train(copy.deepcopy(model), others)
    changed = {name for name in before if not before[name].equal(frozen[name])}
    assert changed == {"output.weight", "output.bias"}
    assert len(train(model.requires_grad_(), others)["embedding.rows.key"]) > len(
        before["embedding.rows.key"]
    )


# What each rank does. They all run in one job, since its start takes longer than they do.


def with_ddp(count=96, batch_size=8, **loop):
    reader = reader_of(count, batch_size)
    return train(DistributedDataParallel(Model(reader, min_count=2)), reader, **loop)


def with_no_optimiser(reader, reduction):
    model = Model(reader, reduction=reduction)
    for batch in reader:
        logits = model.embedding(batch.ids).sum((1, 2))
        binary_cross_entropy_with_logits(logits, batch.labels, reduction=reduction).backward()
    return state_of(model)


def with_a_sharded_optimiser():
    from torch.distributed.optim import ZeroRedundancyOptimizer  # importing it warns

    reader = reader_of(batch_size=8)
    model = DistributedDataParallel(Model(reader, min_count=2), gradient_as_bucket_view=True)
    return train(
        model, reader, ZeroRedundancyOptimizer(model.parameters(), torch.optim.SGD, lr=0.1)
    )


def with_an_eval_table():
    reader = reader_of(batch_size=8)
    model = Model(reader)
    model.embedding.eval()
    return train(DistributedDataParallel(model), reader)


def failure_of(work):
    try:
        work()
    except spate.Error as error:
        return f"{type(error).__name__}: {error}"


def run_rank(rank, folder):
    torch.set_num_threads(1)
    early = reader_of()
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=RANKS)
    own = reader_of(96 + rank, distributed=False)
    found = {
        "ddp": with_ddp(),
        "no_sync": with_ddp(batch_size=4, accumulate=2),
        "scaler": with_ddp(
            scaler=torch.amp.GradScaler("cpu"), overflows=lambda step: (step, rank) == (1, 1)
        ),
        "sharded": with_a_sharded_optimiser(),
        "uneven": with_ddp(97),
        "mean": with_no_optimiser(reader_of(101, 8), "mean"),
        "sum": with_no_optimiser(reader_of(101, 8), "sum"),
        "eval": with_an_eval_table(),
        "own": train(Model(own, distributed=False), own),
        "shares": {
            count: [batch.numbers[:, 0] for batch in reader_of(count, 8)] for count in [2, 97, 101]
        },
        "scored": sum(map(len, reader_of(labelled=False))),
        "early": failure_of(lambda: list(early)),
        "other rows": failure_of(lambda: list(reader_of(50 + rank, peer_timeout=1))),
        "other seeds": failure_of(lambda: train(Model(early, seed=rank), own)),
    }
    torch.save(found, f"{folder}/{rank}.pt")
    dist.barrier()
    if rank == 0:
        alone = failure_of(lambda: train(Model(own, peer_timeout=1), own))
        Path(folder, "alone").write_text(alone)


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        torch.multiprocessing.spawn(run_rank, [folder], RANKS)
    return folder


@pytest.fixture(scope="module")
def ranks(job):
    return [torch.load(job / f"{rank}.pt") for rank in range(RANKS)]


def agreed(ranks, name):
    for rank in ranks[1:]:
        torch.testing.assert_close(rank[name], ranks[0][name], rtol=0, atol=0)
    return ranks[0][name]


@pytest.mark.parametrize(("name", "skipped"), [("ddp", 0), ("sharded", 0), ("scaler", 1)])
def test_ranks_learn_the_model_of_one_process(ranks, name, skipped):
    reader = reader_of(batch_size=8 * RANKS)
    expected = train(Model(reader, min_count=2), list(reader)[skipped:])
    torch.testing.assert_close(agreed(ranks, name), expected)


def test_ranks_accumulate_under_no_sync(ranks):
    reader = reader_of(batch_size=4 * RANKS)
    expected = train(Model(reader, min_count=2), reader, accumulate=2)
    torch.testing.assert_close(agreed(ranks, "no_sync"), expected)


@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_ranks_with_no_optimiser_and_unequal_batches_learn_one_table(ranks, reduction):
    expected = with_no_optimiser(reader_of(101, 8 * RANKS), reduction)
    torch.testing.assert_close(agreed(ranks, reduction), expected)


@pytest.mark.parametrize("count", [97, 101])
def test_uneven_shares_have_each_row_once_in_as_many_batches(ranks, count):
    shares = [rank["shares"][count] for rank in ranks]
    assert {len(batches) for batches in shares} == {5}
    assert all(0 < len(batch) <= 8 for batches in shares for batch in batches)
    places = torch.cat([batch for batches in shares for batch in batches])
    assert len(places) == len(places.unique()) == count
    assert len(agreed(ranks, "uneven")["embedding.rows.key"]) > 40


def test_with_fewer_rows_than_ranks_one_is_repeated(ranks):
    places = torch.cat([batch for rank in ranks for batch in rank["shares"][2]])
    assert (len(places), len(places.unique())) == (RANKS, 2)


def test_ddp_does_not_wait_for_a_table_in_eval_mode(ranks):
    assert len(agreed(ranks, "eval")["embedding.rows.key"]) == 0


def test_rows_to_score_and_parts_that_are_not_distributed_are_a_ranks_own(ranks):
    for rank, found in enumerate(ranks):
        reader = reader_of(96 + rank)
        torch.testing.assert_close(found["own"], train(Model(reader), reader))
        assert found["scored"] == 96


def test_ranks_that_disagree_get_errors(ranks, job):
    for found in ranks:
        assert "Make it after init_process_group()" in found["early"]
        assert found["other rows"].startswith("PeerError: after 1 s, not every rank has made")
        assert found["other seeds"].startswith("InputError: the ranks' tables differ")
    assert (job / "alone").read_text().startswith("PeerError: not every rank took this step")


@pytest.mark.parametrize("has_optimizer", [True, False])
def test_the_shape_of_a_later_lookup_does_not_change_the_step(has_optimizer):
    def learnt(shape):
        embedding = Embedding(2)
        optimizer = torch.optim.SGD(embedding.parameters(), lr=0.1) if has_optimizer else None
        positives, negatives = torch.arange(8) % 2, (torch.arange(40) % 3).view(shape)
        for _ in range(2):
            with torch.no_grad():
                embedding(torch.arange(1))
            (-embedding(positives).mean() + 0.5 * embedding(negatives).mean()).backward()
            if optimizer:
                optimizer.step()
        return embedding.eval()(torch.arange(3))

    torch.testing.assert_close(learnt((40,)), learnt((8, 5)))
    torch.testing.assert_close(learnt((1, 40)), learnt((8, 5)))
