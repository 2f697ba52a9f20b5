"""spate export, as ONNX Runtime runs its graphs. The inputs are made without Spate, by the docs."""

import csv
import fcntl
import io
import json
import os
import random
import re
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import xxhash
from program import contents, read_rows, refusal, result, run, write_rows

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "examples"))
from onnx_client import Client, key_of, spell_id, spell_integer  # noqa: E402

IDS = ["user", "item", "history", "tags", "flag"]
NUMBERS = ["count", "price", "point"]
TIMES = ["day", "seen"]
LISTS = {"history": "history:|", "tags": "tags:;:=", "point": "point:|"}


def made_row(draw, reach):
    """Its IDs are below `reach` times those of training."""
    items = [f"i{draw.randrange(30 * reach)}" for _ in range(1 + draw.randrange(5))]
    tags = [f"t{draw.randrange(9 * reach)}={draw.gauss(1, 4):.2f}" for _ in items[1:]]
    count, day, hour = draw.randrange(12 * reach), draw.randrange(1, 29), draw.randrange(24)
    odds = (items[0] in items[1:]) + count % 3 + (hour > 11) + (day % 7 < 2) - 2
    row = {
        "user": f"u{draw.randrange(40 * reach)}",
        "count": str(count),
        "day": f"2024-02-{day:02}",
        "item": items[0],
        "price": f"{draw.lognormvariate(0, 2) - 1:.2f}",
        "history": "|".join(items[1:]),
        "seen": f"2024-03-{day:02}T{hour:02}:30:00",
        "tags": ";".join(tags),
        "point": "|".join(f"{draw.gauss(0, 1):.3f}" for _ in range(3)),
        "flag": draw.choice(["true", "FALSE"]),
    }
    return {name: "" if draw.random() < 0.1 else value for name, value in row.items()} | {
        "clicked": int(draw.gauss(odds, 1) > 0),
        "bought": int(draw.gauss(odds, 1) > 1),
        "watched": round(draw.gauss(odds, 0.5), 3),
    }


ODD_CELLS = {
    "user": [" u1 ", "never seen", "é", "NA", "NULL", "\\N"],
    "count": ["3.0", "+3", "3e0", "03", "2.5", "-0", "NA", "1e300"],
    "price": ["0", "-1e308", "inf", "-inf", "1e-320", "null"],
    "history": [
        "|",
        "i1||i1",
        "['i1'|'i2']",
        "[]",
        "{i1|NULL}",
        "|".join(f"i{i}" for i in range(200)),
    ],
    "tags": ["t1", "t1=0;t2=0", "t1=-3e38", "t1=4;t2=-4.01", "=2"],
    "day": ["1969-12-31", "0"],
    "seen": ["2024-03-01T23:59:59-02:00", "1969-12-31T23:59:59", "2024-03-01", "N/A"],
    "flag": ["True", "false", "1", "f", "Yes", "0.0", "1e+00", "NA", "2.50"],
}


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    draw = random.Random(0)
    write_rows(folder / "train.csv", [made_row(draw, 1) for _ in range(1500)])
    rows = [made_row(draw, 2) for _ in range(200)]
    rows += [made_row(draw, 1) | {name: cell} for name in ODD_CELLS for cell in ODD_CELLS[name]]
    write_rows(folder / "test.csv", [*rows, dict.fromkeys(rows[0], "")])
    return folder


def train_on(logs, flags, columns=(*IDS, *NUMBERS, *TIMES), out="model"):
    flags = flags.split()
    if "--label" not in flags and "--regress" not in flags:
        flags += ["--label", "clicked"]
    said = ",".join(flags).split(",")
    unused = [*IDS, *NUMBERS, *TIMES, "clicked", "bought", "watched"]
    unused = [name for name in unused if name not in (*columns, *said)]
    flags += [word for name in columns if name in LISTS for word in ("--list", LISTS[name])]
    if "point" in columns:
        flags += ["--numeric", "point"]
    if unused:
        flags += ["--ignore", ",".join(unused)]
    small = {"--dim": 4, "--hidden": "24,16", "--epochs": 3, "--lr": 0.005, "--threads": 1}
    small = [word for flag in small.items() if flag[0] not in flags for word in flag]
    result("train", logs / "train.csv", "--out", out, *small, *flags)
    return out


@pytest.fixture(scope="module")
def deepfm(logs):
    return train_on(logs, "--model deepfm", out=logs / "deepfm")


def predicted(model, data):
    lines = list(csv.reader(io.StringIO(run("predict", model, data).stdout)))
    return np.array(lines[1:], np.float64)


