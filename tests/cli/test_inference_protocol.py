"""The Open Inference Protocol, through Triton's own client on its defaults."""

import contextlib
import sys
from pathlib import Path

sys.path.insert(0, str(Path(sys.prefix, "clients")))  # where ./dev test has installed it

import grpc
import numpy as np
import pytest
import tritonclient.grpc
import tritonclient.http
from made_logs import by_user
from program import read_rows, scores, train, write_rows
from serving import Served
from tritonclient.grpc import service_pb2
from tritonclient.utils import InferenceServerException, np_to_triton_dtype


class Triton:
    def __init__(self, library, served, name):
        self.library, self.served, self.name = library, served, name
        port = served.grpc_port if library is tritonclient.grpc else served.port
        self.client = library.InferenceServerClient(f"127.0.0.1:{port}")

    def infer(self, columns, name=None, how=(), **options):
        inputs = []
        for column, values in columns.items():
            values = np.asarray(values, None if isinstance(values, np.ndarray) else object)
            inputs.append(
                self.library.InferInput(column, values.shape, np_to_triton_dtype(values.dtype))
            )
            inputs[-1].set_data_from_numpy(values, **dict(how))
        return self.client.infer(name or self.name, inputs, **options)

    def scores(self, columns, **options):
        return self.infer(columns, **options).as_numpy("score")

    def metadata(self):
        as_json = {"as_json": True} if self.library is tritonclient.grpc else {}
        return self.client.get_model_metadata(self.name, **as_json)


@pytest.fixture(params=[tritonclient.http, tritonclient.grpc], ids=["http", "grpc"])
def serve(request, cluster):
    def start(model, *flags):
        served = Served(cluster, model, "--grpc", "127.0.0.1:0", *flags)
        triton = Triton(request.param, served, Path(model).name)
        cluster.enter_context(contextlib.closing(triton.client))
        return triton

    return start


