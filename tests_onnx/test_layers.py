"""Convolution, pooling, normalisation, recurrence, attention, resizing and sampling."""

import ndops
import numpy as np
import pytest
from layer_cases import MAKERS, Draw, integer_conv, recurrent
from onnx_support import (
    BFLOAT16,
    DRAWS,
    assert_outputs,
    check,
    check_op,
    load,
    make_model,
    node,
    op_model,
    run,
    run_onnxruntime,
    run_reference,
    sample,
)

REAL_MAKERS = [maker for maker in MAKERS if maker is not integer_conv]


def cases(maker, count=2 * DRAWS):
    for seed in range(count):
        case = maker(Draw(seed))
        print(seed, case.op, case.opset, [np.shape(x) for x in case.inputs], case.attributes)
        yield case


def model_of(case, inputs=None):
    return op_model(case.op, *(inputs or case.inputs), opset=case.opset, outputs=case.outputs, **case.attributes)


def data_positions(case):
    """The inputs that have the first one's type, and that the result follows smoothly."""
    only_first = case.op in ("Resize", "Upsample", "Dropout", "MaxRoiPool")
    inputs = case.inputs[:1] if only_first else case.inputs
    return [k for k, x in enumerate(inputs) if x is not None and x.dtype == np.float32]


def retyped(case, *dtypes):
    inputs = list(case.inputs)
    for k in data_positions(case):
        for dtype in dtypes:
            inputs[k] = inputs[k].astype(dtype)
    return inputs


@pytest.mark.parametrize("maker", MAKERS)
def test_random_nodes_agree_with_another_runtime(maker):
    for case in cases(maker):
        check(*model_of(case), run_reference if case.by_reference else run_onnxruntime, rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-4), (np.float16, 4e-3), (BFLOAT16, 3e-2)])
