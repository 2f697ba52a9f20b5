"""spate.torch. `./dev torch` runs this, in an environment that has PyTorch."""

import copy
import gc
import io
import json
import subprocess
import sys

import numpy as np
import polars as pl
import program
import pytest
import torch
from forks import in_a_fork
from pages import ROOT, lay_out, run_examples
from sklearn.metrics import roc_auc_score
from spate.torch import Embedding, Reader

import spate


def learn(embedding, reader):
    for batch in reader:
        logits = embedding(batch.ids).sum((1, 2))
        torch.nn.functional.binary_cross_entropy_with_logits(logits, batch.labels).backward()
    return embedding


def by_key(state):
    order = np.argsort(state["rows.key"].numpy())
    return {name: value.numpy()[order] for name, value in state.items() if name.startswith("rows.")}


def assert_same_table(one, other):
    np.testing.assert_equal(by_key(one.state_dict()), by_key(other.state_dict()))


def test_each_loop_is_a_pass_in_an_order_of_its_own(clicks):
    reader = Reader(clicks, "clicked", batch_size=500)
    first, second = (torch.cat([batch.labels for batch in reader]) for _ in range(2))
    assert first.sum() == second.sum() == sum(program.labels(clicks))
    assert not first.equal(second)
    reader.epoch = 1
    assert torch.cat([batch.labels for batch in reader]).equal(second)
    in_order = Reader(pl.read_csv(clicks), shuffle="none", batch_size=500)
    assert torch.cat([batch.labels for batch in in_order]).tolist() == program.labels(clicks)


def test_batches_are_not_copied_and_outlive_the_reader(clicks, monkeypatch):
    addresses, from_dlpack = [], torch.from_dlpack

    def note(array):
        assert not array.flags.owndata
        addresses.append(array.ctypes.data)
        return from_dlpack(array)

    monkeypatch.setattr(torch, "from_dlpack", note)
    reader = Reader(clicks, batch_size=100, prefetch=1)
    kept = [(batch, batch.numbers.clone(), batch.ids.cells.index.clone()) for batch in reader]
    assert {batch.numbers.data_ptr() for batch, *_ in kept} <= set(addresses)
    assert sum(len(batch) for batch in reader) == 6_000
    del reader
    gc.collect()
    for batch, numbers, index in kept:
        assert batch.numbers.equal(numbers)
        assert batch.ids.cells.index.equal(index)


def test_a_schema_encodes_other_rows_alike_with_or_without_labels(clicks):
    reader = Reader(clicks, shuffle="none", batch_size=50)
    head = pl.read_csv(clicks).head(50).drop("clicked")
    (again,), batch = Reader(head, schema=reader.schema, labelled=False), next(iter(reader))
    assert again.labels is None
    assert again.numbers.equal(batch.numbers)
    embedding = learn(Embedding(3), reader).eval()
    assert embedding(again.ids).equal(embedding(batch.ids))


def test_rows_of_only_ids_or_only_numbers():
    rows = pl.DataFrame({"label": [0, 1], "id": ["a", "b"], "x": [0.5, 1.5]})
    (batch,) = Reader(rows, ignore="x")
    assert batch.numbers.shape == (2, 0)
    (batch,) = Reader(rows, ignore="id", numbers="plain")
    vectors = Embedding(3)(batch.ids)
    vectors.sum().backward()
    assert vectors.shape == (2, 0, 3)


def test_the_readers_faults_are_exceptions(clicks):
    with pytest.raises(spate.InputError, match="--lr means nothing"):
        Reader(clicks, lr=0.1)
    with pytest.raises(spate.InputError, match="schema"):
        Reader(clicks, schema={"columns": 1})
    reader = Reader(clicks)
    earlier = iter(reader)
    next(earlier), next(iter(reader))
    with pytest.raises(RuntimeError, match="another loop"):
        next(earlier)

    bad = pl.read_csv(clicks).with_columns(clicked=pl.col("clicked").shift(-1))
    with pytest.raises(spate.InputError, match="row 6000"):
        list(Reader(bad, schema=reader.schema))
    forgiving = Reader(bad, schema=reader.schema, max_bad_rows=1)
    with pytest.warns(spate.Notice, match="row 6000"):
        assert sum(map(len, forgiving)) == 5_999
    assert forgiving.bad_rows == 1


