"""Losses that compare element by element, and CTC, whose values come from listing every alignment."""

import itertools
import math
from collections import defaultdict

import numpy as np

from .cases import INF, NAN, Array, Cases, f32, f64, i32, i64
from .layers import log_softmax, reduced_loss


def sigmoid(x: Array) -> Array:
    return f64(1 / (1 + np.exp(-x)))


def add_weighted_losses(cases: Cases) -> None:
    cases.start("weighted")
    x, y = cases.values(2, 3), cases.values(2, 3)
    p, q = cases.values(2, 3, low=0.1, high=0.9), cases.values(2, 3, low=0, high=1)
    classes, counts = i32([[0, 1, 1], [1, 0, 0]]), f64([[0, 1, 2], [3, 7, 20]])
    error = abs(x - y)
    smooth = q * 0.75 + 0.125
    pairs = [[2 * np.mean([(a - b) ** 2 for a, b in itertools.combinations(row, 2)])] for row in x - y]
    table: list[tuple[str, Array, Array, Array, list[float]]] = [
        ("absolute_difference_loss", x, y, error, []),
        ("mean_sqerr_loss", x, y, error**2, []),
        ("huber_loss", x, y, np.where(error <= 0.75, error**2 / 2, 0.75 * (error - 0.375)), [0.75]),
        ("hinge_loss", x, classes, np.maximum(0, 1 - np.where(classes, x, -x)), []),
        ("log_loss", p, q, -q * np.log(p + 0.01) - (1 - q) * np.log(1.01 - p), [0.01]),
        ("log_poisson_loss", x, counts, np.exp(x) - counts * x, []),
        ("sigm_cross_entropy_loss", x, q, -smooth * np.log(sigmoid(x)) - (1 - smooth) * np.log(sigmoid(-x)), [0.25]),
        ("cosine_distance_loss", x, y, 1 - (x * y).sum(1, keepdims=True), []),
        ("mean_pairwssqerr_loss", x, y, f64(pairs), []),
    ]
    for op, predictions, labels, losses, t in table:
        for reduction, weights in enumerate((f64([[2], [0.5]]), f64(3), f64([[1], [3]]), f64([[0], [2]]))):
            cases.add(op, [predictions, weights, labels], reduced_loss(losses, weights, reduction), i=[reduction], t=t)

    stirling = [[n * math.log(n) - n + math.log(2 * math.pi * n) / 2 if n else 0 for n in row] for row in counts]
    cases.add("log_poisson_loss", [x, f64(1), counts], np.exp(x) - counts * x + stirling, i=[0, 1])
    cases.add("absolute_difference_loss", [i32([1, 5]), f64([[2]]), i32([4, 4])], f32([6, 2]), i=[0])
    # A sample whose loss is 0 still counts.
    cases.add("cosine_distance_loss", [np.eye(2), f64([[1], [1]]), f64([[1, 0], [1, 0]])], f64(0.5), i=[3, 1])
    # All elements of a sample are paired, and a large common error doesn't drown their differences.
    cases.add("mean_pairwssqerr_loss", [f32([[[1, 2], [3, 6]]]) + 1e4, f32(1), f32([[[0, 0]] * 2])], f32([[[56 / 3]]]))
    cases.add("mean_pairwssqerr_loss", [f64([1, 2]), f64(1), f64([0, 5])], f64([0, 0]))
    extreme = [f32([1000, -1000, 1000, 0]), f32(1), f32([1, 1, 0, 0.25])]
    cases.add("sigm_cross_entropy_loss", extreme, f32([0, 1000, 1000, math.log(2)]))
    gradients = f32([0, -1, 1, 0.25]), f32(2000 + math.log(2)), -extreme[0]
    cases.add("sigm_cross_entropy_loss_grad", extreme, *gradients)