@pytest.mark.parametrize("maker", REAL_MAKERS)
def test_other_floating_types_are_kept_and_give_what_float32_does(maker, dtype, tolerance):
    for case in cases(maker, DRAWS // 2):
        if not data_positions(case):
            continue
        expected = run(*model_of(case, retyped(case, dtype, np.float32)))
        # Its statistics are float32 for any input.
        followers = expected[:1] if case.op == "LayerNormalization" else expected
        expected[: len(followers)] = [y.astype(dtype) if y.dtype == np.float32 else y for y in followers]
        assert_outputs(run(*model_of(case, retyped(case, dtype))), expected, tolerance, tolerance)


@pytest.mark.parametrize("maker", REAL_MAKERS)
def test_gradients_match_finite_differences(maker):
    step = 1e-7
    for case in cases(maker, DRAWS // 2):
        sources = [f"x{k}" for k in data_positions(case)]
        if not sources:
            continue
        model, feeds = model_of(case, retyped(case, np.float64))
        model.graph.node.append(node("Sin", ["y0"], ["loss"]))
        graph = load(model).gradients("loss", sources)
        for name, gradient in zip(sources, run(graph, feeds)[1:], strict=True):
            direction = sample(*gradient.shape, dtype="float64")
            above, below = (run(graph, feeds | {name: feeds[name] + h * direction})[0] for h in (step, -step))
            slope = np.sum(above - below) / (2 * step)
            assert np.sum(gradient * direction) == pytest.approx(slope, rel=1e-4, abs=1e-5), name


def test_a_batch_first_recurrence_is_the_usual_one_transposed():
    for case in cases(recurrent):
        case.opset = 22
        y, *states = run(*model_of(case))
        inputs = [x.swapaxes(0, 1) if k in (0, 5, 6) and x is not None else x for k, x in enumerate(case.inputs)]
        case.attributes["layout"] = 1
        assert_outputs(run(*model_of(case, inputs)), [np.moveaxis(y, 2, 0), *(x.swapaxes(0, 1) for x in states)])


def test_a_chain_of_image_layers_stays_channels_last_and_prepares_its_filters_once():
    weights = {"w": sample(16, 16, 3, 3), "c": np.abs(sample(16)), "zoom": np.array([1, 1, 2, 2], np.float32)}
    nodes = [
        node("Conv", ["x", "w", "c"], ["a"], pads=[1] * 4),
        node("BatchNormalization", ["a", "c", "c", "c", "c"], ["b"]),
        node("MaxPool", ["b"], ["d"], kernel_shape=[2, 2]),
        node("GroupNormalization", ["d", "c", "c"], ["e"], num_groups=4),
        node("Resize", ["e", "", "zoom"], ["f"], mode="linear"),
        node("ConvTranspose", ["f", "w"], ["g"]),
        node("GlobalAveragePool", ["g"], ["y"]),
    ]
    feeds = {"x": sample(2, 16, 8, 8)}
    model = make_model(nodes, feeds, ["y"], weights)
    check(model, feeds, rtol=1e-4, atol=1e-4)
    graph = load(model)
    assert graph.prepare(feeds).is_complete
    assert "dup" not in [step.kernel for step in graph.profile(feeds)]


def test_only_inputs_that_decide_shapes_are_read():
    deciding = {"Col2Im", "MaxUnpool", "Resize", "Upsample", "AffineGrid", "MaxRoiPool"}
    for maker in MAKERS:
        for case in cases(maker, DRAWS // 2):
            model, feeds = model_of(case)
            if case.op not in deciding and case.attributes.get("sampling_ratio") != 0:
                assert load(model).plan(feeds).is_complete


def test_many_regions_of_different_sizes_come_back_in_order():
    corners = np.abs(sample(150, 2)) * 4
    rois = np.hstack([corners, corners + np.abs(sample(150, 2, seed=1)) * 8])
    for ratio in (0, 2):
        attributes = {"output_height": 7, "output_width": 7, "sampling_ratio": ratio}
        check_op("RoiAlign", sample(2, 64, 20, 20), rois, np.arange(150) % 2, opset=16, atol=1e-5, **attributes)


def test_same_padding_allows_for_dilation():
    x, w = sample(1, 2, 7), sample(3, 2, 2)
    for rule, pads in (("SAME_UPPER", [1, 2]), ("SAME_LOWER", [2, 1])):
        expected = run_onnxruntime(*op_model("Conv", x, w, dilations=[3], pads=pads))
        check_op("Conv", x, w, dilations=[3], auto_pad=rule, expected=expected)


def test_a_transposed_convolution_has_the_bias_where_no_window_reaches():
    x, w, bias = np.float32([[[1, 2]]]), np.float32([[[3]]]), np.float32([10])
    check_op(
        "ConvTranspose", x, w, bias, strides=[2], auto_pad="SAME_UPPER", expected=[np.float32([[[13, 10, 16, 10]]])]
    )
    check_op("ConvTranspose", x, w, bias, output_shape=[4], expected=[np.float32([[[13, 16, 10, 10]]])])


def test_integer_convolution_is_exact_beyond_float32_and_takes_a_zero_point_for_each_filter():
    x, w = np.full((1, 1001, 1), 255, np.uint8), np.full((2, 1001, 1), 127, np.int8)
    expected = np.int32([[[1001 * 255 * 255], [1001 * 255 * 127]]])
    check_op("ConvInteger", x, w, None, np.int8([-128, 0]), expected=[expected])


def test_unpooling_to_a_given_shape_puts_maxima_back_where_they_were():
    x = np.arange(25, dtype=np.float32).reshape(1, 1, 5, 5)
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    nodes = [node("MaxPool", ["x"], ["m", "i"], **window), node("MaxUnpool", ["m", "i", "shape"], ["y"], **window)]
    model = make_model(nodes, {"x": x}, {"y": x}, {"shape": np.array(x.shape)})
    check(model, {"x": x}, [np.where(np.isin(x, [6, 8, 16, 18]), x, 0)])


def test_aligned_corners_stay_aligned_when_a_scale_gives_no_whole_extent():
    attributes = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    check_op("Resize", np.float32([1, 2, 3, 4]), None, np.float32([0.6]), expected=[np.float32([1, 4])], **attributes)


def test_an_axis_that_keeps_its_extent_is_still_cropped():
    x, roi = np.float32([0, 4, 8]), np.float32([0.5, 1.5])
    attributes = {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": -1.0}
    check_op("Resize", x, roi, None, np.array([3]), expected=[np.float32([4, 8, -1])], **attributes)


def test_interpolated_integers_are_rounded_and_saturate():
    x, sizes = np.uint8([0, 0, 255, 255]), np.array([8])
    check_op("Resize", x, None, None, sizes, mode="cubic", expected=[np.uint8([0, 0, 0, 58, 197, 255, 255, 255])])


def test_group_normalization_18_has_a_scale_for_each_group():
    x, scale, bias = sample(2, 4, 3), sample(2, seed=1), sample(2, seed=2)
    expected = run_onnxruntime(*op_model("GroupNormalization", x, scale.repeat(2), bias.repeat(2), num_groups=2))
    check_op("GroupNormalization", x, scale, bias, num_groups=2, opset=18, expected=expected, atol=1e-5)


def test_batch_normalization_9_trains_if_it_lists_the_statistics():
    x, ones = np.float32([[1], [5]]), np.float32([1])
    expected = [np.float32([[0], [2]]), *np.float32([[2], [2.5], [3], [4]])]
    check_op("BatchNormalization", x, *[ones] * 4, opset=9, outputs=5, momentum=0.5, epsilon=0.0, expected=expected)


def test_an_even_lrn_window_reaches_further_forward():
    x = np.float32([1, 2, 3]).reshape(1, 3, 1, 1)
    check_op("LRN", x, size=2, alpha=2.0, beta=1.0, expected=[x / np.float32([6, 14, 10]).reshape(x.shape)])


def test_dropout_in_training_drops_its_ratio_and_scales_the_rest():
    x, ratio = sample(100, 100), np.float32(0.25)
    for seed in (None, 0):
        model, feeds = op_model("Dropout", x, ratio, True, outputs=2, seed=seed)
        graph = load(model)
        y, mask = run(graph, feeds)
        assert mask.mean() == pytest.approx(0.75, abs=0.03)
        assert_outputs([y], [np.where(mask, x / (1 - ratio), 0)])
        assert np.array_equal(run(graph, feeds)[1], mask) == (seed is not None)


def test_the_mask_of_dropout_7_has_the_type_of_its_input():
    check_op("Dropout", sample(3), opset=7, outputs=2, expected=[sample(3), np.ones(3, np.float32)])


@pytest.mark.parametrize("outputs", [1, 4])
def test_a_query_that_may_attend_to_nothing_gives_zeros(outputs):
    x = sample(1, 1, 2, 3)
    y = run(*op_model("Attention", x, x, x, np.array([[True, False], [False, False]]), outputs=outputs))[0]
    assert_outputs([y], [x * np.float32([[1], [0]])])


IMAGE = sample(1, 2, 4, 4)
STEPS = [sample(3, 1, 2), sample(1, 2, 2), sample(1, 2, 2)]


@pytest.mark.parametrize(
    ("op", "width", "inputs", "attributes"),
    [("RoiAlign", 4, ["images"], {"sampling_ratio": 1}), ("MaxRoiPool", 5, [], {"pooled_shape": [1, 1]})],
)
def test_more_regions_than_memory_can_list_are_refused_at_once(op, width, inputs, attributes):
    nodes = [
        node("ConstantOfShape", ["shape"], ["rois"]),
        node("ConstantOfShape", ["count"], ["images"], value=np.array([0])),
        node(op, ["x", "rois", *inputs], ["y"], **attributes),
    ]
    shapes = {"shape": np.array([2**36, width]), "count": np.array([2**36])}
    with pytest.raises(ndops.Error, match="at once") as caught:
        run(make_model(nodes, {"x": IMAGE}, {"y": ("float32", None)}, shapes), {"x": IMAGE})
    assert caught.value.code == ndops.ErrorCode.OUT_OF_MEMORY


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Conv", [IMAGE, sample(1, 3, 2, 2)], {}, "2 channels"),
        ("Conv", [IMAGE, sample(1, 2, 2, 2)], {"strides": [0, 1], "auto_pad": "SAME_UPPER"}, "'strides'"),
        ("Conv", [IMAGE, sample(1, 2, 2, 2)], {"pads": [1, 1]}, "'pads' must hold 4"),
        ("ConvTranspose", [IMAGE, sample(2, 1, 2, 2)], {"pads": [9] * 4}, "cuts off"),
        ("MaxPool", [IMAGE], {"kernel_shape": [5, 5], "ceil_mode": 1}, "doesn't fit"),
        ("MaxUnpool", [IMAGE, np.full(IMAGE.shape, 50)], {"kernel_shape": [2, 2]}, "below 50"),
        ("LayerNormalization", [IMAGE, sample(3)], {}, "broadcast"),
        ("Dropout", [IMAGE, np.float32(1), True], {}, "below 1"),
        ("RNN", [*STEPS, None, np.int32([4])], {}, "from 0 to 3"),
        ("RNN", STEPS, {"activations": ["Swish"]}, "no activation 'Swish'"),
        ("GRU", STEPS, {}, "'W' must be"),
        ("Attention", [IMAGE, sample(1, 3, 4, 4), sample(1, 3, 4, 4)], {}, "key heads"),
        ("RotaryEmbedding", [IMAGE, sample(3, 2), sample(3, 2), np.array([[0, 1, 2, 3]])], {}, "out of range"),
        ("Resize", [IMAGE, None, np.float32([1, 1, np.nan, 1])], {}, "positive and finite"),
        ("Resize", [IMAGE], {}, "either scales or sizes"),
        ("RoiAlign", [IMAGE, np.float32([[0, 0, 1, 1]]), np.array([1])], {}, "below 1"),
        ("RoiAlign", [IMAGE, np.float32([[0, 0, np.inf, 1e9]]), np.array([0])], {}, "samples"),
    ],
)
def test_a_faulty_node_is_an_error_that_says_why(op, inputs, attributes, message):
    # The output has no type, because ONNX's own inference divides by a stride of 0.
    feeds = {f"x{k}": np.asarray(x) for k, x in enumerate(inputs) if x is not None}
    names = ["" if x is None else f"x{k}" for k, x in enumerate(inputs)]
    with pytest.raises(ndops.Error, match=message):
        run(make_model([node(op, names, ["y"], **attributes)], feeds, {"y": None}), feeds)