@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_backward_is_row_wise_adagrad_on_autograds_own_gradient(reduction):
    ids = torch.tensor([[0, -5], [2**62, 0], [0, 0]])
    embedding = Embedding(4, sparse_lr=0.5, reduction=reduction)
    distinct, places = ids.unique(return_inverse=True)
    with torch.no_grad():
        table = embedding(distinct)
    assert embedding.rows == 0

    def losses(vectors):
        return (vectors * torch.arange(24).view(3, 2, 4)).sum((1, 2)).sin()

    getattr(losses(embedding(ids)), reduction)().backward()
    (gradient,) = torch.autograd.grad(losses(table.requires_grad_()[places]).sum(), table)
    expected = table - 0.5 * gradient / (0.3 + gradient.square().mean(1, keepdim=True)).sqrt()
    torch.testing.assert_close(embedding.eval()(distinct), expected)
    assert embedding.rows == 3
    assert not embedding(torch.tensor([7])).any()


def test_lists_are_pooled_with_their_weights_both_ways():
    rows = pl.DataFrame({"label": [0, 1, 0], "tags": ["a=2|b=-1", "a=1", "b=1"]})
    (batch,) = Reader(rows, list="tags:|:=", shuffle="none")
    embedding = Embedding(2, sparse_lr=1, reduction="sum")
    both, a, b = embedding(batch.ids)[:, 0]
    torch.testing.assert_close(both, 2 * a - b)
    both.sum().backward()
    after = embedding(batch.ids)[1:, 0]
    torch.testing.assert_close(after, torch.stack([a - 2 / 4.3**0.5, b + 1 / 1.3**0.5]))


def test_admission_counts_the_first_pass_only():
    rows = pl.DataFrame({"label": [0, 1, 0], "id": ["a", "a", "b"], "other": ["x", "y", "z"]})
    for has_schema in [True, False]:
        reader = Reader(rows)
        embedding = Embedding(2, reader.schema if has_schema else None, min_count=2)
        assert learn(learn(embedding, reader), reader).rows == 1


def test_a_gradient_that_is_not_finite_changes_nothing():
    embedding = Embedding(2)
    with pytest.raises(spate.Diverged):
        (embedding(torch.tensor([1])) / 0).sum().backward()
    assert embedding.rows == 0


def test_training_goes_on_exactly_from_a_state_dict_or_a_copy(clicks, tomorrow):
    first = learn(Embedding(4, min_count=2), Reader(clicks))
    saved = io.BytesIO()
    torch.save(torch.nn.Sequential(first).state_dict(), saved)
    loaded = learn(Embedding(4, min_count=2), Reader(tomorrow))
    torch.nn.Sequential(loaded).load_state_dict(torch.load(io.BytesIO(saved.getvalue())))
    copied = copy.deepcopy(first)
    for embedding in [first, loaded, copied]:
        learn(embedding, Reader(tomorrow))
    assert_same_table(loaded, first)
    assert_same_table(copied, first)


def test_a_state_has_only_types_that_every_pytorch_saves_but_unsigned_ones_load(clicks):
    embedding = learn(Embedding(4, min_count=2), Reader(clicks))
    state = embedding.state_dict()
    assert all(tensor.numpy().dtype.kind in "if" for tensor in state.values())
    for name in ["rows.key", "rows.space", "candidates.key", "candidates.count"]:
        state[name] = state[name].view({8: torch.uint64, 2: torch.uint16}[state[name].itemsize])
    loaded = Embedding(4, min_count=2)
    loaded.load_state_dict(state)
    assert_same_table(loaded, embedding)


def test_a_pickle_that_has_no_parameter_gets_one(clicks):
    embedding = learn(Embedding(4), Reader(clicks))
    loaded = Embedding.__new__(Embedding)
    loaded.__setstate__({**embedding.__getstate__(), "_parameters": {}})
    assert_same_table(learn(loaded, Reader(clicks)), learn(embedding, Reader(clicks)))


def test_another_tables_state_is_refused_and_changes_nothing(clicks):
    embedding = learn(Embedding(4), Reader(clicks))
    rows = embedding.rows
    with pytest.raises(RuntimeError, match="not the state of a table of --dim 4"):
        embedding.load_state_dict(Embedding(8).state_dict())
    with pytest.raises(RuntimeError, match="Missing key"):
        embedding.load_state_dict(torch.nn.Embedding(3, 4).state_dict())
    assert embedding.rows == rows


