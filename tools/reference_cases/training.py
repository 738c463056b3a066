"""Updaters, gradient compression, t-SNE and word2vec."""

import numpy as np

from .cases import Array, Cases, f32, f64, i32, i64


def add_updaters(cases: Cases) -> None:
    cases.start("updaters")
    g, m, u, h = cases.values(5), cases.values(5), cases.values(5, low=0.1), cases.values(5, low=0.1)
    rate, b1, b2, eps, step = 0.1, 0.8, 0.95, 1e-3, 3
    t, i = [rate, b1, b2, eps], [step - 1]
    m2, u2 = b1 * m + (1 - b1) * g, b2 * u + (1 - b2) * g**2
    corrected = rate * np.sqrt(1 - b2**step) / (1 - b1**step)
    cases.add("apply_sgd", [m, g], m - rate * g, t=[rate])
    belief = b2 * u + (1 - b2) * (g - m2) ** 2 + eps
    cases.add("adabelief_updater", [g, u, m], corrected * m2 / (np.sqrt(belief) + eps), belief, m2, t=t, i=i)
    h2 = np.maximum(h, u2)
    cases.add("ams_grad_updater", [g, u, m, h], corrected * m2 / (np.sqrt(h2) + eps), u2, m2, h2, t=t, i=i)
    peak = np.maximum(b2 * u, np.abs(g))
    cases.add("ada_max_updater", [g, u, m], rate / (1 - b1**step) * m2 / peak, peak, m2, t=t, i=i)
    ahead = (b1 * m2 + (1 - b1) * g) / (1 - b1**step)
    cases.add("nadam_updater", [g, u, m], rate * ahead / (np.sqrt(u2) + eps), u2, m2, t=t, i=i)
    delta = g * np.sqrt((h + eps) / (u2 + eps))
    cases.add("ada_delta_updater", [g, u, h], delta, u2, b2 * h + (1 - b2) * delta**2, t=[b2, eps])
    cases.add("ada_grad_updater", [g, u], rate * g / (np.sqrt(u + g**2) + eps), u + g**2, t=[rate, eps])
    cases.add("rms_prop_updater", [g, u], rate * g / (np.sqrt(u2) + eps), u2, t=[rate, b2, eps])
    velocity = b1 * m - rate * g
    cases.add("nesterovs_updater", [g, m], b1 * m - (1 + b1) * velocity, velocity, t=[rate, b1])