def client_of(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return Client(onnxruntime.InferenceSession(path, options))


def check_scores(model, data, *flags):
    exported = result("export", model, "--onnx", "model.onnx", *flags)
    client, rows, wanted = client_of("model.onnx"), read_rows(data), predicted(model, data)
    assert wanted.std(axis=0).min() > 1e-3
    np.testing.assert_allclose(client.score(rows), wanted, rtol=0, atol=1e-5)
    for some in (slice(0, 1), slice(-1, None), slice(0, 0)):
        np.testing.assert_allclose(client.score(rows[some]), wanted[some], rtol=0, atol=1e-5)
    return exported


MODELS = [
    "--model lr",
    "--model fm",
    "--model mlp",
    "--model deepfm",
    "--model deepfwfm",
    "--model deepfwfm --counts ids --members 2",
    "--model dcn",
    "--model dcn --cross-rank 3 --wide",
    "--model dlrm --dim 16 --hidden 128,64 --lr 0.001",
    "--model din --share item,history --wide --members 3",
    "--model din --share item,history",
    "--model din --share item,history,tags --pooling mean --wide",
    "--model mmoe --label clicked,bought --regress watched",
    "--model mlp --wide --layer-norm --dropout 0.2 --negative-rate 0.1",
    "--model deepfm --numbers plain --pooling sum --min-count 20",
    "--model mlp --regress watched",
]


@pytest.mark.parametrize("flags", MODELS)
def test_the_graph_gives_the_scores_of_predict(logs, flags):
    check_scores(train_on(logs, flags), logs / "test.csv")


def test_that_covers_every_model(logs):
    message = refusal("train", logs / "train.csv", "--out", "model", "--model", "?")
    models = re.search(r"one of (.*), not", message)[1].split(", ")
    recommenders = {"sasrec", "two_tower"}  # test_recommend.py exports those
    assert set(models) - recommenders == {flags.split()[1] for flags in MODELS}


@pytest.mark.parametrize(
    ("flags", "columns"),
    [
        ("--model deepfm", ["user", "history"]),
        ("--model lr", ["history"]),
        ("--model deepfwfm", ["user"]),
        ("--model deepfwfm --numbers plain", NUMBERS),
        ("--model dlrm --layer-norm --dim 16 --lr 0.001 --sparse-decay 0", ["user", "history"]),
        ("--model fm", ["price", "day"]),
        ("--model dcn", ["seen"]),
        ("--model deepfm --numbers plain", NUMBERS),
    ],
)
def test_a_model_may_lack_ids_or_numbers(logs, flags, columns):
    check_scores(train_on(logs, flags, columns), logs / "test.csv")


def test_a_model_of_an_old_format_is_exported():
    old = ROOT / "tests/cli/models/version-1"
    check_scores(old / "model", old / "rows.csv")


def test_numbers_at_and_beside_the_edges_fall_in_the_same_buckets(logs, deepfm):
    schema = result("inspect", deepfm)["schema"]
    (scale,) = next(column for column in schema["columns"] if column["name"] == "price")["scales"]
    prices = [np.nextafter(edge, to) for edge in scale["edges"] for to in (-1e9, edge, 1e9)]
    row = read_rows(logs / "test.csv")[0]
    check_scores(deepfm, write_rows("edges.csv", [row | {"price": price} for price in prices]))


def test_a_large_table_is_external_and_a_new_export_leaves_no_old_data(model, tomorrow):
    exported = check_scores(model, tomorrow, "--external-from", 0)
    data = Path(exported["external_data"])
    assert set(os.listdir()) == {"model.onnx", data.name}
    assert data.stat().st_size > 17 * 4 * exported["table_rows"] > os.path.getsize("model.onnx")
    assert exported["bytes"] == data.stat().st_size + os.path.getsize("model.onnx")

    os.mkdir("moved")
    for name in ("model.onnx", data.name):
        shutil.copy(name, "moved")
    Path("model.onnx.notes.data").touch()
    assert result("export", model, "--onnx", "model.onnx")["external_data"] is None
    assert set(os.listdir()) == {"model.onnx", "model.onnx.notes.data", "moved"}
    rows = read_rows(tomorrow)[:50]
    assert (client_of("moved/model.onnx").score(rows) == client_of("model.onnx").score(rows)).all()


def test_the_metadata_describes_the_inputs_and_the_same_model_gives_the_same_file(deepfm):
    run("export", deepfm, "--onnx", "one.onnx", "--threads", 1)
    run("export", deepfm, "--onnx", "two.onnx", "--threads", 2)
    assert Path("one.onnx").read_bytes() == Path("two.onnx").read_bytes()
    about = client_of("one.onnx").about
    assert about["digest"] == result("inspect", deepfm)["training"]["digest"]
    assert [entry["column"] for entry in about["keys"]] == ["user", "count", *IDS[1:]]
    numbers = [entry["column"] for entry in about["numbers"]]
    assert numbers == [*NUMBERS, "point", "point", *TIMES]
    assert about["scores"] == [{"column": "clicked", "kind": "label"}]
    for entry in about["keys"]:
        assert entry["seed"] == xxhash.xxh3_64_hexdigest(entry["namespace"].encode())


def test_names_of_columns_stay_text(logs):
    name = 'a") => {é}\\ #'
    rows = [
        {name: row["count"], "clicked": row["clicked"]} for row in read_rows(logs / "train.csv")
    ]
    result("train", write_rows("named.csv", rows), "--out", "model", "--epochs", 1)
    check_scores("model", "named.csv")


def test_the_client_gives_the_documented_keys():
    """tests/serve holds Spate's own keys to the same table."""
    page = (ROOT / "docs/serving.md").read_text()
    line = r'^\| `(\w+)` \| (id|integer) \| `(".*")` \| `(".*")` \| `(\w{16})` \| `(-?\d+)` \|$'
    vectors = re.findall(line, page, re.MULTILINE)
    assert len(vectors) >= 10
    for space, kind, cell, spelling, seed, key in vectors:
        assert xxhash.xxh3_64_hexdigest(space.encode()) == seed
        assert (spell_id if kind == "id" else spell_integer)(json.loads(cell)) == json.loads(
            spelling
        )
        assert key_of(json.loads(spelling), int(seed, 16)) == int(key)


def test_the_example_runs_as_a_program(logs, deepfm):
    run("export", deepfm, "--onnx", "model.onnx")
    words = [sys.executable, ROOT / "examples/onnx_client.py", "model.onnx", logs / "test.csv"]
    printed = np.loadtxt(subprocess.check_output(words, text=True).splitlines(), ndmin=2)
    np.testing.assert_allclose(printed, predicted(deepfm, logs / "test.csv"), rtol=0, atol=1e-5)


def test_offsets_for_another_number_of_rows_are_refused(logs, deepfm):
    run("export", deepfm, "--onnx", "model.onnx")
    client = client_of("model.onnx")
    inputs = client.encode(read_rows(logs / "test.csv")[:3])
    with pytest.raises(Exception, match="cannot be reshaped"):
        client.session.run(None, inputs | {"numbers": inputs["numbers"][:1]})


def test_it_never_writes_over_the_model(deepfm):
    shutil.copytree(deepfm, "model")
    before = contents("model")
    os.symlink("model/model.json", "link.onnx")
    for path in [
        "link.onnx",
        *(f"model/../model/{name}" for name in before if name.endswith(("model.json", ".arrow"))),
    ]:
        assert "--onnx would replace a file of the model" in refusal(
            "export", "model", "--onnx", path
        )
    assert contents("model") == before


@pytest.mark.parametrize("flags", [[], ["--external-from", 0]])
def test_a_failed_write_leaves_the_last_export(model, deepfm, flags):
    run("export", deepfm, "--onnx", "model.onnx", *flags)
    before = contents(".")

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    words = ["export", model, "--onnx", "model.onnx", *flags]
    done = run(*words, status=1, preexec_fn=little_room, restore_signals=False)
    assert "File too large" in done.stderr
    assert contents(".") == before


def test_one_export_writes_at_a_time_and_clears_what_a_killed_one_left(deepfm):
    Path(".model.onnx.partial").write_text("half")
    with open(".model.onnx.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another export is writing" in refusal("export", deepfm, "--onnx", "model.onnx")
        assert Path(".model.onnx.partial").exists()
    run("export", deepfm, "--onnx", "model.onnx")
    assert os.listdir() == ["model.onnx"]


def test_a_link_and_permissions_outlast_an_export(deepfm):
    Path("real.onnx").touch(0o600)
    os.symlink("real.onnx", "link.onnx")
    size = result("export", deepfm, "--onnx", "link.onnx")["bytes"]
    assert Path("link.onnx").is_symlink()
    assert (os.stat("real.onnx").st_size, os.stat("real.onnx").st_mode & 0o777) == (size, 0o600)


def test_refusals_say_what_to_do(deepfm):
    os.mkfifo("pipe")
    assert "needs a model" in refusal("export")
    assert "needs --onnx" in refusal("export", deepfm)
    assert "holds no model" in refusal("export", ".", "--onnx", "model.onnx")
    assert "Check that its folder exists" in refusal("export", deepfm, "--onnx", "no/model.onnx")
    for path in (".", "pipe", "new/"):
        assert "is not a file" in refusal("export", deepfm, "--onnx", path)
    assert os.listdir() == ["pipe"]
