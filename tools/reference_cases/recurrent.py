"""Recurrent layers, computed one sample and one step at a time."""

from collections.abc import Callable, Sequence

import numpy as np

from .cases import NAN, Array, Cases, f64, i32
from .losses import sigmoid

Function = Callable[[Array], Array]

# Each of lstmLayer's activations, with the parameters that a call gives for it.
ACTIVATIONS: list[tuple[Function, list[float]]] = [
    (np.tanh, []),
    (lambda x: np.maximum(x, 0), []),
    (sigmoid, []),
    (lambda x: 0.5 * x + 0.25, [0.5, 0.25]),
    (lambda x: np.where(x > 0, x, 0.125 * x), [0.125]),
    (lambda x: np.where(x > 0.3, x, 0), [0.3]),
    (lambda x: 1.5 * np.tanh(0.75 * x), [1.5, 0.75]),
    (lambda x: np.clip(0.2 * x + 0.5, 0, 1), []),
    (lambda x: np.where(x > 0, x, 0.7 * np.expm1(x)), [0.7]),
    (lambda x: x / (1 + abs(x)), []),
    (lambda x: np.log1p(np.exp(x)), []),
]
STEPS, BATCH, INPUTS, UNITS = 4, 3, 1, 2


def slopes(total: Callable[..., float], arrays: Sequence[Array]) -> list[Array]:
    """The gradients, by central differences."""
    gradients = [np.zeros_like(array) for array in arrays]
    for k, array in enumerate(arrays):
        for place in np.ndindex(array.shape):
            shift = np.zeros_like(array)
            shift[place] = 1e-5
            above, below = (total(*arrays[:k], array + sign * shift, *arrays[k + 1 :]) for sign in (1, -1))
            gradients[k][place] = round((above - below) / 2e-5, 8)
    return gradients


def lstm_step(
    sums: Array, c: Array, peepholes: Array, clip: float, kinds: Sequence[int] = (2, 0, 0), forget_bias: float = 0
) -> dict[str, Array]:
    gate, cell, output = (ACTIVATIONS[kind][0] for kind in kinds)
    i, f, z, o = np.split(sums, 4, -1)
    to_i, to_f, to_o = np.split(peepholes, 3)
    i, f, z = gate(i + c * to_i), gate(f + c * to_f + forget_bias), cell(z)
    c = np.clip(f * c + i * z, -clip, clip) if clip else f * c + i * z
    o = gate(o + c * to_o)
    return {"i": i, "c": c, "f": f, "o": o, "z": z, "h": output(c), "y": o * output(c)}


def add_lstm(cases: Cases) -> None:
    cases.start("lstm")
    shapes = [(STEPS, BATCH, INPUTS), (BATCH, 3), (BATCH, UNITS), (INPUTS, 8), (3, 8), (6,), (UNITS, 3), (8,)]
    arrays = [cases.values(*shape) for shape in shapes]
    x, h, c, wx, wh, peepholes, projection, bias = arrays
    hs, cs = [], []
    for row in x:
        step = lstm_step(row @ wx + h @ wh + bias, c, peepholes, 0.75, forget_bias=1)
        h, c = np.clip(step["y"] @ projection, -0.5, 0.5), step["c"]
        hs.append(h)
        cs.append(c)
    cases.add("lstm", arrays, f64(hs), f64(cs), i=[1, 1], t=[0.75, 0.5, 1])
    cases.add("lstmCell", [x[0], *arrays[1:]], hs[0], cs[0], i=[1, 1], t=[0.75, 0.5, 1])

    c, y, weights = arrays[2], cases.values(BATCH, UNITS), cases.values(INPUTS + UNITS, 8)
    rest = [c, y, weights, *np.split(peepholes, 3), bias]
    steps = []
    for row in x:
        i, z, f, o = np.split(np.hstack([row, y]) @ weights + bias, 4, 1)
        steps.append(lstm_step(np.hstack([i, f, z, o]), c, peepholes, 0.75, forget_bias=1))
        c, y = steps[-1]["c"], steps[-1]["y"]
    cases.add("lstmBlockCell", [x[0], *rest], *steps[0].values(), i=[1], t=[1, 0.75])
    for data_format, axes in ((1, (1, 2, 0)), (2, (1, 0, 2))):
        results = [f64([step[name] for step in steps]).transpose(axes) for name in steps[0]]
        cases.add("lstmBlock", [i32(STEPS), x.transpose(axes), *rest], *results, i=[1, data_format], t=[1, 0.75])


