"""Options, and what a mistake in them or in the input is told."""

import re
import shutil
from pathlib import Path

import pytest
from program import contents, refusal, result, run, train


@pytest.mark.parametrize(
    "name", ["train", "eval", "predict", "rollback", "inspect", "synth", "demo"]
)
def test_each_command_has_help_with_an_example(name):
    assert name in run("--help").stdout
    assert f"For example: spate {name}" in run(name, "--help").stdout


def test_help_starts_with_the_everyday_flags_and_has_each_flag_once():
    shown = run("train", "--help").stdout
    flags = re.findall(r"^ {10}(--[\w-]+)", shown, re.MULTILINE)
    assert flags[:4] == ["--out", "--label", "--user", "--item"]
    assert {"--epochs", "--init-from", "--device", "--json"} <= set(flags[:20])
    assert "--pool-fill" in flags
    assert len(flags) == len(set(flags))
    assert "(default: 16; 128 for sasrec" in " ".join(shown.split())


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("trian", 'Did you mean "train"?'),
        ("train a.csv --out m --epoch 3", 'Did you mean "--epochs"?'),
        ("train a.csv --out m --model deepmf", 'Did you mean "deepfm"?'),
        ("train a.csv --out m --epochs 0", "--epochs takes a whole number from 1"),
        ("train a.csv --out m --lr nan", "--lr takes a number above 0"),
        ("train a.csv --out m --hidden 8,,4", "--hidden takes a whole number"),
        ("train a.csv --out m --max-table-memory 512", "such as 512MiB"),
        ("train a.csv --out m --device gpu", "one of cpu, cuda, sim"),
        ("train a.csv --out m", "a.csv"),
        ("train a.csv", "--out"),
        ("train --out m", "no data"),
        ("train --out m --valid t.csv a.csv", "--valid takes every file after it"),
        ("train --config .", "is a folder"),
        ("train --config job.toml", "Check the path given to --config"),
        ("eval", "MODEL"),
        ("eval nowhere a.csv", "nowhere"),
        ("predict m a.csv --json", "--out"),
    ],
)
def test_bad_usage(arguments, told):
    assert told in refusal(*arguments.split())
    assert not Path("m").exists()


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("", ["empty"]),
        ("clicked,user\n", ["no rows"]),
        ("click,user\n1,a\n0,b\n", ['Did you mean "click"?']),
        ("clicked,user\n1,a\n0,b\n1,c,d\n0,e\n", ["line 4", "--max-bad-rows"]),
        ("clicked,user\n1,a\n0,b\n2,c\n", ["line 4", '"2"', "--positive"]),
    ],
)
def test_bad_input(text, told):
    Path("bad.csv").write_text(text)
    message = refusal("train", "bad.csv", "--label", "clicked", "--out", "m")
    assert all(part in message for part in ["bad.csv", *told])
    assert not Path("m").exists()


def test_a_config_file_gives_any_option_and_flags_win(clicks):
    Path("job.toml").write_text(
        f'data = ["{clicks}"]\nlabel = "clicked"\nout = "model"\n'
        'epochs = 1\nhidden = [8, 4]\nbatch_size = 100\nlr = 0.01\nignore = "age,price"\n'
    )
    from_file = result("train", "--config", "job.toml", "--batch-size", 200)
    flags = [
        "--epochs",
        1,
        "--hidden",
        "8,4",
        "--batch-size",
        200,
        "--lr",
        0.01,
        "--ignore",
        "age,price",
    ]
    assert from_file["digest"] == train(clicks, *flags)["digest"]


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("dim = 8\nbatchsize = 3\n", ["line 2", 'Did you mean "batch-size"?']),
        ('dim = "wide"\n', ["line 1", "whole number"]),
        ("[model]\ndim = 8\n", ["line 1", "top level"]),
        ("dim = \n", ["line 1"]),
    ],
)
def test_a_mistake_in_a_config_file(text, told):
    Path("job.toml").write_text(text)
    message = refusal("train", "--config", "job.toml")
    assert all(part in message for part in ["job.toml", *told])


def test_a_config_file_may_be_a_pipe():
    assert result("synth", "--config", "/dev/stdin", input='rows = 7\nout = "x"\n')["rows"] == 7


def test_a_trace_never_replaces_the_data_or_the_model(model, tomorrow):
    shutil.copy(tomorrow, "rows.csv")
    shutil.copytree(model, "m")
    assert "not a trace" in refusal("train", "rows.csv", "--out", "new", "--trace", "rows.csv")
    assert "not a trace" in refusal("eval", "m", "rows.csv", "--trace", "m/model.json")
    assert Path("rows.csv").read_text() == tomorrow.read_text()
    assert contents("m") == contents(model)


@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_a_pool_limit_a_little_above_the_peak_is_enough(device, clicks):
    flags = ["--epochs", 1, "--device", device, "--model", "fm", "--batch-size", 4400, "--dim", 200]
    peak = train(clicks, *flags)["peak_bytes"]["host" if device == "cpu" else "device 0"]
    train(clicks, *flags, "--pool-limit", round(1.18 * peak / 2**20))


@pytest.mark.parametrize("address", ["nosuch://user:secret@bucket/out", "nosuch:/bucket/out"])
def test_an_address_is_not_taken_for_a_local_folder(address, model, tomorrow):
    Path("job.toml").write_text(f'out = "{address}"')
    for words in [
        ["train", tomorrow, "--label", "clicked", "--out", address],
        ["train", tomorrow, "--label", "clicked", "--config", "job.toml"],
        ["train", tomorrow, "--label", "clicked", "--out", "model", "--trace", address],
        ["predict", model, tomorrow, "--out", address],
        ["eval", model, tomorrow, "--report", address],
        ["export", model, "--onnx", address],
        ["server", "--listen", "127.0.0.1:0", "--dir", address],
        ["synth", "--out", address],
        ["demo", "--out", address],
    ]:
        message = refusal(*words)
        assert "not at an address (nosuch://...)" in message
        assert "secret" not in message
    assert list(contents(".")) == ["job.toml"]


def test_a_folder_whose_name_ends_in_a_colon_can_still_be_named():
    Path("run:").mkdir()
    assert result("synth", "--rows", 10, "--out", "./run:/log.csv")["rows"] == 10
