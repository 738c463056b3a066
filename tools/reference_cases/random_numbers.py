"""Philox4x32-10 (Salmon, Moraes, Dror and Shaw, SC11), and the distributions that are drawn from it."""

import math

import numpy as np

from .cases import TYPE_CODES, Array, Cases, f32, f64, i32, i64

WORD = 2**32
# The seed that the runner sets before each case.
PROCESS_SEED = 42


def philox_block(counter: int, key: int) -> list[int]:
    """Four 32-bit words from a 128-bit counter and a 64-bit key, all with the low word first."""
    words = [counter // WORD**k % WORD for k in range(4)]
    key_low, key_high = key % WORD, key // WORD
    for _ in range(10):
        high_0, low_0 = divmod(0xD2511F53 * words[0], WORD)
        high_2, low_2 = divmod(0xCD9E8D57 * words[2], WORD)
        words = [high_2 ^ words[1] ^ key_low, low_2, high_0 ^ words[3] ^ key_high, low_0]
        key_low, key_high = (key_low + 0x9E3779B9) % WORD, (key_high + 0xBB67AE85) % WORD
    return words


def check_known_answers() -> None:
    """Random123's test vectors for all zeros and all ones."""
    assert philox_block(0, 0) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert philox_block(WORD**4 - 1, WORD**2 - 1) == [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]


def draw(key: tuple[int, int], shape: list[int], dtype: str, *, normal: bool = False) -> Array:
    """The counter is the block's number and then key[1]. Floats take the top 24 bits of a word or 53 of a pair."""
    count = math.prod(shape)
    units: list[float] = []
    for block in range((count + 1) // 2):
        words = philox_block(block + key[1] % WORD**2 * WORD**2, key[0] % WORD**2)
        if dtype == "float32":
            units += [(word >> 8) / 2**24 for word in words]
        else:
            units += [((words[k] + words[k + 1] * WORD) >> 11) / 2**53 for k in (0, 2)]
    values = f64(units)
    if normal:  # Box and Muller
        radius, angle = np.sqrt(-2 * np.log1p(-values[0::2])), 2 * np.pi * values[1::2]
        values = np.stack([radius * np.cos(angle), radius * np.sin(angle)], -1).ravel()
    return values[:count].reshape(shape)


def key_of(seed: int) -> tuple[int, int]:
    """An op's own seed has the count -1; the seed 0 takes the first key of the process's stream."""
    return (seed, -1) if seed else (PROCESS_SEED, 0)


def add_philox(cases: Cases) -> None:
    cases.add("random_key", [], i64(key_of(0)))
    for key in ((0, 0), (-(2**40) - 7, 2**35 + 3)):
        for dtype in ("float32", "float64"):
            uniform, normal = draw(key, [3, 3], dtype), draw(key, [7], dtype, normal=True)
            cases.add("philox", [i64(key)], uniform.astype(dtype), i=[0, 3, 3], d=[dtype], tol=1e-14)
            # The angle is rounded before its cosine is taken, which costs digits near the zeros.
            cases.add(
                "philox",
                [i64(key)],
                normal.astype(dtype),
                i=[1, 7],
                d=[dtype],
                tol=8 * float(np.finfo(dtype).resolution),
            )


def add_distributions(cases: Cases) -> None:
    shape = [2, 5]
    # This is the only float16 in the interval; the next one is above 0.3.
    least = 1228 / 4096
    only = np.full(shape, least, np.float16)
    cases.add("randomuniform", [i32(shape)], only, t=[least, 0.3], i=[TYPE_CODES["float16"], 11], tol=0)
    for seed in (0, 11):
        narrow, wide = draw(key_of(seed), shape, "float32"), draw(key_of(seed), shape, "float64")
        cases.add("randomuniform", [i32(shape)], f32(narrow), i=[TYPE_CODES["float32"], seed])
        cases.add("randomuniform", [i32(shape)], 3 * wide - 1, t=[-1, 2], i=[TYPE_CODES["float64"], seed])
        whole = i32(np.floor(7 * wide - 3))
        cases.add("randomuniform", [i32(shape), i32(-3), i32(4)], whole, i=[TYPE_CODES["int32"], seed])
        normal = draw(key_of(seed), shape, "float64", normal=True)
        cases.add("random_normal", [i32(shape)], 1 + 2 * normal, t=[1, 2], i=[seed], d=["float64"])
        for probability in (0, 0.375, 1):
            cases.add("random_bernoulli", [i32(shape)], f32(narrow < probability), t=[probability], i=[seed])


def add_dropout(cases: Cases) -> None:
    cases.start("dropout")
    x, g = cases.values(2, 5), cases.values(2, 5)
    noise = draw(key_of(11), [2, 5], "float32")
    cases.add("dropout", [x], np.where(noise < 0.75, x / 0.75, 0), t=[0.75], i=[11])
    cases.add("dropout_bp", [x, g], np.where(noise < 0.75, g / 0.75, 0), t=[0.75], i=[11])
    cases.add("dropout", [x], np.where(noise < 0.25, x / 0.25, 0), t=[0.75], i=[11], b=[True])
    cases.add("dropout", [x, i32([1, 5])], np.where(noise[:1] < 0.5, x / 0.5, 0), t=[0.5], i=[11])
    cases.add("dropout", [x], x, t=[1], i=[11])
    cases.add("dropout", [x], np.zeros_like(x), t=[0], i=[11])


def add_other_distributions(cases: Cases) -> None:
    """Of those that take a varying number of draws, only limiting cases; statistical tests cover the rest."""
    shape, wide = [2, 3], ["float64"]
    uniform, normal = draw(key_of(11), shape, "float64"), draw(key_of(11), shape, "float64", normal=True)
    cases.add("get_seed", [], i64(PROCESS_SEED))
    cases.add("set_seed", [], f32(0), i=[5])
    cases.add("set_seed", [i32([[5]]), i32(6)], f32(0), i=[5, 6])
    cases.add("random_exponential", [i32(shape)], -np.log1p(-uniform) / 4, t=[4], i=[11], d=wide)
    cases.add("random_exponential", [i32(shape), f32([1, 2])], -np.log1p(-uniform) / 4, t=[4], i=[11], d=wide)
    unseeded = draw(key_of(0), shape, "float64")
    cases.add("random_exponential", [i32(shape)], -np.log1p(-unseeded) / 4, t=[4], i=shape, d=wide)
    cases.add("random_lognormal", [i32(shape)], np.exp(1 + 2 * normal), t=[1, 2], i=[11], d=wide)
    cases.add("random_truncated_normal", [i32(shape)], np.full(shape, 3.0), t=[3, 0], i=[11], d=wide)
    cases.add("random_binomial", [i32([3]), f64(50), f64([0, 1, 2])], f32([0, 50, math.nan]), i=[11])
    cases.add("random_gamma", [i32([1]), f64([1e20, -1]), f64(1e19)], f64([[10, math.nan]]), i=[11], tol=1e-8)
    cases.add("random_poisson", [i32([1]), f64([0, 1e20, -1])], f64([[0, 1e20, math.nan]]), i=[11], tol=1e-8)
    cases.add("variates", [i64([1, 2]), f64([9, 9, 0.5]), f64([0, 1, 1])], f64([0, 9, math.nan]), i=[2])
    cases.add("linspace_random", [i32(shape)], np.linspace(1, 2, 6).reshape(shape), t=[1, 2], d=wide)
    cases.add("linspace_random", [i32([3])], f32([1, 3, 5]), t=[1, 0, 2])


def add_sampling(cases: Cases) -> None:
    cases.start("sampling")
    x, y = cases.values(4, 5), cases.values(4, 5)
    marks, noise = draw(key_of(11), [4, 6], "float64"), draw(key_of(11), [4, 5], "float32")
    totals = np.cumsum(np.exp(x), 1)
    picks = i64([np.searchsorted(row, row[-1] * mark, "right") for row, mark in zip(totals, marks, strict=True)])
    cases.add("random_multinomial", [x, i32(6)], picks, i=[0, TYPE_CODES["int64"], 11])
    cases.add("random_multinomial", [x.T, i32(6)], i32(picks.T), i=[1, TYPE_CODES["int32"], 11])
    cases.add("random_choice", [f64([5, 6, 7]), f64([1, 0, 1]), i32([4, 6])], np.where(marks < 0.5, 5.0, 7.0), i=[11])
    cases.add("random_shuffle", [x], x[np.argsort(marks[0, :4])], i=[11])
    top, left = int(3 * marks[0, 0]), int(4 * marks[0, 1])
    cases.add("random_crop", [x, i32([2, 2])], x[top : top + 2, left : left + 2], i=[11])
    cases.add("dropout_unscaled", [x], np.where(noise < 0.75, x, 0), t=[0.75], i=[11])
    cases.add("alpha_dropout", [x], 2 * np.where(noise < 0.75, x, -3) + 1, t=[0.75, 2, 1, -3], i=[11])
    cases.add("alpha_dropout_bp", [x, y, i32([1, 5])], np.where(noise[:1] < 0.75, 2 * y, 0), t=[0.75, 2, 1, -3], i=[11])
    cases.add("probablistic_merge", [x, y], np.where(noise < 0.25, y, x), t=[0.25], i=[11])


def add_cases(cases: Cases) -> None:
    check_known_answers()
    add_philox(cases)
    add_distributions(cases)
    add_dropout(cases)
    add_other_distributions(cases)
    add_sampling(cases)