def add_lstm_layer_cell(cases: Cases) -> None:
    cases.start("lstmLayerCell")
    arrays = [cases.values(*shape) for shape in [(INPUTS,), (INPUTS, 8), (UNITS, 8), (UNITS,), (UNITS,), (6,)]]
    x, wx, wh, h, c, peepholes = arrays
    for first in range(len(ACTIVATIONS)):
        kinds = [(first + 3 * k) % len(ACTIVATIONS) for k in range(3)]
        step = lstm_step(x @ wx + h @ wh, c, peepholes, 3, kinds)
        t = [3.0, *(number for kind in kinds for number in ACTIVATIONS[kind][1])]
        cases.add("lstmLayerCell", arrays, step["y"], step["c"], i=kinds, t=t, b=[False, True])

    incoming = cases.values(UNITS)

    def total(x: Array, wx: Array, wh: Array, h: Array, c: Array, peepholes: Array) -> float:
        return float(lstm_step(x @ wx + h @ wh, c, peepholes, 0)["y"] @ incoming)

    gradients = slopes(total, arrays)
    cases.add("lstmLayerCellBp", [*arrays, incoming], *gradients, i=[2, 0, 0], t=[0], b=[False, True], tol=1e-5)


def lstm_direction(x: Array, arrays: Sequence[Array], times: Sequence[range]) -> list[Array]:
    wx, wh, bias, first_h, first_c, peepholes = arrays
    sequence, last_h, last_c = np.zeros((STEPS, BATCH, UNITS)), np.zeros_like(first_h), np.zeros_like(first_c)
    for k in range(BATCH):
        h, c = first_h[k], first_c[k]
        for time in times[k]:
            step = lstm_step(x[time, k] @ wx + h @ wh + bias, c, peepholes, 1.5)
            h, c = step["y"], step["c"]
            sequence[time, k], last_h[k], last_c[k] = h, h, c
    return [sequence, last_h, last_c]


def add_lstm_layer(cases: Cases) -> None:
    cases.start("lstmLayer")
    x, lengths = cases.values(STEPS, BATCH, INPUTS), i32([4, 0, 2])
    both = [cases.values(2, *shape) for shape in [(INPUTS, 8), (UNITS, 8), (8,), (BATCH, UNITS), (BATCH, UNITS), (6,)]]
    first, second = [array[0] for array in both], [array[1] for array in both]
    forward = lstm_direction(x, first, [range(n) for n in lengths])
    backward = lstm_direction(x, second, [range(n)[::-1] for n in lengths])
    states = [np.stack([forward[k], backward[k]]) for k in (1, 2)]
    by_direction = [
        forward,
        lstm_direction(x, first, [range(STEPS - n, STEPS)[::-1] for n in lengths]),
        [forward[0] + backward[0], *states],
        [np.concatenate([forward[0], backward[0]], 2), *states],
        [np.stack([forward[0], backward[0]], 1), *states],
    ]
    x[:, 1] = NAN
    calls = [(2, 0, (1, 0, 1)), (1, 1, (1, 1, 0)), (1, 2, (1, 1, 1)), (2, 3, (1, 0, 0)), (3, 4, (1, 0, 0))]
    for data_format, direction, returned in [*calls, (0, 3, (0, 0, 1))]:
        axes = [(0, 1, 2), (1, 0, 2), (1, 2, 0), (0, 1, 2)][data_format]
        sequence, last_h, last_c = by_direction[direction]
        results = [sequence if direction == 4 else sequence.transpose(axes), last_h, last_c]
        own = first if direction < 2 else both
        cases.add(
            "lstmLayer",
            [x.transpose(axes), *own[:3], lengths, *own[3:]],
            *(result for result, wanted in zip(results, returned, strict=True) if wanted),
            i=[data_format, direction, 2, 0, 0],
            t=[1.5],
            b=[True] * 5 + [bool(flag) for flag in returned],
        )


def add_gru(cases: Cases) -> None:
    cases.start("gru")
    arrays = [cases.values(*shape) for shape in [(STEPS, BATCH, INPUTS), (BATCH, UNITS), (INPUTS, 6), (UNITS, 6), (6,)]]
    x, h, wx, wh, bias = arrays
    hs = []
    for row in x:
        a, b = np.split(row @ wx + bias, 3, 1), np.split(h @ wh, 3, 1)
        r, u = sigmoid(a[0] + b[0]), sigmoid(a[1] + b[1])
        h = u * h + (1 - u) * np.tanh(a[2] + r * b[2])
        hs.append(h)
    cases.add("gru", arrays, f64(hs))
    cases.add("gru", [x[:0], *arrays[1:]], f64(hs)[:0])

    h, gates, candidate = arrays[1], cases.values(3, 4), cases.values(3, 2)
    r, u = np.split(sigmoid(np.hstack([x[0], h]) @ gates + bias[:4]), 2, 1)
    c = np.tanh(np.hstack([x[0], r * h]) @ candidate + bias[4:])
    cases.add("gruCell", [x[0], h, gates, candidate, bias[:4], bias[4:]], r, u, c, u * h + (1 - u) * c)