def test_a_table_on_servers_learns_saves_and_loads_as_a_local_one(clicks, tomorrow, cluster):
    servers = cluster.add_servers(2)[1]
    local = learn(Embedding(4), Reader(clicks))
    served = learn(Embedding(4, servers=servers), Reader(clicks))
    assert served.rows == local.rows > cluster.inspect()["table_rows"] > 0
    assert_same_table(served, local)

    learn(served, Reader(tomorrow)).load_state_dict(local.state_dict())
    assert_same_table(learn(served, Reader(tomorrow)), learn(local, Reader(tomorrow)))
    with pytest.raises(spate.InputError, match="another job"):
        Embedding(4, servers=servers)
    del served
    gc.collect()
    assert Embedding(4, servers=servers).rows == 0


def test_a_name_shares_a_table_that_outlasts_its_users(clicks, cluster):
    shared = {"servers": cluster.add_servers(1)[1], "name": "items"}
    rows = learn(Embedding(4, **shared), Reader(clicks)).rows
    gc.collect()
    one, other = Embedding(4, **shared), Embedding(4, **shared)
    assert one.rows == rows > 0
    with pytest.raises(spate.InputError, match="another job"):
        Embedding(8, **shared)
    one.load_state_dict(Embedding(4).state_dict())
    other(torch.tensor([1])).sum().backward()
    assert one.rows == 1


def test_a_forked_child_reads_a_local_table_and_is_refused_what_has_threads(clicks, cluster):
    shared = {"servers": cluster.add_servers(1)[1], "name": "items"}
    ids = torch.tensor([1, 2])
    parts = {"reader": Reader(clicks), "local": Embedding(4)}
    parts |= {"served": Embedding(4, **shared), "threaded": Embedding(4, threads=2)}
    parts["batch"] = next(iter(Reader(clicks, threads=2)))
    for name in ["local", "served"]:
        parts[name](ids).sum().backward()
    expected = parts["local"](ids).tolist()

    def child():
        assert parts["local"](ids).tolist() == expected
        with pytest.raises(spate.InputError, match="made before a fork"):
            list(parts["reader"])
        for name in ["served", "threaded"]:
            with pytest.raises(spate.InputError, match="made before a fork"):
                parts[name](ids)
        with pytest.raises(spate.InputError, match="forked while its parent was using gRPC"):
            Embedding(4, **shared)
        parts.clear()
        gc.collect()

    in_a_fork(child)
    assert parts["served"].rows == 2


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_data_loaders_workers_run_beside_a_table_on_servers(clicks, cluster):
    class Sizes(torch.utils.data.IterableDataset):
        def __iter__(self):
            return map(len, Reader(clicks, batch_size=2_000))

    embedding = Embedding(4, servers=cluster.add_servers(1)[1])
    workers = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 60}
    for step, sizes in enumerate(torch.utils.data.DataLoader(Sizes(), **workers)):
        embedding(sizes + step).sum().backward()
    assert embedding.rows == 6


def test_spate_trains_beside_pytorch_in_one_process(clicks):
    torch.ones(64, 64) @ torch.ones(64, 64)
    model = spate.train(clicks, epochs=1, progress=False)
    assert model.digest == program.train(clicks, "--epochs", 1)["digest"]


def test_the_examples_run_and_their_model_learns(clicks, tomorrow):
    torch.manual_seed(0)
    lay_out(clicks, tomorrow)
    scores = run_examples(ROOT / "docs/python.md", pytorch=True)["scores"]
    assert roc_auc_score(program.labels(tomorrow), scores) > 0.6


def test_the_races_peer_has_the_loss_and_the_gradients_of_spates_model():
    def script(name, *arguments):
        return subprocess.check_output([sys.executable, ROOT / "bench/race" / name, *arguments])

    script("make_clicks.py", "clicks.tsv", "--rows", "10000")
    gaps = json.loads(script("same_model.py", "clicks.tsv"))
    assert len(gaps) == 9  # the loss, both parts of a row, and the weights and biases of 3 layers
    assert max(gaps.values()) < 1e-6
    assert max(gaps["vectors@grad"], gaps["wide@grad"]) < 1e-8  # these are not sums over the batch
