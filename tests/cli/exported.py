"""An exported graph, as the example client runs it."""

import sys
from pathlib import Path

import onnxruntime
import pytest
from program import read_rows, result, scores

sys.path.append(str(Path(__file__).resolve().parents[2] / "examples"))
from onnx_client import Client


def assert_onnx_scores_alike(model, data):
    result("export", model, "--onnx", "model.onnx")
    client = Client(onnxruntime.InferenceSession("model.onnx"))
    rows, expected = read_rows(data), scores(model, data)
    assert client.score(rows)[:, 0] == pytest.approx(expected, abs=1e-5)
    assert client.score(rows[-1:])[:, 0] == pytest.approx(expected[-1:], abs=1e-5)