def add_plain_losses(cases: Cases) -> None:
    cases.start("plain")
    x, targets = cases.values(2, 3), cases.values(2, 3, low=0, high=1)
    op = "weighted_cross_entropy_with_logits"
    for weights in (f64(3), f64([0.5, 1, 2])):
        losses = -weights * targets * np.log(sigmoid(x)) - (1 - targets) * np.log(sigmoid(-x))
        cases.add(op, [targets, x, weights], losses)
    cases.add(op, [i32([1, 1, 0]), f32([1000, -1000, 1000]), f32(2)], f32([0, 2000, 1000]))
    cases.add("l2_loss", [x], f64((x**2).sum() / 2))
    cases.add("l2_loss", [i32([100000, 0])], f32(5e9))


def alignments(logs: Array, blank: int) -> list[tuple[tuple[int, ...], tuple[int, ...], float]]:
    """Each path through the frames, with the labels that it spells and its probability."""
    return [
        (
            path,
            tuple(label for label, _ in itertools.groupby(path) if label != blank),
            math.exp(sum(frame[label] for frame, label in zip(logs, path, strict=True))),
        )
        for path in itertools.product(range(logs.shape[1]), repeat=len(logs))
    ]


def add_ctc_loss(cases: Cases) -> None:
    cases.start("ctc_loss")
    # A repeat, padding that is no class, no labels, too few frames for a repeat, and neither frames nor labels.
    counts, frames = i32([3, 1, 0, 2, 0]), i64([5, 3, 2, 2, 0])
    for blank, (a, b) in ((0, (1, 2)), (-1, (1, 0))):
        labels = i32([[a, a, b], [b, -1, 99], [0, 0, 0], [b, b, 0], [a, a, a]])
        logits = cases.values(5, 5, 3)
        logits[0, 1, b] = -INF
        logits[1, 3:] = NAN
        losses, gradient = np.full(5, INF), np.zeros_like(logits)
        for k in range(5):
            logs = log_softmax(logits[k])[: frames[k]]
            paths = [
                (path, p) for path, word, p in alignments(logs, blank % 3) if word == tuple(labels[k, : counts[k]])
            ]
            total = sum(p for _, p in paths)
            if total > 0:
                losses[k] = -math.log(total)
                gradient[k, : frames[k]] = np.exp(logs) - sum(np.eye(3)[list(path)] * p / total for path, p in paths)
        cases.add("ctc_loss", [labels, logits, counts, frames], losses, i=[blank])
        cases.add("ctc_loss_grad", [labels, logits, counts, frames], gradient, i=[blank])


def narrow_search(logs: Array, blank: int, width: int) -> dict[tuple[int, ...], float]:
    """Follows every path whose labels stay among the `width` most probable after each frame."""
    totals: dict[tuple[int, ...], float] = {(): 1.0}
    kept: set[tuple[int, ...]] = {()}
    for frames in range(1, len(logs) + 1):
        alive = [entry for entry in alignments(logs[:frames], blank) if entry[0][:-1] in kept]
        sums: dict[tuple[int, ...], float] = defaultdict(float)
        for _, word, p in alive:
            sums[word] += p
        totals = dict(sorted(sums.items(), key=lambda item: -item[1])[:width])
        kept = {path for path, word, _ in alive if word in totals}
    return totals


def add_ctc_beam(cases: Cases) -> None:
    cases.start("ctc_beam")
    frames = i64([6, 4, 1, 0])
    for blank, width, normalize in ((0, 200, True), (-1, 4, False)):
        # The last term rules out ties.
        logits = cases.values(4, 6, 3) + np.round(np.sin(np.arange(72) ** 2).reshape(4, 6, 3) / 50, 4)
        sequences, logs, lengths = np.zeros((4, 4, 6), np.int64), np.full((4, 4), -INF), np.zeros((4, 4), np.int64)
        for k in range(4):
            own = (log_softmax(logits[k]) if normalize else logits[k])[: frames[k]]
            for place, (word, p) in enumerate(list(narrow_search(own, blank % 3, width).items())[:4]):
                sequences[k, place, : len(word)], logs[k, place], lengths[k, place] = word, math.log(p), len(word)
        cases.add("ctc_beam", [logits, frames], sequences, logs, lengths, i=[blank, width, 4], b=[normalize])


def add_cases(cases: Cases) -> None:
    add_weighted_losses(cases)
    add_plain_losses(cases)
    add_ctc_loss(cases)
    add_ctc_beam(cases)
