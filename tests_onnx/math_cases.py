"""Random nodes of the numeric operators: any version, attributes, shapes, types and edge values."""

import contextlib
import itertools
import random
from dataclasses import dataclass, field, replace

import numpy as np
from onnx import defs, helper
from onnx_support import make_model, node, run, run_onnxruntime, run_reference
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

NEWEST_IN_RUNTIME = 25
FLOATS = ["float16", "float32", "float64"]
TYPES = [*FLOATS, "bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))]


def code_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


@dataclass
class Case:
    op: str
    opset: int
    inputs: list
    attributes: dict = field(default_factory=dict)
    outputs: int = 1
    runtime_is_right: bool = True

    def model(self, constants=()):
        """A model of the one node, whose inputs at those positions are weights, and the feeds for the others."""
        names = ["" if x is None else f"x{k}" for k, x in enumerate(self.inputs)]
        feeds = {name: np.asarray(x) for name, x in zip(names, self.inputs, strict=True) if name}
        weights = {names[k]: feeds.pop(names[k]) for k in constants if names[k]}
        results = [f"y{k}" for k in range(self.outputs)]
        nodes = [node(self.op, names, results, **self.attributes)]
        return make_model(nodes, feeds, results, weights, opset=self.opset), feeds

    def run(self, constants=()):
        return run(*self.model(constants))

    def expected(self):
        """ONNX's own evaluator stands in where the runtime has no kernel, or a faulty one."""
        if self.runtime_is_right and self.opset <= NEWEST_IN_RUNTIME:
            with contextlib.suppress(NoKernel):
                return run_onnxruntime(*self.model())
        return [np.asarray(y) for y in run_reference(*self.model())]


class Draw(random.Random):
    """Makes up one version of an operator, and values for it."""

    def begin(self, op):
        self.seed(f"{op} {self.random()}")
        self.numbers = np.random.default_rng(self.getrandbits(32))
        versions = {defs.get_schema(op, n).since_version for n in range(9, 27) if defs.has(op, n)}
        self.op, self.opset = op, max(self.choice(sorted(versions)), 9)
        self.schema = defs.get_schema(op, self.opset)
        self.dtype = self.type_for(self.schema.inputs[0]) if self.schema.inputs else None
        return self

    def type_for(self, port):
        names = {name[7:-1] for name in port.types}
        return self.choice([t for t in TYPES if {"float32": "float", "float64": "double"}.get(t, t) in names])

    def coin(self):
        return self.random() < 0.5

    def shape(self, least_rank=0, empty=True):
        extents = [1, 2, 3, 4, 5, 19] * 2 + [0] * empty
        return [self.choice(extents) for _ in range(self.randint(least_rank, max(least_rank, 3)))]

    def part_of(self, shape):
        """A shape that broadcasts to it."""
        return [self.choice([n, n, 1]) for n in shape[self.randint(0, len(shape)) :]]

    def axis(self, rank):
        return self.randrange(-rank if self.opset >= 11 else 0, rank)

    def array(self, shape, dtype=None, edges=False, low=-4, high=4):
        dtype = np.dtype(dtype or self.dtype)
        if dtype.kind == "f":
            x = self.numbers.uniform(low, high, shape).astype(dtype)
            special = [np.nan, np.inf, -np.inf, 0, -0.0, 0.5, 1, -1, 2.5, 100, -100]
        elif dtype.kind == "b":
            return np.asarray(self.numbers.random(shape) < 0.5)
        else:
            limits = np.iinfo(dtype)
            x = self.numbers.integers(max(low, limits.min), min(high, limits.max), shape, dtype, endpoint=True)
            special = [limits.min + 1, limits.max, limits.max - 1, limits.max // 3]
        picks = self.numbers.choice(np.array(special, dtype), shape)
        return np.where(self.numbers.random(shape) < 0.3 * edges, picks, x)

    def case(self, *inputs, outputs=1, fixed=None, **choices):
        """Each attribute in `choices` that this version has takes one of its values, or is left out."""
        given = {k: self.choice(v) for k, v in choices.items() if k in self.schema.attributes and self.random() < 0.7}
        given |= {k: v for k, v in (fixed or {}).items() if v is not None}
        inputs = list(inputs)
        while inputs and inputs[-1] is None:
            inputs.pop()
        return Case(self.op, self.opset, inputs, given, outputs)

    def maybe(self, value):
        return value if self.coin() else None


MAKERS = {}
FLAG = [0, 1]


def makes(ops):
    def note(maker):
        MAKERS.update(dict.fromkeys(ops.split(), maker))

    return note


@makes(
    "Abs Neg Sign Floor Ceil Round Reciprocal Sqrt Exp Log Erf Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh "
    "Atanh IsNaN IsInf Not BitwiseNot Relu LeakyRelu ThresholdedRelu Elu Selu Sigmoid HardSigmoid Softplus"
)
def _(d):
    x = d.array(d.shape(), d.choice(FLOATS) if d.op == "Erf" else None, edges=True)
    if d.op in ("Erf", "Sign") and x.dtype.kind == "f":
        x = np.nan_to_num(x)  # the runtime sometimes loses NaN
    return d.case(x, alpha=[0.3, 1.5], beta=[0.1], gamma=[2.0], detect_negative=FLAG, detect_positive=FLAG)


@makes("Celu Gelu Swish HardSwish Mish Softsign Shrink")
def _(d):
    return d.case(d.array(d.shape(1)), alpha=[0.3, 1.5], approximate=["none", "tanh"], bias=[1.0], lambd=[1.5])


@makes("Add Sub Mul Equal Less Greater LessOrEqual GreaterOrEqual And Or Xor BitwiseAnd BitwiseOr BitwiseXor")
def _(d):
    shape = d.shape()
    return d.case(*(d.array(d.part_of(shape), edges=True) for _ in range(2)))


@makes("Div Mod")
def _(d):
    shape, is_real = d.shape(), d.dtype in FLOATS
    fmod = (1 if is_real else d.choice(FLAG)) if d.op == "Mod" else None
    # The runtime takes fmod's integers through float64.
    x, y = (d.array(d.part_of(shape), edges=not (fmod and "int64" in d.dtype)) for _ in range(2))
    return d.case(x, y if is_real else np.where(y == 0, y + 1, y), fixed={"fmod": fmod})


@makes("Pow")
def _(d):
    shape, exponent_type = d.shape(), d.type_for(d.schema.inputs[1]) if d.opset >= 12 else d.dtype
    y = d.array(d.part_of(shape), exponent_type, low=0)
    if d.coin():
        y = np.array(d.randint(0, 4), exponent_type).reshape([1] * d.randint(0, 2))
    return d.case(d.array(shape, edges=d.dtype in FLOATS, low=-4 * (d.dtype in FLOATS)), y)


@makes("Max Min Sum Mean")
def _(d):
    shape = d.shape()
    shapes = [shape if d.op == "Mean" else d.part_of(shape), *(d.part_of(shape) for _ in range(d.randint(0, 3)))]
    return d.case(*(d.array(part, edges=d.op in ("Max", "Min")) for part in shapes))


@makes("BitShift")
def _(d):
    shape = d.shape()
    counts = d.array(d.part_of(shape), high=7)
    return d.case(d.array(shape, edges=True), counts, fixed={"direction": d.choice(["LEFT", "RIGHT"])})


@makes("PRelu")
def _(d):
    shape = d.shape()
    return d.case(d.array(shape), d.array(d.part_of(shape)))


@makes("Where")
def _(d):
    shape, dtype = d.shape(), d.type_for(d.schema.inputs[1])
    return d.case(d.array(d.part_of(shape)), *(d.array(d.part_of(shape), dtype, edges=True) for _ in range(2)))


@makes("Clip")
def _(d):
    bounds = [d.maybe(d.array([])) for _ in range(2)] if d.opset >= 11 else []
    return d.case(d.array(d.shape(), edges=d.dtype not in FLOATS), *bounds, min=[-1.5], max=[2.0])


@makes("Cast CastLike BitCast")
def _(d):
    widths = [t for t in TYPES if t != "bool" and np.dtype(t).itemsize == np.dtype(d.dtype).itemsize]
    to = d.choice(widths if d.op == "BitCast" else TYPES)
    may_overflow = d.op != "BitCast" and d.dtype in FLOATS and "int" in to  # ONNX leaves that undefined
    x = d.array(d.shape(), edges=not may_overflow, low=0 if "uint" in to else -4)
    return d.case(x, d.array([2], to)) if d.op == "CastLike" else d.case(x, fixed={"to": code_of(to)})


@makes(
    "ReduceSum ReduceProd ReduceMax ReduceMin ReduceMean ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum ReduceLogSumExp"
)
def _(d):
    if "LogSum" in d.op:
        d.dtype = d.choice(FLOATS)  # the runtime rounds integers at every step
    if (d.op, d.dtype) == ("ReduceSumSquare", "uint32"):
        d.dtype = "uint64"  # the evaluator widens it
    shape = d.shape(empty=d.dtype in FLOATS and d.op != "ReduceMean")
    axes = [k - len(shape) * (d.opset >= 11 and d.coin()) for k in range(len(shape))]
    axes = d.sample(axes, d.randint(0, len(shape)))
    x = d.array(shape, low=0 if d.op == "ReduceLogSum" else -1, high=1 if d.op == "ReduceProd" else 4)
    if "axes" in d.schema.attributes:
        case = d.case(x, fixed={"axes": axes or None}, keepdims=FLAG)
    else:
        listed = np.array(axes, "int64") if axes or d.coin() else None
        case = d.case(x, listed, keepdims=FLAG, noop_with_empty_axes=FLAG)
    return replace(case, runtime_is_right=x.size > 0)  # it misreads the axes of empty arrays, and may crash


@makes("ArgMax ArgMin")
def _(d):
    x = d.array(d.shape(1, empty=False), edges=d.dtype not in FLOATS)
    return d.case(x if d.coin() else x // 2, axis=[d.axis(x.ndim)], keepdims=FLAG, select_last_index=FLAG)


@makes("CumSum CumProd")
def _(d):
    x = d.array(d.shape(1), low=0, high=2)
    return d.case(x, np.array(d.axis(x.ndim), d.choice(["int32", "int64"])), exclusive=FLAG, reverse=FLAG)


@makes("TopK")
def _(d):
    d.dtype = d.dtype.lstrip("u")  # the evaluator negates its keys
    x = np.trunc(d.array(d.shape(1, empty=False))).astype(d.dtype)
    axis = d.maybe(d.axis(x.ndim))
    k = d.randint(1, x.shape[-1 if axis is None else axis])
    if d.opset < 10:
        return d.case(x, outputs=2, fixed={"axis": axis, "k": k})
    return d.case(x, np.array([k]), outputs=2, fixed={"axis": axis}, largest=FLAG, sorted=[1])


@makes("Softmax LogSoftmax Hardmax")
def _(d):
    x = d.array(d.shape(2), "float32" if d.op == "Hardmax" else None)
    return d.case(x + d.choice([0, 1000]), axis=[d.axis(x.ndim)])


@makes("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def _(d):
    shape = [d.randint(2, 5) for _ in range(d.randint(2, 4))]
    labels = d.array([shape[0], *shape[2:]], d.choice(["int32", "int64"]), low=0, high=shape[1] - 1)
    ignored = d.maybe(d.choice([-100, 1, 77]))
    labels.flat[0], labels.flat[-1] = ignored or 0, 0
    return d.case(
        d.array(shape, "float32"),
        labels,
        d.maybe(d.array([shape[1]], "float32", low=0.5)),
        outputs=d.randint(1, len(d.schema.outputs)),
        fixed={"ignore_index": ignored},
        reduction=["none", "sum", "mean"],
    )


@makes("MatMul")
def _(d):
    m, k, n, *batch = d.shape(3, empty=False) + d.shape(empty=False)[:2]
    a = [k] if d.random() < 0.2 else [*d.part_of(batch), m, k]
    b = [k] if d.random() < 0.2 else [*d.part_of(batch), k, n]
    return d.case(d.array(a), d.array(b))


@makes("Gemm")
def _(d):
    m, k, n = d.shape(3, empty=False)
    flips = {"transA": d.choice(FLAG), "transB": d.choice(FLAG)}
    a, b = d.array([k, m] if flips["transA"] else [m, k]), d.array([n, k] if flips["transB"] else [k, n])
    c = d.array(d.part_of([m, n])) if d.opset < 11 or d.coin() else None
    return d.case(a, b, c, fixed=flips, alpha=[1.0, 0.5, 2.0], beta=[0.0, 1.0, 0.25])


@makes("Einsum")
def _(d):
    equation = d.choice(["ij,jk", "bij, bkj -> bik", "...ii->...i", "i,j->ji", "ij->", "ij,jk,kl->li", "...j,j"])
    extents = {letter: d.randint(1, 4) for letter in "bijkl."}
    terms = equation.replace(" ", "").replace("...", ".").split("->")[0].split(",")
    return d.case(*(d.array([extents[letter] for letter in term]) for term in terms), fixed={"equation": equation})


@makes("Det")
def _(d):
    return d.case(d.array(d.shape()[:2] + [d.randint(1, 4)] * 2, "float32", low=-1, high=1))


def quantized(d, shape, dtype):
    return d.array(shape, dtype, low=-30000, high=30000)


@makes("QuantizeLinear DequantizeLinear")
def _(d):
    shape, fixed, scales = d.shape(2, empty=False), {}, []
    if d.opset >= 13 and d.coin():
        axis = fixed["axis"] = d.axis(len(shape))
        scales = [shape[axis]]
        if d.opset >= 21 and d.coin():
            block, scales = d.randint(1, 4), list(shape)
            fixed["block_size"], scales[axis] = block, -(-shape[axis] // block)
    scale = d.array(scales, "float32", low=0.01, high=0.1)
    if d.op == "DequantizeLinear":
        zero = d.maybe(quantized(d, scales, d.dtype)) if d.dtype != "int32" else None
        return d.case(quantized(d, shape, d.dtype), scale, zero, fixed=fixed)
    zero = d.maybe(quantized(d, scales, d.type_for(d.schema.inputs[2])))
    return d.case(d.array(shape, "float32"), scale, zero, fixed=fixed)


@makes("DynamicQuantizeLinear")
def _(d):
    return d.case(d.array(d.shape(empty=False), low=d.choice([-4, 0]), high=d.choice([0, 3])), outputs=3)


@makes("MatMulInteger QLinearMatMul")
def _(d):
    # Mixed signs saturate in the runtime's AVX2 kernels.
    m, k, n, dtype = d.randint(1, 5), d.choice([1, 7, 256, 700, 17000]), d.randint(1, 9), "uint8"
    columns = d.choice([[], [n]])
    a, b = quantized(d, [*d.shape(empty=False)[:1], m, k], dtype), quantized(d, [k, n], dtype)
    a_zero, b_zero, y_zero = (quantized(d, shape, dtype) for shape in ([], columns, []))
    if d.op == "MatMulInteger":
        return d.case(a, b, d.maybe(a_zero), d.maybe(b_zero))
    a_scale, b_scale = (d.array(shape, "float32", low=0.01, high=0.1) for shape in ([], columns))
    return d.case(a, a_scale, a_zero, b, b_scale, b_zero, np.float32(0.2 * k), y_zero)


@makes("STFT")
def _(d):
    n, parts = d.choice([1, 8, 15, 256]), d.choice([1, 1, 2])
    signal, window = d.array([d.randint(1, 2), n + d.randint(0, 40), parts], "float32"), d.array([n], "float32")
    given = d.choice([[window, None], [None, np.int64(n)], [window, np.int64(n)]])
    case = d.case(signal, np.int64(d.randint(1, 9)), *given, fixed={"onesided": d.maybe(0) if parts == 1 else 0})
    return replace(case, runtime_is_right=parts == 1)  # it reads past the end of complex signals


@makes("HannWindow HammingWindow BlackmanWindow")
def _(d):
    return d.case(np.array(d.randint(2, 400), d.dtype), periodic=FLAG, output_datatype=[code_of("float64")])


@makes("MelWeightMatrix")
def _(d):
    counts = [np.array(n, d.dtype) for n in (d.randint(1, 80), d.randint(8, 600), 16000)]
    return d.case(*counts, np.float32(d.choice([0, 20, 125.5])), np.float32(d.uniform(3000, 7900)))


@makes("TfIdfVectorizer")
def _(d):
    groups = [d.sample(list(itertools.product(range(3), repeat=n)), d.randint(n == 2, 3)) for n in (1, 2, 3)]
    count, shortest = sum(map(len, groups)), d.randint(1, 3)
    fixed = {
        "pool_int64s": [token for group in groups for ngram in group for token in ngram],
        "ngram_counts": [0, len(groups[0]), len(groups[0]) + 2 * len(groups[1])],
        "ngram_indexes": d.sample(range(count), count),
        "min_gram_length": shortest,
        "max_gram_length": d.randint(shortest, 3),
        "max_skip_count": d.randint(0, 3),
        "mode": d.choice(["TF", "IDF", "TFIDF"]),
    }
    x = d.array(d.shape(1, empty=False)[:2], low=0, high=3)
    return d.case(x, fixed=fixed, weights=[[d.random() for _ in range(count)]])
