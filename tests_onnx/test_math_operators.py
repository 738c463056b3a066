"""The numeric operators against ONNX Runtime."""

import functools
from dataclasses import replace

import ndops
import numpy as np
import pytest
from math_cases import FLOATS, MAKERS, Case, Draw, code_of
from onnx_support import BFLOAT16, DRAWS, assert_outputs, load

TOLERANCES = {"float16": 4e-3, "float32": 2e-5, "float64": 1e-6}  # the runtime has float32 constants in float64 code


def assert_close(got, wanted, case, tolerance=None):
    tolerance = tolerance or TOLERANCES.get(got.dtype.name, 0)
    # Where terms cancel, the error is relative to them.
    sums = case.op in ("MatMul", "Gemm", "Einsum", "Sum", "DFT", "STFT")
    try:
        assert_outputs([got], [wanted], tolerance, tolerance * (float(np.abs(wanted).max(initial=1)) if sums else 1))
    except AssertionError as error:
        error.add_note(str(case))
        raise


@pytest.mark.parametrize("op", MAKERS)
def test_an_operator_agrees_with_onnx_runtime(op):
    draw = Draw(0)
    for _ in range(DRAWS):
        case = MAKERS[op](draw.begin(op))
        constants = [k for k in range(len(case.inputs)) if draw.coin()]
        for got, wanted in zip(case.run(constants), case.expected(), strict=True):
            assert_close(got, wanted, case)


@pytest.mark.parametrize("op", ["Sum", "Pow", "Clip", "Selu", "Gemm", "ReduceL2", "LogSoftmax", "CumSum", "TopK"])
def test_bfloat16_gives_the_float32_result_rounded(op):
    draw = Draw(0)
    for _ in range(DRAWS):
        draw.begin(op).dtype = "float32"
        case = MAKERS[op](draw)
        halves = [x.astype(BFLOAT16) if x is not None and x.dtype == "float32" else x for x in case.inputs]
        rounded = [x.astype("float32") if x is not None and x.dtype == BFLOAT16 else x for x in halves]
        got, wanted = replace(case, inputs=halves).run()[0], replace(case, inputs=rounded).run()[0]
        assert_close(got, wanted.astype(BFLOAT16), case, 2**-6)


