"""Resizing, colour spaces, crops, patches and boxes."""

import colorsys
import itertools
import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np
from scipy import ndimage

from .cases import NAN, Array, Cases, counting, f32, f64, i32

Filter = Callable[[float], float]
HALF = Fraction(1, 2)


def triangle(x: float) -> float:
    return max(1 - x, 0)


def keys(a: float) -> Filter:
    return lambda x: float(np.polyval([a + 2, -a - 3, 0, 1] if x < 1 else [a, -5 * a, 8 * a, -4 * a], x)) * (x < 2)


def mitchell(x: float) -> float:
    return float(np.polyval([21, -36, 0, 16] if x < 1 else [-7, 36, -60, 32], x)) * (x < 2)


def lanczos(radius: int) -> Filter:
    return lambda x: float(np.sinc(x) * np.sinc(x / radius)) * (x < radius)


def gaussian(x: float) -> float:
    return math.exp(-(x**2) / (2 * 0.5**2)) * (x < 1.5)


def positions(old: int, new: int, grid: str) -> list[Fraction]:
    step = Fraction(old - 1, new - 1) if grid == "corners" else Fraction(old, new)
    return [(k + HALF) * step - HALF if grid == "half" else k * step for k in range(new)]


def filtered(x: Array, size: tuple[int, int], weigh: Filter, grid: str = "half", modes: str = "") -> Array:
    """Multiplies by a full matrix along each axis. The modes are "antialias", "repeat" (the edge) and "table"."""
    for axis, new in zip((-3, -2), size, strict=True):
        old = x.shape[axis]
        stretch = max(Fraction(old, new), Fraction(1)) if "antialias" in modes else Fraction(1)
        matrix = np.zeros((new, old))
        for row, exact in enumerate(positions(old, new, grid)):
            at = Fraction(round(exact * 1024), 1024) if "table" in modes else exact
            for pixel in range(-3, old + 3) if "repeat" in modes else range(old):
                matrix[row, min(max(pixel, 0), old - 1)] += weigh(float(abs(pixel - at) / stretch))
        matrix /= matrix.sum(1, keepdims=True)
        x = np.moveaxis(np.tensordot(matrix, x, (1, axis)), 0, axis)
    return x


def area_means(x: Array, height: int, width: int) -> Array:
    fine = x.repeat(height, 0).repeat(width, 1)
    return f32(fine.reshape(height, x.shape[0], width, x.shape[1], -1).mean((1, 3)))


def picked(x: Array, size: tuple[int, int], grid: str, whole: Callable[[Fraction], int]) -> Array:
    for axis, new in zip((-3, -2), size, strict=True):
        x = x.take([whole(at) for at in positions(x.shape[axis], new, grid)], axis, mode="clip")
    return x


def half_up(at: Fraction) -> int:
    return math.floor(at + HALF)


def add_flagged_resizes(cases: Cases) -> None:
    cases.start("resize")
    x = cases.values(5, 3, 2)
    size = (3, 4)
    for grid, flags in (("start", [False, False]), ("corners", [True, False]), ("half", [False, True])):
        cases.add("resize_bilinear", [x], filtered(x, size, triangle, grid), i=size, b=flags)
        nearest = picked(x, size, grid, math.floor if grid == "start" else half_up)
        cases.add("resize_nearest_neighbor", [x], nearest, i=size, b=flags)
        weigh, modes = (keys(-0.5), "table") if grid == "half" else (keys(-0.75), "table repeat")
        cubic = f32(filtered(x, size, weigh, grid, modes))
        cases.add("resize_bicubic", [x, i32(size)], cubic, b=flags)
        if grid == "corners":
            cases.add("resize_images", [x, i32(size), i32(2)], cubic, b=[True])
            cases.add("resize_images", [x], f32(nearest), i=[*size, 1], b=[True])
    wide = cases.values(1, 2, 16)
    cases.add("resize_bilinear", [wide], filtered(wide, (1, 3), triangle, "start"), i=[1, 3])
    holed, spread = f32([1, NAN, 3]), f32([1, NAN, NAN, NAN, 3])
    cases.add("resize_bilinear", [holed[None, :, None]], spread[None, :, None], i=[1, 5], b=[True])
    cases.add("resize_area", [x], area_means(x, 2, 5), i=[2, 5])
    cases.add("resize_area", [x[:4]], area_means(x[:4], 2, 1), i=[2, 1])
    cases.add("resize_area", [x[:1, :1]], f32(np.tile(x[:1, :1], (2, 2, 1))), i=[2, 2], b=[True])
    cases.add("resize_images", [x], f32(filtered(x, (3, 2), triangle, "start")), i=[3, 9], b=[False, True])


