"""Padding, repeating, reordering and cutting up arrays, and the diagonals of matrices."""

import itertools

import numpy as np

from .cases import INF, NAN, TYPE_CODES, Array, Cases, counting, f32, i32, i64


def add_padding(cases: Cases) -> None:
    x = counting(2, 3)
    widths = i32([[1, 0], [2, 1]])
    cases.add("pad", [x, widths], np.pad(x, widths, constant_values=-1.5), t=[-1.5], i=[0])
    large = 2**60 + 1
    cases.add("pad", [i64([1, 2]), i32([[1, 1]]), i64(large)], i64([large, 1, 2, large]), i=[0])
    cases.add("pad", [counting(0, 2), i32([[1, 0], [0, 1]])], np.zeros((1, 3), np.float32), i=[0])
    cases.add("pad", [x, widths], np.pad(x, widths, "reflect"), i=[1])
    cases.add("pad", [x, widths + 1], np.pad(x, widths + 1, "symmetric"), i=[2])
    cases.add("mirror_pad", [x, widths], np.pad(x, widths, "reflect"), i=[0])
    cases.add("mirror_pad", [x[0], i32([3, 0])], np.pad(x[0], (3, 0), "symmetric"), i=[1])


def blocks_in_batch(x: Array, block: list[int], paddings: list[list[int]]) -> Array:
    padded = np.pad(x, [[0, 0], *paddings] + [[0, 0]] * (x.ndim - len(block) - 1))
    starts = itertools.product(*(range(size) for size in block))
    return np.concatenate(
        [padded[:, *(slice(k, None, size) for k, size in zip(start, block, strict=True))] for start in starts]
    )


def add_blocks(cases: Cases) -> None:
    x = counting(2, 3, 2, 2)
    for block, paddings in (([2], [[0, 1]]), ([2, 3], [[1, 0], [0, 1]]), ([1, 2, 2], [[0, 0], [2, 0], [0, 0]])):
        moved = blocks_in_batch(x, block, paddings)
        cases.add("space_to_batch_nd", [x, i32(block), i32(paddings)], moved)
        cases.add("batch_to_space_nd", [moved, i64(block), i64(paddings)], x)
    paddings = [[0, 1], [1, 1]]
    moved = blocks_in_batch(x, [2, 2], paddings)
    cases.add("space_to_batch", [x, i32(paddings)], moved, i=[2])
    cases.add("batch_to_space", [moved, i32(paddings)], x, i=[2])
    image = counting(2, 2, 4, 3)
    deep = np.concatenate([image[:, row::2, column::2] for row in range(2) for column in range(2)], -1)
    for is_nhwc, order in ((1, (0, 1, 2, 3)), (0, (0, 3, 1, 2))):
        cases.add("space_to_depth", [image.transpose(order)], deep.transpose(order), i=[2, is_nhwc])
        cases.add("depth_to_space", [deep.transpose(order)], image.transpose(order), i=[2, is_nhwc])


def add_reorderings(cases: Cases) -> None:
    x = counting(2, 3)
    for repeats in ([2, 2], [2], [2, 1, 1], [0, 2]):
        cases.add("tile", [x], np.tile(x, repeats), i=repeats)
    cases.add("tile_to_shape", [x], np.tile(x, (2, 2, 1)), i=[2, 4, 3])
    for repeats, axis in (([2], -1), ([0, 3], 0), ([2, 0, 0], 1), ([0, 0, 0], 1)):
        cases.add("repeat", [x], np.repeat(x, repeats, axis), i=[*repeats, axis])
    cube = counting(3, 2, 2)
    cases.add("reverse", [cube], np.flip(cube, (0, 2)), i=[-1, 0])
    cases.add("reverse", [x], x)
    cases.add("reverse_bp", [x, i32([1]), x], np.flip(x, 1))
    flipped = cube.copy()
    for batch, length in enumerate((2, 3)):
        flipped[:length, :, batch] = cube[:length, :, batch][::-1]
    cases.add("reverse_sequence", [cube, i32([2, 3])], flipped, i=[0, -1])
    cases.add("roll", [x], np.roll(x, -8), i=[-8])
    cases.add("roll", [x], np.roll(x, -1, (0, 1)), i=[-1, 0, 1])
    cases.add("roll", [x, i32([-4, 3, 2]), i32([-1, 0, 1])], np.roll(x, (-4, 3, 2), (-1, 0, 1)))
    vectors = [f32([1, 2]), f32([3, 4, 5]), f32([6])]
    cases.add("meshgrid", vectors, *np.meshgrid(*vectors))
    cases.add("meshgrid", vectors[:2], *np.meshgrid(*vectors[:2], indexing="ij"), i=[0])