@pytest.mark.parametrize("n", [1, 2, 7, 128, 131, 262, 400, 1024, 67 * 67, 3 << 14])
@pytest.mark.parametrize(("inverse", "onesided", "parts"), [(0, 0, 2), (0, 0, 1), (0, 1, 1), (1, 0, 2), (1, 1, 2)])
def test_a_transform_of_any_length_agrees_with_numpy(n, inverse, onesided, parts):
    draw = Draw(n * 8 + inverse * 4 + onesided * 2 + parts).begin("DFT")
    x = draw.array([2, draw.choice([n, n + 3, n // 2 + 1]), 2, parts], draw.choice(FLOATS[1:]))
    flags = {"inverse": inverse, "onesided": onesided}
    case = draw.case(x, np.int64(n), np.int64(-3) if draw.opset >= 20 else None, fixed=flags)
    signal = x[..., 0].astype("float64") + (1j * x[..., 1] if parts == 2 else 0)
    y = [[np.fft.fft, np.fft.rfft], [np.fft.ifft, np.fft.irfft]][inverse][onesided](signal, n, axis=1)
    wanted = np.stack([y.real, y.imag] if np.iscomplexobj(y) else [y], -1).astype(x.dtype)
    assert_close(case.run(range(1, len(case.inputs)))[0], wanted, case, 16 * np.finfo(x.dtype).eps)


BIG = 2**53 + 1


@pytest.mark.parametrize(
    ("case", "wanted"),
    [
        (Case("Softmax", 11, [np.zeros((2, 3, 4), "float32")]), np.full((2, 3, 4), 1 / 12)),
        (Case("Softmax", 13, [np.zeros((2, 3, 4), "float32")]), np.full((2, 3, 4), 1 / 4)),
        (Case("Div", 14, [[-7, BIG, -(2**63), 5], [2, 1, -1, 0]]), [-3, BIG, -(2**63), 0]),
        (Case("Mod", 13, [[-BIG, -(2**63), 1], [2, -1, 0]], {"fmod": 1}), [-1, 0, 0]),
        (Case("Pow", 15, [[3, -1], np.uint64([39, 2**63 + 1])]), [3**39, -1]),
        (Case("Pow", 15, [np.float32([-1, -1]), [2**24, 2**24 + 1]]), [1, -1]),
        (Case("ReduceMean", 18, [[BIG, BIG]]), [BIG]),
        (Case("ReduceMax", 20, [np.zeros(0, "int32")]), [-(2**31)]),
        (Case("ReduceMin", 20, [np.zeros(0, "bool")]), [True]),
        (Case("ReduceSum", 13, [np.zeros((2, 0)), [-1]]), [[0], [0]]),
        (Case("ReduceSum", 13, [np.zeros((2, 0))], {"noop_with_empty_axes": 1}), [[], []]),
        (Case("Erf", 13, [np.float32([np.nan, -np.inf])]), [np.nan, -1]),
        (Case("ReduceL1", 18, [[-BIG, 2]]), [BIG + 2]),
        (Case("ReduceMean", 18, [np.ones((16, 100, 100), "float16")]), [[[1]]]),
        (Case("ReduceMax", 18, [np.float32([[1, 2], [np.nan, 5]]), [0]]), [[np.nan, 5]]),
        (Case("ReduceLogSumExp", 18, [np.float32([[np.inf, 1], [-np.inf] * 2]), [1]]), [[np.inf], [-np.inf]]),
        (Case("Gemm", 13, [np.ones((2, 0)), np.ones((0, 2)), np.ones(2)], {"beta": 2.0}), [[2, 2], [2, 2]]),
        (
            Case("MatMulInteger", 10, [np.int8([[1, 2], [3, -4]]), np.uint8([[5], [255]]), np.int8([1, -128])]),
            [[255], [131 * 5 + 124 * 255]],
        ),
        (Case("MatMulInteger", 10, [np.full(1001, 255, "uint8")] * 2), 1001 * 255 * 255),
        (
            Case("QuantizeLinear", 13, [np.float32([0.5, 1.5, np.inf, -1e30]), np.float32(1), np.int8(1)]),
            [1, 3, 127, -128],
        ),
    ],
    ids=lambda value: getattr(value, "op", ""),
)
def test_an_edge_case_has_its_exact_value(case, wanted):
    for constants in ([], range(len(case.inputs))):
        got = case.run(constants)[0]
        assert_close(got, np.array(wanted, got.dtype), case)


ONES = np.ones((2, 3), "float32")


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (Case("Add", 14, [ONES, np.int64(1)]), "one type"),
        (Case("BitCast", 26, [ONES], {"to": code_of("int64")}), "width"),
        (Case("ReduceSum", 13, [ONES, [2**31 - 1]]), "axis"),
        (Case("TopK", 11, [ONES, [4]], outputs=2), "K is 4"),
        (Case("Gemm", 13, [ONES[0], ONES]), "matrices"),
        (Case("QuantizeLinear", 13, [ONES, ONES[:, 0]]), r"shape \[3\]"),
        (Case("SoftmaxCrossEntropyLoss", 13, [ONES, [0, 3]]), "3"),
        (Case("DFT", 20, [ONES[..., None], np.int64(0)]), "at least 1"),
        (Case("DFT", 20, [ONES[..., None], np.int64(2**62 + 1)]), "DFT"),
        (Case("STFT", 17, [ONES, np.int64(0)]), "frame_step"),
    ],
    ids=lambda value: getattr(value, "op", ""),
)
def test_a_faulty_node_is_an_error_that_gives_the_rule(case, message):
    with pytest.raises(ndops.Error, match=message):
        case.run()


@pytest.mark.parametrize(
    ("case", "mean", "deviation"),
    [
        (Case("RandomUniform", 9, [], {"shape": [40000], "low": 1.0, "high": 3.0}), 2, 3**-0.5),
        (Case("RandomUniformLike", 22, [np.zeros(40000, "int32")], {"dtype": code_of("float64")}), 0.5, 12**-0.5),
        (Case("RandomNormal", 9, [], {"shape": [200, 200], "mean": 1.0, "scale": 0.5}), 1, 0.5),
        (Case("RandomNormalLike", 9, [np.zeros(40000, "float16")]), 0, 1),
        (Case("Bernoulli", 15, [np.full(40000, 0.2)], {"dtype": code_of("bool")}), 0.2, 0.4),
        (Case("Multinomial", 9, [np.float32([[0, -np.inf, np.log(4)]])], {"sample_size": 40000}), 1.6, 0.8),
    ],
    ids=lambda value: getattr(value, "op", ""),
)
def test_random_numbers_have_their_distribution_and_repeat_only_with_a_seed(case, mean, deviation):
    model, feeds = case.model()
    graph = load(model)
    assert not np.array_equal(graph(**feeds), graph(**feeds))
    seeded = replace(case, attributes=case.attributes | {"seed": 0.0})
    drawn, like = seeded.run()[0], case.expected()[0]
    assert (drawn.dtype, drawn.shape) == (like.dtype, like.shape)
    np.testing.assert_array_equal(drawn, seeded.run()[0])
    np.testing.assert_allclose([drawn.mean(dtype="float64"), drawn.std(dtype="float64")], [mean, deviation], atol=0.02)


def reals(*shape):
    return np.random.default_rng(shape).uniform(-2, 2, shape)


@pytest.mark.parametrize(
    "case",
    [
        Case("Pow", 15, [np.abs(reals(4)), np.float64(2)]),
        Case("Clip", 13, [reals(9), np.float64(-1), np.float64(0.5)]),
        Case("PRelu", 16, [reals(2, 3), reals(3)]),
        Case("HardSwish", 14, [2 * reals(9)]),
        Case("Softmax", 11, [reals(2, 3, 2)]),
        Case("ReduceL2", 18, [reals(2, 3), [1]]),
        Case("TopK", 11, [reals(4, 2), [2]], {"axis": 0, "largest": 0}, 2),
        Case("Gemm", 13, [reals(3, 2), reals(3, 4), reals(4)], {"transA": 1, "alpha": 0.5, "beta": 2.0}),
        Case("SoftmaxCrossEntropyLoss", 13, [reals(3, 4), [1, -100, 3], 3 + reals(4)], {"ignore_index": -100}),
        Case("DFT", 17, [reals(1, 131, 2)]),
        Case("STFT", 17, [reals(1, 12, 1), np.int64(2), reals(5)]),
    ],
    ids=lambda case: case.op,
)
def test_gradients_agree_with_finite_differences(case):
    model, feeds = case.model()
    graph = load(model)
    weights = reals(*graph.run(feeds)["y0"].shape)

    def loss(name, x):
        return (graph.run(feeds | {name: x})["y0"] * ndops.asarray(weights)).sum()

    for name, x in feeds.items():
        if x.dtype.kind == "f":
            step = 1e-6 * np.cos(np.arange(x.size)).reshape(x.shape)
            gradient = ndops.grad(functools.partial(loss, name))(ndops.asarray(x))
            difference = float(loss(name, np.asarray(x + step))) - float(loss(name, np.asarray(x - step)))
            assert np.sum(np.asarray(gradient) * step) == pytest.approx(difference / 2, rel=1e-5)