def add_image_resize(cases: Cases) -> None:
    cases.start("image_resize")
    x = cases.values(9, 3, 1, low=0, high=255, dtype=np.uint8)
    size = (2, 4)
    inputs = [x, i32(size)]
    filters = {0: triangle, 2: keys(-0.5), 4: gaussian, 5: lanczos(3), 6: lanczos(5), 7: mitchell}
    for method, weigh in filters.items():
        smooth = filtered(x, size, weigh, modes="antialias")
        cases.add("image_resize", inputs, f32(smooth), i=[method], b=[False, True])
    cases.add("image_resize", [x[:3], i32([3, 3])], f32(filtered(x[:3], (3, 3), gaussian)), i=[4])
    cases.add("image_resize", inputs, f32(filtered(x, size, lanczos(3))), i=[5])
    cases.add("image_resize", inputs, area_means(x, *size), i=[3], b=[False, True])
    cases.add("image_resize", inputs, f32(filtered(x, size, keys(-0.6), "start", "table")), t=[-0.6], i=[2, 0])
    roundings: list[Callable[[Fraction], int]] = [math.floor, lambda at: math.ceil(at - HALF), half_up, math.ceil]
    for mode, whole in enumerate(roundings):
        cases.add("image_resize", inputs, picked(x, size, "start", whole), i=[1, 0, mode])


def each_pixel(function: Callable[[float, float, float], tuple[float, float, float]], x: Array) -> Array:
    return f64([function(*pixel) for pixel in x.reshape(-1, 3)]).reshape(x.shape)