def add_compression(cases: Cases) -> None:
    cases.start("compression")
    x, base = cases.values(4, 5), cases.values(4, 5)
    x.flat[15] = -2  # sets a word's sign bit
    one = int(f32(1).view(np.int32))
    chosen = np.flatnonzero(np.abs(x) >= 1)[:5]
    taken = np.zeros_like(x)
    taken.flat[chosen] = np.sign(x.flat[chosen])
    code = i32([5, 20, one, 0, *(taken.flat[chosen] * (chosen + 1))])
    cases.add("encode_threshold", [x], x - taken, code, t=[1], i=[5])
    cases.add("encode_threshold", [f64([0, 3])], f64([0, 3]), i32([0, 2, one, 0]), t=[1])
    cases.add("decode_threshold", [base, code], base + taken)

    taken = np.select([x >= 1, x <= -1, x <= -0.5], [1, -1, -0.5])
    words = [0, 0]
    for k, step in enumerate(taken.flat):
        words[k // 16] |= (int(abs(step) == 1) | int(step < 0) << 16) << k % 16
    code = i64([20, 20, one, 1, *words]).astype(np.int32)
    cases.add("encode_bitmap", [x], x - taken, code, i32(np.count_nonzero(taken)), t=[1])
    cases.add("decode_bitmap", [base, code], base + taken)


def add_tsne(cases: Cases) -> None:
    cases.start("tsne")
    starts, columns, values = i32([0, 2, 2, 4]), i32([1, 2, 0, 2]), f64([1, 2, 4, 8])
    dense = f64([[0, 1, 2], [0, 0, 0], [4, 0, 8]])
    points = cases.values(3, 2)
    apart = points[:, None] - points[None]
    forces = ((dense / (1 + (apart**2).sum(-1)))[..., None] * apart).sum(1)
    cases.add("barnes_edge_forces", [starts, columns, values, points], forces, i=[3])
    both = (dense + dense.T) / 2
    row_starts = np.cumsum([0, *np.count_nonzero(both, axis=1)])
    sparse = i32([row_starts]), i32([np.nonzero(both)[1]]), both[both != 0][None]
    cases.add("barnes_symmetrized", [starts, columns, values], *sparse)
    cases.add("barnes_gains", [f64([1, 1, 0.01]), f64([1, -1, 2]), f64([-1, -1, 3])], f64([1.2, 0.8, 0.01]))
    for dimensions, inside in ((2, True), (3, False)):
        cases.add("cell_contains", [f64([0, 0, 0]), f64([1, 2, 1]), f64([1, -1.5, 2])], inside, i=[dimensions])
    cases.add("knn_mindistance", [f64([-3, 0.5, 6]), f64([0, 0, 0]), f64([1, 1, 2])], f64(5))


def word_step(tables: list[Array], vector: Array, guesses: list[tuple[int, int, int]], *, frozen: bool) -> Array:
    """Logistic regression on (table, row, label) at the rate 0.5. Returns the change for the vector."""
    change = np.zeros_like(vector)
    for table, row, label in guesses:
        step = 0.5 * (label - tables[3][int((vector @ tables[table][row] + 6) / 12 * len(tables[3]))])
        change += step * tables[table][row]
        if not frozen:
            tables[table][row] += step * vector
    return change


def add_word2vec(cases: Cases) -> None:
    cases.start("word2vec")
    before = [cases.values(4, 2, low=-1, high=1) for _ in range(3)]
    before += [1 / (1 + np.exp(-np.linspace(-6, 6, 12, endpoint=False))), f64([3, 0, 1])]
    nothing, vector, seed = f64([]), cases.values(2), 7
    negative = int(before[4][((seed * 25214903917 + 11) >> 16) % 3])
    guesses = [(1, 0, 0), (1, 3, 1), (2, 2, 1), (2, negative, 0)]
    path = [i32([[0, 3, -1]] * 2), np.array([[1, 0, 0]] * 2, np.int8)]
    numbers = [f64([0.5, 0.5]), i64([seed, seed])]

    after = [table.copy() for table in before]
    for _ in range(2):
        after[0][1] += word_step(after, after[0][1].copy(), guesses, frozen=False)
    head = [i32([1, 1]), i32([2, 2]), *path]
    cases.add("skipgram", [*head, *before, *numbers, nothing], *head, *after, *numbers, nothing, i=[1, 1])
    scratch = np.zeros_like(before[0][0])
    cases.add("skipgram", [*head, *before, *numbers, nothing, scratch], *head, *after, *numbers, nothing, i=[1, 1])

    after = [table.copy() for table in before]
    for _ in range(2):
        after[0][1] += word_step(after, after[0][:3].mean(0), guesses, frozen=False)
    head = [i32([0, 0]), i32([2, 2]), i32([[0, 1, 2]] * 2), *path]
    tail = [*numbers, i32([2, 2]), i32([[0, 0, 1]] * 2), nothing]
    cases.add("cbow", [*head, *before, *tail], *head, *after, *tail, i=[1, 1], b=[False])

    learnt = vector + word_step(before, vector, guesses, frozen=True)
    cases.add("skipgram_inference", [*before, vector], *before, learnt, t=[0.5], i=[2, 2, 1, 0, 0, 3, 1, 2, seed, 1, 1])
    learnt = vector + word_step(before, (vector + before[0][1]) / 2, guesses, frozen=True)
    integers = [2, 2, 1, 0, 1, 0, 0, 3, 1, 0, 2, 0, seed, 1, 1]
    cases.add("cbow_inference", [*before, vector], *before, learnt, t=[0.5], i=integers)


def add_cases(cases: Cases) -> None:
    add_updaters(cases)
    add_compression(cases)
    add_tsne(cases)
    add_word2vec(cases)
