"""POST /score with FastAPI and ONNX Runtime, for a model of plain IDs and numbers.

It is written for speed: orjson and no validation, one thread, and none of the rules by which Spate
spells a value. GRAPH in the environment is the exported model.
"""

import json
import math
import os

import numpy as np
import onnxruntime
import orjson  # type: ignore[import-not-found, unused-ignore]
from fastapi import FastAPI, Request, Response  # type: ignore[import-not-found, unused-ignore]
from xxhash import xxh3_64_intdigest

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(os.environ["GRAPH"], options)
layout = json.loads(session.get_modelmeta().custom_metadata_map["spate"])
IDS = [(cell["column"], int(cell["seed"], 16)) for cell in layout["keys"]]
NUMBERS = [number["column"] for number in layout["numbers"]]

app = FastAPI()


@app.post("/score")  # type: ignore[untyped-decorator, unused-ignore]
async def score(request: Request) -> Response:
    rows = orjson.loads(await request.body())["rows"]
    cells = [(row[column], seed) for row in rows for column, seed in IDS]
    offsets = np.zeros(len(cells) + 1, np.int64)
    np.cumsum([text is not None for text, _ in cells], out=offsets[1:])
    keys = [xxh3_64_intdigest(text, seed) for text, seed in cells if text is not None]
    numbers = [[math.nan if (x := row[name]) is None else x for name in NUMBERS] for row in rows]
    feed = {
        "keys": np.array(keys, np.uint64).view(np.int64),
        "offsets": offsets,
        "numbers": np.array(numbers, np.float64),
    }
    (scores,) = session.run(None, feed)
    body = orjson.dumps({"scores": scores.ravel()}, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, media_type="application/json")