def columns_of(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


def test_health_and_metadata(serve, model):
    triton = serve(model)
    assert triton.client.is_server_live()
    assert triton.client.is_server_ready()
    assert triton.client.is_model_ready("model")
    assert triton.client.is_model_ready("model", "1")
    assert not triton.client.is_model_ready("other")
    assert "spate" in str(triton.client.get_server_metadata())
    metadata = triton.metadata()
    assert metadata["versions"] == [triton.served.digest()]
    types = {tensor["name"]: tensor["datatype"] for tensor in metadata["inputs"]}
    assert (len(types), types["user"], types["price"]) == (10, "BYTES", "FP64")
    assert [(tensor["name"], tensor["datatype"]) for tensor in metadata["outputs"]] == [
        ("score", "FP32")
    ]


def test_scores_are_those_of_predict_in_any_type_and_shape(serve, model, tomorrow):
    triton, expected = serve(model), scores(model, tomorrow)
    columns = columns_of(read_rows(tomorrow))
    found = triton.scores(columns)
    assert (found.dtype, found.shape) == (np.float32, (3000,))
    np.testing.assert_allclose(found, expected, atol=1e-6)

    typed = {
        "hour": np.array(columns["hour"], np.uint8),
        "position": np.array(columns["position"], np.int64).reshape(-1, 1),
        "price": np.array(columns["price"], np.float32),
        "age": np.array([float(age or "nan") for age in columns["age"]]),
        "user": np.array(columns["user"], object).reshape(-1, 1),
    }
    wanted = [triton.library.InferRequestedOutput("score")]
    np.testing.assert_array_equal(triton.scores(columns | typed, outputs=wanted), found)
    np.testing.assert_array_equal(
        triton.scores(columns | {"user": ["u1"]}), triton.scores(columns | {"user": ["u1"] * 3000})
    )


def test_tensors_may_be_json_or_typed_contents(cluster, model, tomorrow):
    served = Served(cluster, model, "--grpc", "127.0.0.1:0")
    rows = read_rows(tomorrow)[:5]
    columns = columns_of(rows) | {"price": np.array([row["price"] for row in rows], float)}
    wanted = [tritonclient.http.InferRequestedOutput("score", binary_data=False)]
    answer = Triton(tritonclient.http, served, "model").infer(
        columns, how={"binary_data": False}, outputs=wanted, request_id="r7"
    )
    assert answer.get_response()["id"] == "r7"
    assert answer.get_output("score")["data"] == pytest.approx(served.scores(rows))

    call = service_pb2.ModelInferRequest(model_name="model")
    for name, values in columns.items():
        if name == "price":
            call.inputs.add(name=name, datatype="FP64", shape=[5]).contents.fp64_contents.extend(
                values
            )
        else:
            call.inputs.add(name=name, datatype="BYTES", shape=[5]).contents.bytes_contents.extend(
                map(str.encode, values)
            )
    with Triton(tritonclient.grpc, served, "model").client as client:
        reply = client._client_stub.ModelInfer(call)
    assert np.frombuffer(reply.raw_output_contents[0], np.float32) == pytest.approx(
        served.scores(rows)
    )


def test_a_second_dimension_is_a_list_and_a_folders_name_may_be_odd(serve):
    tags = [[f"t{i % 5}", f"u{i % 3}" if i % 2 else ""] for i in range(400)]
    write_rows(
        "rows.csv",
        [
            {"clicked": int(i % 5 == 0), "tags": "|".join(filter(None, two))}
            for i, two in enumerate(tags)
        ],
    )
    train("rows.csv", "--list", "tags:|", "--epochs", 1, out="my modèle")
    np.testing.assert_allclose(
        serve("my modèle").scores({"tags": tags}), scores("my modèle", "rows.csv"), atol=1e-6
    )


def test_a_bad_call_says_what_is_wrong(serve, model, tomorrow):
    triton, columns = serve(model), columns_of(read_rows(tomorrow)[:3])
    for message, changes, options in [
        ('row 2: column "price" has "dear"', {"price": ["1", "dear", "2"]}, {}),
        ('input "price" has 2 rows', {"price": ["1", "2"]}, {}),
        (r"the shape \[3, 1, 1\]", {"price": np.ones((3, 1, 1))}, {}),
        ('of type "FP16"', {"price": np.ones(3, np.float16)}, {}),
        ('no model "other"', {}, {"name": "other"}),
        ('version "7"', {}, {"model_version": "7"}),
        ('no output "logit"', {}, {"outputs": [triton.library.InferRequestedOutput("logit")]}),
    ]:
        with pytest.raises(InferenceServerException, match=message):
            triton.infer(columns | changes, **options)
    with pytest.raises(InferenceServerException, match='column "user", which no row has'):
        triton.infer({name: values for name, values in columns.items() if name != "user"})


def test_a_small_message_of_very_many_tensors_or_values_is_refused(cluster, model):
    served = Served(cluster, model, "--grpc", "127.0.0.1:0")
    tensors, values = (service_pb2.ModelInferRequest(model_name="model") for _ in range(2))
    for _ in range(100_000):
        tensors.inputs.add()
    values.inputs.add(name="user").contents.bool_contents.extend([True] * 5_000_000)
    with Triton(tritonclient.grpc, served, "model").client as client:
        for call, message in (tensors, "more inputs than"), (values, "more values than"):
            with pytest.raises(grpc.RpcError, match=message):
                client._client_stub.ModelInfer(call)


def test_binary_data_that_is_not_as_its_header_says_is_refused(cluster, model):
    served = Served(cluster, model)

    def refused(size, data, length=None, shape="[1]"):
        head = f'{{"inputs":[{{"name":"user","datatype":"BYTES","shape":{shape},'
        head += f'"parameters":{{"binary_data_size":{size}}}}}]}}'
        headers = {"Inference-Header-Content-Length": str(length or len(head))}
        return served.refusal(head.encode() + data, "/v2/models/model/infer", headers=headers)

    assert "has only 5 more" in refused(9, b"\1\0\0\0a")
    assert "ends within its value 1" in refused(5, b"\xff\xff\xff\xffa")
    assert "no input claims" in refused(5, b"\1\0\0\0ab")
    assert "but the body has" in refused(5, b"", length=10**6)
    assert "the shape" in refused(0, b"", shape="[4294967296, 4294967296]")
    assert "the shape" in refused(5, b"\1\0\0\0a", shape="[-1, -1]")


def test_a_token_guards_all_but_health(serve, model, tomorrow):
    Path("token").write_text("sesame")
    triton, columns = serve(model, "--token-file", "token"), columns_of(read_rows(tomorrow)[:3])
    assert triton.client.is_server_ready()
    for call in triton.metadata, lambda: triton.infer(columns):
        with pytest.raises(InferenceServerException, match="token"):
            call()
    assert len(triton.scores(columns, headers={"authorization": "Bearer sesame"})) == 3


def test_a_recommender_takes_a_history(serve, sasrec, log):
    triton, history = serve(sasrec), by_user(read_rows(log))["u1"]
    expected = triton.served.ask("/recommend", {"history": history, "top": 4})
    answer = triton.infer({"item": history, "top": np.array([4])})
    assert [item.decode() for item in answer.as_numpy("item")] == expected["items"]
    assert answer.as_numpy("score") == pytest.approx(expected["scores"])
