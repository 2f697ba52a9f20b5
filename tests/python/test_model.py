"""A model's methods, options and errors, each against the command line."""

import gc
import os
import pickle
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import program
import pyarrow as pa
import pytest

import spate

SMALL = {"epochs": 1, "hidden": 8, "dim": 4, "progress": False}


@pytest.fixture(scope="module")
def model(clicks):
    return spate.train(clicks, "clicked", **SMALL)


def test_predict_and_evaluate_agree_with_the_command_line(model, tomorrow):
    folder = os.fspath(model)
    expected = np.array(program.scores(folder, tomorrow), dtype=np.float32)
    frame = pd.read_csv(tomorrow)
    np.testing.assert_array_equal(model.predict(tomorrow), expected, strict=True)
    np.testing.assert_array_equal(
        model.predict(frame.iloc[:, ::-1].drop(columns="clicked")), expected
    )
    assert model.evaluate(frame) == program.result("eval", folder, tomorrow)
    assert spate.inspect(model) == program.result("inspect", folder)


def test_predict_writes_a_file_if_asked(model, tomorrow):
    frame = pd.read_csv(tomorrow)
    assert model.predict(frame, out="scores.parquet", keep=["user"])["rows"] == len(frame)
    written = pd.read_parquet("scores.parquet")
    assert written.user.tolist() == frame.user.tolist()
    np.testing.assert_array_equal(written.score, model.predict(frame))
    with pytest.raises(spate.InputError, match="--keep"):
        model.predict(frame, keep="user")


def test_a_skipped_row_keeps_its_place(model, tomorrow):
    frame = pd.read_csv(tomorrow, dtype=str)
    expected = model.predict(frame)
    frame.loc[7, "price"], expected[7] = "dear", np.nan
    with pytest.warns(spate.Notice, match="row 8") as notices:
        scores = model.predict(frame, max_bad_rows=1, progress=False)
    np.testing.assert_allclose(scores, expected, rtol=1e-5)
    assert notices[0].filename == __file__


def test_several_targets_get_a_column_each(clicks):
    model = spate.train(clicks, "clicked", regress="price", **SMALL)
    model.predict(clicks, out="scores.parquet")
    expected = pd.read_parquet("scores.parquet")[["score_clicked", "score_price"]]
    np.testing.assert_array_equal(model.predict(clicks), expected)


def test_a_saved_model_is_the_same_to_score_and_to_continue(model, tomorrow):
    model.save("saved")
    model.save("saved")
    loaded = spate.load("saved")
    loaded.save("saved")
    np.testing.assert_array_equal(loaded.predict(tomorrow), model.predict(tomorrow))
    expected = program.result("train", tomorrow, "--init-from", "saved", "--out", "next")
    assert spate.train(tomorrow, init_from=model, progress=False).digest == expected["digest"]


def test_save_leaves_a_folder_of_other_files_alone(model):
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("keep")
    with pytest.raises(spate.InputError, match="mine"):
        model.save("mine")
    assert program.contents("mine") == {"notes.txt": b"keep"}


def test_a_pickle_outlives_the_temporary_folder(clicks, tomorrow):
    model = spate.train(clicks, **SMALL)
    folder, expected, pickled = Path(model), model.predict(tomorrow), pickle.dumps(model)
    del model
    gc.collect()
    assert not folder.exists()
    np.testing.assert_array_equal(pickle.loads(pickled).predict(tomorrow), expected)


def test_a_model_that_was_saved_over_goes_on_as_itself(clicks, tomorrow):
    first = spate.train(clicks, out="model", **SMALL)
    expected, auc = first.predict(tomorrow), first.evaluate(tomorrow)["auc"]
    for seed in 1, 2:  # after which the folder has none of its files
        later = spate.train(clicks, out="model", seed=seed, **SMALL)
    np.testing.assert_array_equal(first.predict(tomorrow), expected)
    np.testing.assert_allclose(first.predict(pd.read_csv(tomorrow)), expected, atol=1e-6)
    compared = first.evaluate(tomorrow, baseline=later)
    assert compared["auc"] == auc != compared["baseline"]["auc"]
    assert later.evaluate(tomorrow, baseline=first)["baseline"]["auc"] == auc
    first.export_onnx("first.onnx")
    first.save("copy")
    assert spate.load("copy").digest == pickle.loads(pickle.dumps(first)).digest == first.digest
    assert not Path("copy/report.html").exists()  # the folder's is of another model


@pytest.mark.parametrize("columns", [["user", "tags", "age", "price"], ["user"]])
def test_encoded_rows_get_predicts_scores_from_the_exported_graph(clicks, tomorrow, columns):
    def rows(path):
        frame = pd.read_csv(path)
        return frame.assign(tags=frame.country + "=2|" + frame.device + "=1")[["clicked", *columns]]

    model = spate.train(rows(clicks), list=["tags:|:="] * ("tags" in columns), **SMALL)
    assert model.export_onnx("model.onnx")["bytes"] == os.path.getsize("model.onnx")
    (scores,) = onnxruntime.InferenceSession("model.onnx").run(None, model.encode(rows(tomorrow)))
    np.testing.assert_allclose(scores[:, 0], model.predict(rows(tomorrow)), atol=1e-5)


def test_encode_takes_files_too_and_skips_no_row(model, tomorrow):
    frame = pd.read_csv(tomorrow, dtype=str)
    np.testing.assert_equal(model.encode(tomorrow), model.encode(frame))
    frame.loc[2_000, "price"] = "dear"
    with pytest.raises(spate.InputError, match="<table>, row 2001"):
        model.encode(frame)
    with pytest.raises(spate.InputError, match="--max-bad-rows means nothing to encode"):
        model.encode(frame, max_bad_rows=1)


