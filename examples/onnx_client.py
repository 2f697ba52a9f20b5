"""Score a CSV file with an exported model, using ONNX Runtime and no part of Spate.

    python onnx_client.py model.onnx rows.csv

It follows docs/serving.md, for numbers with a decimal point and no unit, times in ISO 8601, and
lists whose items do not hold their separator.
"""

import csv
import json
import math
import re
import sys
import unicodedata
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from decimal import Decimal
from itertools import groupby
from typing import Any

import numpy as np
import onnxruntime
import xxhash

Entry = Mapping[str, Any]  # of "keys" or "numbers" in the file's metadata

SPACES = " \t\r\n"
MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "\\n"}
NULLS = {"\\N", "NULL", "null", "NaN", "nan", "<NA>", "#N/A"}
TRUTHS = dict.fromkeys(["true", "yes", "1", "t", "y"], True)
TRUTHS |= dict.fromkeys(["false", "no", "0", "f", "n"], False)
UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
NUMERAL = r"-?(0|[1-9][0-9]*)(\.[0-9]+([eE][+-]?[0-9]+)?|[eE][+-][0-9]+)?"
HAN = r"([\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003ffff])"


def trim(text: str) -> str:
    inner = text.strip(SPACES)
    hidden_quotes = re.fullmatch(r'".*"', inner, re.DOTALL) and text[0] in SPACES
    return inner[1:-1] if hidden_quotes else inner


def spell_literally(text: str) -> str:
    text = trim(text)
    if text.isascii() and text.lower() in ("true", "false"):
        return text.lower()
    whole = re.fullmatch(r"([+-]?(?:0|[1-9][0-9]*))\.0+", text)
    return whole[1] if whole else text


def spell_numeral(text: str) -> str:
    if "e" in text.lower() and math.isfinite(number := float(text)):
        text = str(int(number)) if number.is_integer() else f"{Decimal(repr(number)):f}"
    text = text.rstrip("0").rstrip(".") if re.fullmatch(r"-?\d+\.\d+", text) else text
    return "0" if text == "-0" else text


def spell_id(text: str, spelling: str = "text") -> str:
    text = spell_literally(text)
    if spelling in ("literal", "words"):
        return text
    if text in NULLS if spelling == "text" else text.lower() in MISSING:
        return ""
    if re.fullmatch(UUID, text.lower()):
        return text.lower()
    if spelling != "text" and re.fullmatch(NUMERAL, text):
        text = spell_numeral(text)
    if "/" in spelling and text.lower() in TRUTHS:
        yes, no = spelling.split("/")
        return yes if TRUTHS[text.lower()] else no
    return text


def read_number(text: str, spelling: str = "number") -> float:
    text = trim(text).lower()
    if "/" in spelling and text in TRUTHS:
        return float(TRUTHS[text])
    return math.nan if text in MISSING else float(text)


def spell_integer(text: str, spelling: str = "number") -> str:
    if re.fullmatch(r"-?[0-9]+", spell_literally(text)):
        return spell_literally(text)
    number = read_number(text, spelling)
    return "" if math.isnan(number) else repr(number).removesuffix(".0")


def key_of(spelling: str, seed: int) -> int:
    digest = xxhash.xxh3_64_digest(spelling.encode(), seed)
    return int.from_bytes(digest, "big", signed=True)


def read_time(text: str) -> float:
    if trim(text).lower() in MISSING or spell_id(text) == "0":
        return math.nan
    moment = datetime.fromisoformat(trim(text))
    return (moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)).timestamp()


def words_of(text: str) -> list[str]:
    if not spell_id(text):
        return []
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", text).casefold())
    runs = groupby(re.sub(HAN, r" \1 ", text), lambda c: unicodedata.category(c)[0] in "LMN")
    return ["".join(run) for is_word, run in runs if is_word]


def split(text: str, entry: Entry) -> list[tuple[str, float]]:
    """A cell's items, and their weights."""
    if entry["kind"] == "text":
        return [(word, 1.0) for word in words_of(text)]
    brackets = ["[]"] if entry["spelling"] == "literal" else ["[]", "{}", "()"]
    printed = trim(text)[:1] + trim(text)[-1:] in brackets
    separator = entry["separator"] or ("," if entry["is_list"] and printed else "")
    if not separator:
        return [(text, 1.0)]
    text = trim(text)
    items = []
    for part in (text[1:-1] if printed else text).split(separator):
        item, weight = trim(part), "1"
        if printed and re.fullmatch(r"'.*'|\".*\"", item):
            item = item[1:-1]
        if entry.get("weight_separator") and entry["weight_separator"] in item:
            item, weight = item.rsplit(entry["weight_separator"], 1)
        items.append((item, float(weight)))
    return items


def cell_of(row: Mapping[str, str], entry: Mapping[str, Any]) -> str:
    if entry["presence"] == "required":
        return row[entry["column"]]
    return row.get(entry["column"], "") if entry["presence"] == "optional" else ""


class Client:
    def __init__(self, session: onnxruntime.InferenceSession) -> None:
        self.session = session
        self.about = json.loads(session.get_modelmeta().custom_metadata_map["spate"])

    def encode(self, rows: Sequence[Mapping[str, str]]) -> dict[str, Any]:
        keys, weights, offsets, numbers = [], [], [0], []
        for row in rows:
            for entry in self.about["keys"]:
                spell = spell_integer if entry["kind"] == "integer" else spell_id
                for item, weight in split(cell_of(row, entry), entry):
                    if spelling := spell(item, entry["spelling"]):
                        keys.append(key_of(spelling, int(entry["seed"], 16)))
                        weights.append(weight)
                offsets.append(len(keys))
            for entry in self.about["numbers"]:
                if entry["item"] == 0:
                    items = split(cell_of(row, entry), entry)
                text = items[entry["item"] if len(items) > 1 else 0][0]
                is_time = entry["kind"] == "time"
                numbers.append(read_time(text) if is_time else read_number(text, entry["spelling"]))
        inputs = {
            "keys": np.array(keys, np.int64),
            "offsets": np.array(offsets, np.int64),
            "weights": np.array(weights, np.float32),
            "numbers": np.array(numbers, np.float64).reshape(len(rows), len(self.about["numbers"])),
        }
        return {wanted.name: inputs[wanted.name] for wanted in self.session.get_inputs()}

    def score(self, rows: Sequence[Mapping[str, str]]) -> Any:
        return self.session.run(["scores"], self.encode(rows))[0]


def main() -> None:
    model, data = sys.argv[1:]
    client = Client(onnxruntime.InferenceSession(model))
    with open(data, newline="", encoding="utf-8") as file:
        np.savetxt(sys.stdout, client.score(list(csv.DictReader(file))), "%.7g", ",")


if __name__ == "__main__":
    main()
