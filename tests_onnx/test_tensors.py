"""Tensors in each encoding, and in other files."""

import os

import ndops
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_support import BFLOAT16, check, load, make_model, node, run, sample

INTEGERS = [f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = ["bool", *INTEGERS, "float16", "float32", "float64", BFLOAT16]


def giving(*tensors):
    """A model whose outputs are its initializers."""
    model = make_model([], {}, [])
    model.graph.initializer.extend(tensors)
    model.graph.output.extend(helper.make_tensor_value_info(t.name, t.data_type, None) for t in tensors)
    return model


def extremes(dtype):
    if dtype in INTEGERS:
        return np.array([[np.iinfo(dtype).min, 1, 2], [3, 4, np.iinfo(dtype).max]], dtype)
    return np.array([[-1.5, 0, 2], [np.inf, 0.25, -7]]).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_raw_and_typed_fields_give_the_same_elements(dtype):
    values = extremes(dtype)
    raw = numpy_helper.from_array(values, "raw")
    typed = helper.make_tensor("typed", raw.data_type, values.shape, values.ravel())
    assert raw.raw_data and not typed.raw_data
    check(giving(raw, typed), {}, [values, values], rtol=0, atol=0)
    check(make_model([node("Constant", [], ["y"], value=raw)], {}, ["y"]), {}, [values], rtol=0, atol=0)


def test_tensors_may_be_empty_or_of_rank_0():
    arrays = [np.zeros((2, 0), "float32"), np.array(3, "int16")]
    check(giving(*map(numpy_helper.from_array, arrays, "ab")), {}, arrays)


def test_any_bool_but_zero_is_true():
    raw = TensorProto(name="raw", data_type=TensorProto.BOOL, dims=[3], raw_data=b"\0\2\xff")
    typed = TensorProto(name="typed", data_type=TensorProto.BOOL, dims=[3], int32_data=[0, 256, -1])
    assert [y.view("uint8").tolist() for y in run(giving(raw, typed), {})] == [[0, 1, 1]] * 2


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dims": [3], "raw_data": b"\0" * 8}, "holds 8 bytes, but float32.3. takes 12"),
        ({"dims": [3], "float_data": [1, 2]}, "holds 2 elements"),
        ({"dims": [2**40]}, "holds 0 elements"),
        ({"dims": [1], "int32_data": [1]}, "holds 0 elements"),
        ({"dims": [-1]}, ""),
        ({"dims": [2**62, 2**62]}, ""),
        ({"dims": [1] * 33, "float_data": [1]}, "32"),
        ({"dims": [1], "float_data": [1], "segment": {"begin": 0, "end": 1}}, "segment"),
    ],
)
def test_a_tensor_that_contradicts_itself_is_named(fields, message):
    with pytest.raises(ndops.Error, match=f"tensor 'w': .*{message}") as caught:
        load(giving(TensorProto(name="w", data_type=TensorProto.FLOAT, **fields)))
    assert caught.value.code == ndops.ErrorCode.FILE_ERROR


@pytest.mark.parametrize(
    ("attribute", "expected"),
    [
        ({"value_int": -3}, np.array(-3, "int64")),
        ({"value_float": 0.5}, np.array(0.5, "float32")),
        ({"value_ints": [1, 2**40]}, np.array([1, 2**40], "int64")),
        ({"value_floats": [1.5, 2.0]}, np.array([1.5, 2], "float32")),
    ],
)
def test_a_constant_may_be_a_plain_attribute(attribute, expected):
    check(make_model([node("Constant", [], ["y"], **attribute)], {}, ["y"]), {}, [expected])


def sparse(values, indices, shape):
    tensors = numpy_helper.from_array(values, "s"), numpy_helper.from_array(np.array(indices, "int64"))
    return helper.make_sparse_tensor(*tensors, shape)


def with_sparse(tensor):
    model = make_model([], {}, {"s": (helper.tensor_dtype_to_np_dtype(tensor.values.data_type), None)})
    model.graph.sparse_initializer.append(tensor)
    return model


@pytest.mark.parametrize("dtype", ["float32", "int8", "bool"])
@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_tensor_becomes_dense(indices, dtype):
    tensor = sparse(np.array([7, 9], dtype), indices, [2, 3])
    expected = [np.array([[0, 7, 0], [0, 0, 9]], dtype)]
    check(with_sparse(tensor), {}, expected)
    check(make_model([node("Constant", [], ["y"], sparse_value=tensor)], {}, {"y": expected[0]}), {}, expected)


def test_a_sparse_tensor_may_have_no_values():
    check(with_sparse(sparse(np.zeros(0, "float32"), [], [2])), {}, [np.zeros(2, "float32")])


def test_opening_a_model_doesnt_make_its_sparse_tensors_dense():
    graph = load(with_sparse(sparse(np.ones(1, "float32"), [3], [2**20, 2**20])))
    assert sum(weight.size for weight in graph.weights.values()) == 2


@pytest.mark.parametrize("indices", [[1, 6], [-1, 0], [[0, 3], [1, 0]], [1], [[0, 0, 0], [0, 0, 1]]])
def test_a_sparse_tensors_indices_are_checked(indices):
    with pytest.raises(ndops.Error, match=r"tensor 's': its ind"):
        load(with_sparse(sparse(np.ones(2, "float32"), indices, [2, 3])))


# ---- External data