def test_embeddings_are_the_tables_rows_however_the_ids_come(model, clicks):
    users = pd.read_csv(clicks).user.value_counts().index[:3]
    vectors = model.embeddings("user", users)
    table = pd.concat(map(pd.read_feather, Path(model).glob("rows-*")))
    stored = {tuple(weights[:4]) for weights in table.weights}
    assert len(stored & set(map(tuple, vectors))) == 3
    np.testing.assert_array_equal(model.embeddings("user", pa.array(users)), vectors)
    np.testing.assert_array_equal(model.embeddings("user", ["nobody"]), np.zeros((1, 4)))
    hours = model.embeddings("hour", [7, 7.0, "7", np.int8(7)])
    assert hours.any()
    assert (hours == hours[0]).all()
    assert model.embeddings("user", []).shape == (0, 4)
    with pytest.raises(spate.InputError, match='Did you mean "user"'):
        model.embeddings("usr", users)


def test_options_take_pythons_values_and_a_config_file(clicks):
    Path("run.toml").write_text("dim = 2\nlr = 0.5\nout = 'from-config'")
    model = spate.train(
        clicks,
        "clicked",
        config=Path("run.toml"),
        hidden=np.array([8, 4]),
        lr=0.01,
        epochs=np.int64(1),
        ignore="hour,device",
        numeric=[],
        no_header=False,
        weight=None,
        max_table_memory="64MiB",
        progress=False,
    )
    flags = "--dim 2 --lr 0.01 --hidden 8,4 --epochs 1 --ignore hour,device --max-table-memory 64M"
    assert model.digest == program.train(clicks, *flags.split())["digest"]
    assert model.options == spate.load("model").options
    assert Path(model) == Path("from-config").absolute()


@pytest.mark.parametrize(
    ("name", "value"),
    [("dim", 0), ("epochs", 1.5), ("model", "deepfn"), ("label", "clikced"), ("init_from", "none")],
)
def test_a_bad_option_gets_the_command_lines_message(clicks, name, value):
    flag = "--" + name.replace("_", "-")
    with pytest.raises(spate.InputError) as raised:
        spate.train(clicks, **{name: value})
    assert f"spate: {raised.value}\n" == program.refusal("train", clicks, flag, value, "--out", "m")


def test_an_unknown_option_is_never_ignored(clicks, model):
    with pytest.raises(ValueError, match='Did you mean "batch-size"'):
        spate.train(clicks, batchsize=None)
    with pytest.raises(ValueError, match="not an option of spate predict"):
        model.predict(clicks, dim=4)
    with pytest.raises(ValueError, match="--hidden needs a value"):
        spate.train(clicks, hidden=[])


def test_errors_are_also_the_built_in_kinds(clicks):
    with pytest.raises(FloatingPointError) as raised:
        spate.train(clicks, lr=1e30, **SMALL)
    assert isinstance(pickle.loads(pickle.dumps(raised.value)), spate.Diverged)
    with pytest.raises(ValueError, match="does not exist"):
        spate.train(os.fsdecode(b"\xff.csv"))
    with pytest.raises(spate.InputError, match="nowhere"):
        spate.load("nowhere")


def test_rollback_gives_the_model_that_was_replaced(clicks, tomorrow):
    first = spate.train(clicks, label="clicked", epochs=1, out="model")
    second = spate.train(tomorrow, init_from=first, out="model")
    second.save("model")  # the same model again, which displaces nothing
    assert spate.load("model/previous").digest == first.digest
    assert spate.rollback(second).digest == first.digest
    with pytest.raises(spate.InputError, match="already been rolled back"):
        spate.rollback("model")
    assert spate.rollback("model", force=True).digest == second.digest


def test_a_copy_is_private_only_if_its_model_is(clicks):
    def modes(folder):
        return {file.stat().st_mode & 0o777 for file in Path(folder).iterdir()}

    Path("plain").touch()
    spate.train(clicks, label="clicked", epochs=1).save("model")
    assert modes("model") == {Path("plain").stat().st_mode & 0o777}
    Path("model").chmod(0o700)
    spate.load("model").save("copy")
    assert modes("copy") == {0o600}


@pytest.mark.parametrize("address", ["nosuch://bucket/out", Path("nosuch://bucket/out")])
def test_an_address_is_not_taken_for_a_local_folder(address, clicks):
    model = spate.train(clicks, label="clicked", epochs=1)
    for write in [
        lambda: spate.train(clicks, label="clicked", out=address),
        lambda: model.save(address),
        lambda: model.predict(clicks, out=address),
        lambda: model.export_onnx(address),
    ]:
        with pytest.raises(spate.InputError, match="not at an address"):
            write()
    assert os.listdir() == []


def test_an_error_cannot_drive_the_terminal():
    with pytest.raises(spate.InputError) as raised:
        spate.load("a\x1b[2J")
    assert str(raised.value).isprintable()
    assert r"a\x1b[2J" in str(raised.value)


def test_predict_warns_of_a_column_that_is_far_from_trainings(clicks, tomorrow):
    model = spate.train(clicks, model="lr", epochs=1, progress=False)
    rows = pd.read_csv(tomorrow)
    with pytest.warns(spate.Notice, match='column "price" is on another scale'):
        model.predict(rows.assign(price=100 * rows.price), progress=False)