def add_colors(cases: Cases) -> None:
    cases.start("colors")
    sextants = list(itertools.permutations([0.25, 0.5, 0.875]))
    rgb = f64([*sextants, (0, 0, 0), (0.5, 0.5, 0.5), (1, 1, 0), (1, 0, 1)]).reshape(2, 5, 3)
    hsv = each_pixel(colorsys.rgb_to_hsv, rgb)
    cases.add("rgb_to_hsv", [rgb], hsv)
    cases.add("hsv_to_rgb", [hsv.T], rgb.T, i=[0])
    cases.add("hsv_to_rgb", [hsv[0] - [2, 0, 0]], rgb[0])
    turned = each_pixel(lambda h, s, v: colorsys.hsv_to_rgb((h - 0.3) % 1, s, v), hsv)
    cases.add("adjust_hue", [rgb], turned, t=[-0.3])
    for factor in (0.5, 1.25, 3):
        scaled = hsv.copy()
        scaled[..., 1] = np.minimum(hsv[..., 1] * factor, 1)
        cases.add("adjust_saturation", [rgb], each_pixel(colorsys.hsv_to_rgb, scaled), t=[factor])

    pixels = rgb[0]
    red, _, blue = pixels.T
    luma = pixels @ [0.299, 0.587, 0.114]
    # PAL's two factors are known to six digits.
    yuv = np.stack([luma, 0.492111 * (blue - luma), 0.877283 * (red - luma)])
    cases.add("rgb_to_yuv", [pixels], yuv.T, tol=1e-5)
    cases.add("yuv_to_rgb", [yuv], pixels.T, i=[0], tol=1e-5)
    # TensorFlow's matrices for NTSC. Its forward one cuts Q's first weight short, and its inverse doesn't.
    in_phase = pixels @ [0.59590059, -0.27455667, -0.32134392]
    quadrature = pixels @ [0.21153661, -0.52273617, 0.31119955]
    cases.add("rgb_to_yiq", [pixels], np.stack([luma, in_phase, quadrature + (0.2115 - 0.21153661) * red], 1))
    cases.add("yiq_to_rgb", [np.stack([luma, in_phase, quadrature])], pixels.T, i=[0], tol=1e-6)
    cases.add("rgb_to_grs", [pixels], pixels @ [[0.2989], [0.587], [0.114]])
    whole = i32([[255, 255, 255], [0, 100, 200], [0, 18, 31]])
    cases.add("rgb_to_grs", [whole.astype(np.uint8)], (whole @ [[2989], [5870], [1140]] // 10000).astype(np.uint8))

    x = cases.values(2, 2, 2, 2)
    for op, axes in (("adjust_contrast", (0, 1, 2)), ("adjust_contrast_v2", (1, 2))):
        mean = x.mean(axes, keepdims=True)
        cases.add(op, [x], (x - mean) * 1.5 + mean, t=[1.5])
        cases.add(op, [x, f64([2, 0.5])], (x - mean) * [2, 0.5] + mean)


def add_crops(cases: Cases) -> None:
    cases.start("crops")
    images = cases.values(2, 3, 4, 1)
    boxes = f64([[0, 0, 1, 1], [0.875, 0.125, 0.125, 0.75], [-0.5, 0.25, 0.625, 1.25]])
    owners = [1, 0, 1]
    for method, order in enumerate((1, 0)):
        crops = []
        for (top, left, bottom, right), owner in zip(boxes, owners, strict=True):
            grid = np.meshgrid(np.linspace(top, bottom, 2) * 2, np.linspace(left, right, 4) * 3, indexing="ij")
            crops.append(ndimage.map_coordinates(images[owner, ..., 0], grid, order=order, cval=7))
        cases.add(
            "crop_and_resize", [images, boxes, i32(owners), i32([2, 4])], f64(crops)[..., None], t=[7], i=[method]
        )
    steps = np.array([0, 200], np.uint8).reshape(1, 1, 2, 1)
    thirds = np.array([0, 67, 133, 200], np.uint8).reshape(1, 1, 4, 1)
    cases.add("crop_and_resize", [steps, boxes[:1], i32([0]), i32([1, 4])], thirds)


def add_patches(cases: Cases) -> None:
    x = counting(1, 4, 3, 2, dtype=np.int32)
    # Window, strides and dilations, then the padding that `same` stands for.
    for arguments, margins in (
        ([2, 2, 2, 1, 1, 2], [(0, 0), (0, 0)]),
        ([3, 1, 2, 2, 1, 1], [(0, 1), (0, 0)]),
        ([1, 3, 3, 1, 1, 2], [(0, 0), (2, 2)]),
    ):
        height, width, down, across, gap_down, gap_across = arguments
        reach = ((height - 1) * gap_down + 1, (width - 1) * gap_across + 1)
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(x[0], [*margins, (0, 0)]), reach, (0, 1))
        patches = np.moveaxis(windows[::down, ::across, :, ::gap_down, ::gap_across], 2, -1)
        is_same = int(np.any(margins))
        cases.add("extract_image_patches", [x], patches.reshape(1, *patches.shape[:2], -1), i=[*arguments, is_same])


def add_boxes(cases: Cases) -> None:
    image = np.zeros((1, 5, 5, 1), np.float32)
    outlines = f32([[0, 0, 0.5, 0.75], [0.25, 0.5, 1.5, 1], [1, 0, 0, 1], [1, -1, 1, 0.25], [2, 2, 3, 3]])[None]
    drawn = f32([[1, 1, 1, 1, 0], [1, 0, 2, 2, 2], [1, 1, 2, 1, 2], [0, 0, 2, 0, 2], [1, 1, 2, 0, 2]])
    cases.add("draw_bounding_boxes", [image, outlines, f32([[1], [2], [3]])], drawn.reshape(image.shape))
    dots = f32([[[0, 0, 0, 0], [0, 1, 0, 1]]])
    cases.add("draw_bounding_boxes", [np.zeros((1, 1, 2, 3), np.float32), dots], f32([[[[1, 1, 0], [0, 0, 1]]]]))

    # Box 1 shares exactly half with box 0, and box 2, whose corners are swapped, nine tenths. Box 4 has no area.
    boxes = f32([[0, 0, 1, 10], [0, 0, 1, 5], [1, 9, 0, 0], [5, 5, 6, 6], [0, 1, 1, 1], [7, 7, 8, 8]])
    scores = f32([0.9, 0.7, 0.8, 0.3, 0.7, NAN])
    cases.add("non_max_suppression", [boxes, scores], i32([0, 1, 4, 3]), t=[0.5, 0.3], i=[9])
    cases.add("non_max_suppression", [boxes, scores], i32([0, 4]), t=[0.4], i=[2])
    cases.add("non_max_suppression", [boxes[:0], scores[:0]], i32([]), i=[2])
    cases.add("non_max_suppression_v3", [f32([]), f32([])], i32([]), i=[2])
    cases.add("non_max_suppression_v3", [boxes, scores, i32(9), f32(0.5), f32(0.3)], i32([0, 1, 4]))
    cases.add("non_max_suppression_v3", [boxes, -scores], i32([3, 1, 4, 0]), i=[9])
    overlaps = f32([[0, 0.6, 0], [0, 0, 0], [0.9, 0.2, 0]])
    cases.add("non_max_suppression_overlaps", [overlaps, f32([2, 3, 1])], i32([1, 2]), i=[3])


def add_empty_sizes(cases: Cases) -> None:
    image = np.ones((2, 3, 1), np.int32)
    cases.add("resize_bilinear", [image[None]], np.zeros((1, 0, 4, 1), np.float32), i=[0, 4])
    cases.add("resize_nearest_neighbor", [image, i32([2, 0])], np.zeros((2, 0, 1), np.int32))
    cases.add("image_resize", [image, i32([0, 5])], np.zeros((0, 0, 1), np.float32), b=[True])


def add_cases(cases: Cases) -> None:
    add_flagged_resizes(cases)
    add_image_resize(cases)
    add_colors(cases)
    add_crops(cases)
    add_patches(cases)
    add_boxes(cases)
    add_empty_sizes(cases)