VALUES = np.arange(6, dtype="float32")


def external(name="w", dims=(6,), data_type=TensorProto.FLOAT, **entries):
    data = [{"key": key, "value": str(value)} for key, value in entries.items()]
    return TensorProto(name=name, data_type=data_type, dims=dims, data_location="EXTERNAL", external_data=data)


@pytest.fixture
def folder(tmp_path):
    """A model's folder, with VALUES in a file inside it and in one beside it."""
    (tmp_path / "model" / "sub").mkdir(parents=True)
    (tmp_path / "model-other").mkdir()
    for name in ("model/data", "model/sub/data", "model-other/data"):
        (tmp_path / name).write_bytes(VALUES.tobytes())
    return tmp_path / "model"


def open_in(folder, *tensors):
    (folder / "m.onnx").write_bytes(giving(*tensors).SerializeToString())
    return ndops.load(folder / "m.onnx")


@pytest.mark.parametrize("one_file", [True, False])
def test_a_model_that_onnx_saved_with_external_data_runs(tmp_path, one_file):
    x, w, c = sample(2, 3), sample(3, seed=1), sample(2, 1, seed=2)
    nodes = [node("Constant", [], ["c"], value=c), node("Mul", ["x", "w"], ["p"]), node("Add", ["p", "c"], ["y"])]
    model = make_model(nodes, {"x": x}, ["y"], {"odd": np.ones(3, "uint8"), "w": w})
    options = {"all_tensors_to_one_file": one_file, "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, **options)
    graph = ndops.load(tmp_path / "m.onnx")
    for path in tmp_path.iterdir():
        path.write_bytes(b"")
    np.testing.assert_allclose(run(graph, {"x": x})[0], x * w + c, rtol=1e-6)


@pytest.mark.parametrize("offset", [0, 1, 4, 4096])
def test_external_data_may_start_at_any_offset_and_be_shared(folder, offset):
    (folder / "data").write_bytes(b"\xff" * offset + VALUES.tobytes() + b"\xff")
    tied = [external(f"w{k}", [2, 3], location="data", offset=offset) for k in range(4)]
    results = run(open_in(folder, external(location="data", offset=offset, length=24), *tied), {})
    assert [y.tolist() for y in results] == [VALUES.tolist()] + [VALUES.reshape(2, 3).tolist()] * 4


@pytest.mark.parametrize("location", ["sub/data", "./data", "sub/../data", "link"])
def test_external_data_may_lie_anywhere_in_the_models_folder(folder, location):
    (folder / "link").symlink_to("sub/data")
    assert run(open_in(folder, external(location=location)), {})[0].tolist() == VALUES.tolist()


def test_a_model_may_be_opened_by_its_bare_name(folder, monkeypatch):
    open_in(folder, external(location="data"))
    monkeypatch.chdir(folder)
    assert run(ndops.load("m.onnx"), {})[0].tolist() == VALUES.tolist()


def test_a_model_and_its_data_may_both_be_links_into_a_download_cache(folder, tmp_path):
    (folder / "m.onnx").write_bytes(giving(external(location="weights")).SerializeToString())
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot" / "model.onnx").symlink_to(folder / "m.onnx")
    (tmp_path / "snapshot" / "weights").symlink_to(folder / "data")
    assert run(ndops.load(tmp_path / "snapshot" / "model.onnx"), {})[0].tolist() == VALUES.tolist()


@pytest.mark.parametrize(
    "location", ["../model-other/data", "sub/../../model-other/data", "../absent", "{}/data", "file", "dir/data"]
)
def test_external_data_cant_leave_the_models_folder(folder, location):
    (folder / "file").symlink_to("../model-other/data")
    (folder / "dir").symlink_to("../model-other")
    with pytest.raises(ndops.Error, match=r"m\.onnx.*tensor 'w'.*outside the model's folder"):
        open_in(folder, external(location=location.format(folder)))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({}, "no valid location"),
        ({"location": "data\0x"}, "no valid location"),
        ({"location": "absent"}, "absent.*No such file"),
        ({"location": "sub"}, "directory"),
        ({"location": "pipe"}, "not a regular file"),
        ({"location": "data", "offset": 4}, "24 bytes from offset 4 of 'data', which has only 24"),
        ({"location": "data", "offset": 2**63 - 1}, "which has only 24"),
        ({"location": "data", "offset": 2**64}, "offset must be a number"),
        ({"location": "data", "offset": -4}, "offset must be a number"),
        ({"location": "data", "offset": "0x0"}, "offset must be a number"),
        ({"location": "data", "length": 20}, "has 20 bytes"),
    ],
)
def test_faulty_external_data_is_explained(folder, entries, message):
    os.mkfifo(folder / "pipe")
    with pytest.raises(ndops.Error, match=f"tensor 'w'.*{message}"):
        open_in(folder, external(**entries))


def test_overlapping_tensors_cant_multiply_a_files_size(folder):
    tensors = [external(f"w{k}", [4], location="data", offset=k) for k in (1, 2, 3)]
    with pytest.raises(ndops.Error, match="overlaps other tensors"):
        open_in(folder, *tensors)


def test_a_model_from_memory_cant_have_external_data(folder, monkeypatch):
    monkeypatch.chdir(folder)
    with pytest.raises(ndops.Error, match="a model from memory"):
        load(giving(external(location="data")))
