"""Ranking the rows of a request."""

import math
from pathlib import Path

import pytest
from exported import assert_onnx_scores_alike
from made_logs import requests
from program import refusal, result, scores, write_rows

RANKED = ["--rank", "grade", "--group", "request"]
SMALL = ["--hidden", 8, "--dim", 4, "--epochs", 2, "--precision", "fp32"]


def ndcg_of(rows, found):
    groups = {}
    for row, score in zip(rows, found, strict=True):
        groups.setdefault(row["request"], []).append((score, row["grade"]))

    def gain(order):
        return sum((2**grade - 1) / math.log2(i + 2) for i, (_, grade) in enumerate(order[:10]))

    return sum(
        gain(sorted(own, reverse=True)) / gain(sorted(own, key=lambda row: -row[1]))
        for own in groups.values()
    ) / len(groups)


def test_grades_are_ranked_within_requests_whose_rows_lie_anywhere():
    later = requests(seed=1)
    valid = write_rows("later.csv", later)
    trained = result("train", write_rows("log.csv", requests()), *RANKED, "--out", "model")
    assert trained["valid_rows"] % 8 == 0
    assert trained["ndcg"] > 0.9
    assert "NDCG at 10" in Path("model/report.html").read_text()
    expected = ndcg_of(later, scores("model", valid))
    assert expected > 0.92
    assert result("eval", "model", valid)["ndcg"] == pytest.approx(expected, abs=1e-4)
    assert_onnx_scores_alike("model", valid)

    night = result("train", "log.csv", "--init-from", "model", "--out", "next", "--valid", valid)
    assert night["ndcg"] == pytest.approx(ndcg_of(later, scores("next", valid)), abs=1e-4)


def test_yes_and_no_are_ranked_too_and_keep_their_probabilities():
    rows = [{**row, "grade": "yes" if row["grade"] else "no"} for row in requests()]
    trained = result("train", write_rows("log.csv", rows), *RANKED, "--out", "model")
    assert trained["ndcg"] > 0.93
    assert trained["calibration"] == pytest.approx(1, abs=0.15)


def test_the_qid_of_libsvm_is_a_group():
    lines = [f"{row['grade']} qid:{row['request']} 1:{row['quality']} 2:1\n" for row in requests()]
    Path("log.svm").write_text("".join(lines))
    assert result("train", "log.svm", "--rank", "label", "--out", "model")["ndcg"] > 0.9
    assert result("eval", "model", "log.svm")["ndcg"] > 0.9


def test_ranks_and_a_device_learn_what_one_process_does():
    flags = [write_rows("log.csv", requests()), *RANKED, *SMALL]
    expected = result("train", *flags, "--out", "one")
    for name, more, ranks in [("sim", ["--device", "sim"], None), ("ranks", [], 2)]:
        found = result("train", *flags, *more, "--out", name, ranks=ranks)
        assert found["ndcg"] == pytest.approx(expected["ndcg"], abs=2e-3)
        assert scores(name, "log.csv") == pytest.approx(scores("one", "log.csv"), abs=2e-3)


@pytest.mark.parametrize(
    ("rows", "flags", "cause"),
    [
        ("2,a,1\n0,a,2\n", RANKED[:2], "--rank needs --group"),
        ("2,a,1\n0,a,2\n", RANKED[2:], "--group is for ranking"),
        ("2,a,1\n-1,a,2\n", RANKED, "grades below 0"),
        ("2,a,1\n0,b,2\n", RANKED, "a group of its own"),
        ("2,a,1\n0,,2\n", RANKED, "line 3"),
        pytest.param("2,a,1\n0,a,2\n" * 50_001, RANKED, "limit of 100,000", id="vast"),
    ],
)
def test_bad_input_is_refused_with_its_cause(rows, flags, cause):
    Path("log.csv").write_text("grade,request,x\n" + rows)
    assert cause in refusal("train", "log.csv", *flags, "--out", "model")