def sru(x: Array, weights: Array, bias: Array, c: Array, mask: Array) -> tuple[Array, Array]:
    hs, cs = np.zeros_like(x), np.zeros_like(x)
    for time in range(x.shape[2]):
        row = x[..., time] * mask
        z, f, r = np.split(row @ weights.T, 3, 1)
        f, r = sigmoid(f + bias[:UNITS]), sigmoid(r + bias[UNITS:])
        c = f * c + (1 - f) * z
        hs[..., time], cs[..., time] = r * np.tanh(c) + (1 - r) * row, c
    return hs, cs


def sru_bi(x: Array, weights: Array, bias: Array, first: Array, mask: Array) -> tuple[Array, Array]:
    hs, cs = np.zeros_like(x), np.zeros_like(x)
    for k, direction in enumerate((1, -1)):
        c = first[:, k]
        for time in range(len(x))[::direction]:
            row = x[time] * mask
            z, f, r = (row @ weights[:, 3 * k : 3 * k + 3]).T
            f, r = sigmoid(f + bias[k]), sigmoid(r + bias[UNITS + k])
            c = f * c + (1 - f) * z
            hs[time, :, k], cs[time, :, k] = r * np.tanh(c) * mask[:, k] + (1 - r) * row[:, k], c
    return hs, cs


def add_sru(cases: Cases) -> None:
    cases.start("sru")
    x, weights, bias = cases.values(BATCH, UNITS, STEPS), cases.values(6, UNITS), cases.values(4)
    c, mask, of_last = cases.values(BATCH, UNITS), f64([[2, 0], [2, 2], [0, 2]]), cases.values(BATCH, UNITS)
    hs, cs = sru(x, weights, bias, c, np.ones_like(mask))
    cases.add("sru", [x, weights, bias, c], hs, cs)
    cases.add("sruCell", [x[..., 0], c, weights.T, bias], hs[..., 0], cs[..., 0])
    of_h = cases.values(*x.shape)

    def total(*arrays: Array) -> float:
        h, c = sru(x=arrays[0], weights=arrays[1], bias=arrays[2], c=arrays[3], mask=np.ones_like(mask))
        return float((h * of_h).sum() + (c[..., -1] * of_last).sum())

    cases.add("sru_bp", [x, weights, bias, c, cs, of_last, of_h], *slopes(total, [x, weights, bias, c]), tol=1e-5)

    by_time, of_h_by_time = x.transpose(2, 0, 1), of_h.transpose(2, 0, 1)
    arrays = [by_time, weights.T, bias, c, mask]
    hs, cs = sru_bi(*arrays)
    cases.add("sru_bi", arrays, hs, cs)

    def total_of_both(*arrays: Array) -> float:
        h, c = sru_bi(*arrays)
        return float((h * of_h_by_time).sum() + c[-1, :, 0] @ of_last[:, 0] + c[0, :, 1] @ of_last[:, 1])

    gradients = slopes(total_of_both, arrays)[:4]
    cases.add("sru_bi_bp", [*arrays[:4], cs, of_last, of_h_by_time, mask], *gradients, tol=1e-5)


def tanh_network(x: Array, weights: Sequence[Array], first: Array, times: Sequence[range]) -> tuple[Array, Array]:
    wx, wh, bias = weights
    sequence, h = np.zeros((STEPS, *first.shape)), first.copy()
    for k in range(BATCH):
        for time in times[k]:
            sequence[time, k] = h[k] = np.tanh(x[time, k] @ wx + h[k] @ wh + sum(np.split(bias, 2)))
    return sequence, h


def add_tanh_networks(cases: Cases) -> None:
    cases.start("rnn")
    x, lengths = cases.values(STEPS, BATCH, INPUTS), i32([4, 0, 2])
    one, two = ([cases.values(INPUTS, n), cases.values(n, n), cases.values(2 * n)] for n in (2, 1))
    starts = [cases.values(BATCH, 2), cases.values(BATCH, 1)]
    forward, last = tanh_network(x, one, starts[0], [range(n) for n in lengths])
    backward, first = tanh_network(x, two, starts[1], [range(n)[::-1] for n in lengths])
    x[2:, 2] = NAN
    cases.add("static_rnn", [x, *one, starts[0], lengths], forward, last)
    cases.add("dynamic_rnn", [x.swapaxes(0, 1), *one, starts[0], lengths], forward.swapaxes(0, 1), last)
    cases.add("dynamic_rnn", [x, *one, starts[0], lengths], forward, last, i=[1])
    rest = [*one, *two, *starts, lengths]
    cases.add("static_bidirectional_rnn", [x, *rest], np.concatenate([forward, backward], 2), last, first)
    results = forward.swapaxes(0, 1), backward.swapaxes(0, 1), last, first
    cases.add("dynamic_bidirectional_rnn", [x.swapaxes(0, 1), *rest], *results)


def add_cases(cases: Cases) -> None:
    add_lstm(cases)
    add_lstm_layer_cell(cases)
    add_lstm_layer(cases)
    add_gru(cases)
    add_sru(cases)
    add_tanh_networks(cases)