def add_parts(cases: Cases) -> None:
    x = counting(2, 4)
    cases.add("split", [x], *np.split(x, 2, 1), i=[2, -1])
    cases.add("split", [i32(1), x], *np.split(x, 4, 1), i=[4])
    cases.add("split", [f32([7]), i32(0)], f32([7]), i=[1])
    cases.add("split_bp", [i32(1), x, -x[:, :2], x[:, 2:]], x * f32([-1, -1, 1, 1]), i=[2])
    cases.add("split_v", [x, i32([1, -1, 0, 1])], *np.split(x, [1, 3, 3], 1), i=[1])
    cases.add("unstack", [x], *x.T, i=[-1])
    cube = counting(2, 3, 2)
    cases.add("tear", [cube], *cube.transpose(1, 0, 2), i=[2, 0])
    cases.add("tear", [cube], *cube.transpose(0, 2, 1).reshape(4, 3), i=[1])
    cases.add("parallel_stack", [x, -x], np.stack([x, -x]))
    cases.add("flatten", [cube, f32(9), x], np.concatenate([cube.ravel("F"), f32([9]), x.ravel("F")]), i=[ord("f")])
    cases.add("identity_n", [x, i32([1, 2])], x, i32([1, 2]))


def add_diagonals(cases: Cases) -> None:
    x = counting(2, 3, 4)
    for offset in (0, 2, -1, 9):
        cases.add("diagonal", [x], np.diagonal(x, offset, 1, 2), i=[offset])
    cases.add("matrix_diag_part", [x.mT], np.diagonal(x, 0, 1, 2))
    cases.add("matrix_diag", [f32([[1, INF], [NAN, 4]])], f32([1, 0, 0, INF, NAN, 0, 0, 4]).reshape(2, 2, 2))
    cases.add("matrix_set_diag", [counting(3, 2), f32([8, 9])], f32([[8, 2], [3, 9], [5, 6]]))
    cases.add("trace", [x], np.trace(x, 0, 1, 2))
    cases.add("diag", [counting(2, 2)], np.diag(counting(4)).reshape(2, 2, 2, 2))
    cases.add("diag_part", [counting(2, 3, 2, 3)], np.einsum("ijij->ij", counting(2, 3, 2, 3)))
    cases.add("eye", [], np.eye(2, dtype=bool), i=[2], d=["bool"])
    cases.add("eye", [i32([3]), i32([2]), i32([2, 1])], np.tile(np.eye(3, 2), (2, 1, 1, 1)), t=[TYPE_CODES["float64"]])
    cases.add("eye", [], np.eye(0, 2, dtype=np.float32), i=[-ord("f"), 0, 2])
    cases.add("tri", [], np.tri(4, 2, -1, np.int32), i=[4, 2, -1], d=["int32"])
    holes = f32([[1, NAN, 3], [INF, 5, 6]])
    for op, function in (("triu", np.triu), ("tril", np.tril)):
        cases.add(op, [holes], function(holes))
        cases.add(op, [x], function(x, 1), i=[1])
        cases.add(op, [counting(3)], function(counting(3), -1), i=[-1])
    cases.add("matrix_band_part", [x], np.triu(np.tril(x, 2), -1), i=[1, 2])
    cases.add("matrix_band_part", [x, i64(-1), i64(0)], np.tril(x))
    cases.add("matrix_band_part", [x], x, i=[-1, -1])


def add_cases(cases: Cases) -> None:
    add_padding(cases)
    add_blocks(cases)
    add_reorderings(cases)
    add_parts(cases)
    add_diagonals(cases)
