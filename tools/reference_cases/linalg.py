"""Factorisations, linear systems and contractions."""

from collections.abc import Callable

import numpy as np
import scipy.linalg

from .cases import INF, NAN, TYPE_CODES, Array, Cases, f32, f64, i32, i64

# Errors grow with a matrix's condition number, and differ between builds of LAPACK.
TOL = 1e-9


def rounded(x: Array) -> Array:
    """Drops the digits that depend on the machine."""
    return f64(np.round(x, 12) + 0)


def each(function: Callable[[Array], Array], a: Array) -> Array:
    results = [function(matrix) for matrix in a.reshape(-1, *a.shape[-2:])]
    return rounded(f64(results).reshape(*a.shape[:-2], *results[0].shape))


def positive_definite(cases: Cases, *shape: int) -> Array:
    root = cases.values(*shape)
    return f64(root @ root.swapaxes(-1, -2) + np.eye(shape[-1]))


def leading(vectors: Array) -> Array:
    """The element of each column that is made positive, divided by its magnitude."""
    size = abs(vectors)
    first = np.argmax(size >= 0.999 * size.max(-2, keepdims=True), -2, keepdims=True)
    element: Array = np.take_along_axis(vectors, first, -2)
    return np.asarray(element / abs(element))


def as_pairs(x: Array) -> Array:
    return rounded(np.stack([x.real, x.imag], -1))


def add_triangular_factors(cases: Cases) -> None:
    cases.start("cholesky")
    for shape in ((4, 4), (2, 3, 3)):
        a, skew = positive_definite(cases, *shape), cases.values(*shape)
        cases.add("cholesky", [a + skew - skew.swapaxes(-1, -2)], rounded(np.linalg.cholesky(a)), tol=TOL)
        cases.add("logdet", [a], rounded(np.linalg.slogdet(a)[1]), tol=TOL)
    mixed = f32([[[1, 2], [2, 1]], [[4, 2], [2, 2]], [[1, 0], [0, INF]]])
    cases.add("cholesky", [mixed], f32([np.full((2, 2), NAN), [[2, 0], [1, 1]], np.full((2, 2), NAN)]))
    cases.add("cholesky", [mixed[0]], f32(np.full((2, 2), NAN)))
    cases.add("logdet", [mixed], f32([NAN, np.log(4), NAN]))

    a = cases.values(2, 4, 4)
    factors = each(lambda m: f64(scipy.linalg.lu_factor(m)[0]), a)
    order = each(lambda m: f64(scipy.linalg.lu(m)[0].argmax(0)), a)
    cases.add("lu", [a], factors, i32(order), tol=TOL)
    cases.add("lu", [a[0]], factors[0], i64(order[0]), i=[TYPE_CODES["int64"]], tol=TOL)
    cases.add("lu", [f32([[1, 2], [2, 4]])], f32([[2, 4], [0.5, 0]]), i32([1, 0]))
    cases.add("lu", [f32([[1, NAN], [2, 4]])], f32(np.full((2, 2), NAN)), i32([0, 1]))


def add_orthogonal_factors(cases: Cases) -> None:
    cases.start("qr")
    for shape, full in (((4, 2), False), ((2, 2, 4), False), ((2, 4, 3), True), ((3, 2), True), ((2, 3), True)):
        a = cases.values(*shape)
        rank, is_wide = min(shape[-2:]), shape[-2] < shape[-1]
        q, r = np.linalg.qr(a, "complete" if full else "reduced")
        signs = leading(q)
        signs[..., 0, :rank] = np.sign(np.diagonal(r, 0, -2, -1))
        cases.add("qr", [a], rounded(q * signs), rounded(r * signs.swapaxes(-1, -2)), b=[full], tol=TOL)
        u, s, vt = np.linalg.svd(a, full)
        v = vt.swapaxes(-1, -2)
        u_signs, v_signs = leading(u), leading(v)
        u_signs[..., :rank] = v_signs[..., :rank] = u_signs if is_wide else v_signs
        cases.add("svd", [a], rounded(s), rounded(u * u_signs), rounded(v * v_signs), i=[full, 1, 16], tol=TOL)
        cases.add("svd", [a], rounded(s), i=[full, 0, 16], tol=TOL)
    nothing, broken, spoiled = np.zeros((2, 0)), f64([[1, INF], [0, 1]]), np.full((2, 2), NAN)
    cases.add("qr", [nothing], np.eye(2), nothing, b=[True])
    cases.add("svd", [nothing.T], np.zeros(0), np.eye(0), np.eye(2), i=[1, 1, 16])
    cases.add("qr", [broken], spoiled, spoiled)
    cases.add("svd", [broken], spoiled[0], spoiled, spoiled, i=[0, 1, 16])
    cases.add("eigh", [broken], spoiled[0], spoiled)
    cases.add("eig", [broken], spoiled, np.full((2, 2, 2), NAN))
    cases.add("sqrtm", [broken], spoiled)

    for a in (cases.values(4, 4), cases.values(2, 3, 3), f64([[2, 1], [1, 2]])):
        values, vectors = np.linalg.eigh((a + a.swapaxes(-1, -2)) / 2)
        cases.add("eigh", [a], rounded(values), rounded(vectors * leading(vectors)), tol=TOL)
        roots, columns = np.linalg.eig(a)
        order = np.lexsort((-roots.imag, -abs(roots)))
        roots, columns = np.take_along_axis(roots, order, -1), np.take_along_axis(columns, order[..., None, :], -1)
        cases.add("eig", [a], as_pairs(roots), as_pairs(columns / leading(columns)), tol=TOL)


def add_square_roots(cases: Cases) -> None:
    cases.start("sqrtm")
    for a in (cases.values(6, 6) + 3 * np.eye(6), positive_definite(cases, 2, 3, 3), f64([[-1, -2], [2, -1]])):
        cases.add("sqrtm", [a], each(lambda m: f64(scipy.linalg.sqrtm(m).real), a), tol=TOL)
    a, grad = cases.values(4, 4) + 3 * np.eye(4), cases.values(4, 4)
    root = scipy.linalg.sqrtm(a).real
    cases.add("sqrtm_bp", [a, grad], rounded(scipy.linalg.solve_sylvester(root.T, root.T, grad)), tol=TOL)
    cases.add("sqrtm", [f64([[4, 1], [0, 4]])], f64([[2, 0.25], [0, 2]]))
    # A zero eigenvalue's rounding error comes back as its square root.
    cases.add("sqrtm", [np.ones((4, 4))], np.full((4, 4), 0.5), tol=1e-6)
    cases.add("sqrtm", [np.zeros((3, 3))], np.zeros((3, 3)))
    cases.add("sqrtm", [f64([[[1, 0], [0, -1]], [[0, 1], [0, 0]]])], np.full((2, 2, 2), NAN))


def add_systems(cases: Cases) -> None:
    cases.start("solve")
    a, b = cases.values(2, 3, 3) + 3 * np.eye(3), cases.values(2, 3, 2)
    for lower, adjoint, unit in np.ndindex(2, 2, 2):
        part = np.tril(a) if lower else np.triu(a)
        part = np.where(np.eye(3) * unit, 1, part)
        x = rounded(np.linalg.solve(part.swapaxes(-1, -2) if adjoint else part, b))
        flags = [bool(lower), bool(adjoint), bool(unit)]
        cases.add("triangular_substitution", [a, b], x, b=flags, tol=TOL)
        cases.add("triangular_solve", [a[0], b[0, :, 0]], x[0, :, 0], b=flags, tol=TOL)
    cases.add("triangular_solve", [f32([[2, NAN], [1, 1]]), f32([[2], [3]])], f32([[1], [2]]))
    for left, right in (((2, 1, 3, 3), (2, 3, 2)), ((1, 2, 3, 3), (2, 1, 3, 1)), ((2, 3, 3), (3, 2))):
        a, b = cases.values(*left), cases.values(*right)
        cases.add("solve", [a, b], rounded(np.linalg.solve(a, b[None])).reshape((a @ b).shape), tol=TOL)
    cases.add("solve", [a[0], b], rounded(np.linalg.solve(a[0].T, b)), b=[True], tol=TOL)

    for a in (cases.values(2, 4, 4), np.eye(4)[[1, 2, 3, 0]], np.zeros((0, 0))):
        cases.add("matrix_inverse", [a], rounded(np.linalg.inv(a)), tol=TOL)
        cases.add("matrix_determinant", [a], rounded(np.linalg.det(a)), tol=TOL)
        cases.add("log_matrix_determinant", [a], rounded(np.linalg.slogdet(a)[1]), tol=TOL)
    mixed = f32([[[1, 2], [2, 4]], [[0, 1e-20], [1e-20, 0]], [[NAN, 0], [0, 1]]])
    spoiled = np.full((2, 2), NAN)
    cases.add("matrix_inverse", [mixed], f32([spoiled, [[0, 1e20], [1e20, 0]], spoiled]))
    cases.add("solve", [mixed, f32([1, 2])], f32([spoiled[0], [2e20, 1e20], spoiled[0]]), b=[True])
    cases.add("matrix_determinant", [mixed], f32([0, -1e-40, NAN]))
    cases.add("log_matrix_determinant", [mixed], f32([-INF, np.log(1e-40), NAN]))
    cases.add("matrix_determinant", [f32(np.diag([1e30, 1e30, 1e-30, 1e-30]))], f32(1))
    # A singular matrix has cofactors too.
    cases.add("matrix_determinant_bp", [f64([[1, 2], [2, 4]]), f64(3)], f64([[12, -6], [-6, 3]]))
    cases.add("matrix_determinant_bp", [np.zeros((2, 2)), f64(1)], np.zeros((2, 2)))
    # Tied values leave the vectors without a derivative, but not the sum of the values.
    cases.add("eigh_bp", [np.eye(2), np.ones(2), np.zeros((2, 2))], np.eye(2))
    cases.add("svd_bp", [np.eye(2), np.ones(2), np.zeros((2, 2)), np.zeros((2, 2))], np.eye(2), i=[0, 1, 16])


def add_least_squares(cases: Cases) -> None:
    cases.start("lstsq")
    for rows, columns in ((4, 2), (2, 4)):
        a, b = cases.values(2, rows, columns), cases.values(2, rows, 2)
        back = a.swapaxes(-1, -2)
        ridge = np.linalg.solve(back @ a + 0.5 * np.eye(columns), back @ b)
        cases.add("lstsq", [a, b], rounded(np.linalg.pinv(a) @ b), tol=TOL)
        cases.add("solve_ls", [a, b], rounded(ridge), t=[0.5], tol=TOL)
        cases.add("pinv", [a], rounded(np.linalg.pinv(a)), tol=TOL)
    a, b = f64([[1, 2, 0], [2, 4, 0], [3, 6, 0]]), f64([[1], [0], [2]])
    cases.add("lstsq", [a, b], rounded(np.linalg.lstsq(a, b, None)[0]), b=[False], tol=TOL)
    cases.add("lstsq", [a[:, :2], b], np.full((2, 1), NAN))
    cases.add("pinv", [np.diag([2, 0.01])], np.diag([0.5, 0]), t=[0.1])


def add_contractions(cases: Cases) -> None:
    cases.start("einsum")
    calls: dict[str, list[tuple[int, ...]]] = {
        "ij,jk": [(2, 3), (3, 2)],
        "bA": [(2, 3)],
        "ii": [(3, 3)],
        "iii->i": [(2, 2, 2)],
        "ijji->ji": [(2, 3, 3, 2)],
        "i...i": [(2, 3, 2)],
        "...ij, ...jk -> k...i": [(2, 1, 2, 3), (3, 3, 2)],
        "ij,ij->j": [(1, 3), (2, 1)],
        "ij,jk->ik": [(2, 1), (3, 2)],
        ",i->": [(), (3,)],
        "ij,kj->ik": [(2, 0), (3, 0)],
        "i,j,ij,ik,i->ki": [(2,), (3,), (2, 3), (2, 2), (2,)],
    }
    for equation, shapes in calls.items():
        operands = [cases.values(*shape) for shape in shapes]
        cases.add("einsum", operands, np.einsum(equation, *operands), s=[equation])
    cases.add("einsum", [i32([1, 2]), i64([2**60, 3])], i64(2**60 + 6), s=["i,i"])

    x, y = cases.values(2, 3, 2), cases.values(2, 3)
    cases.add("tensormmul", [x, y], np.tensordot(x, y, ([1, 2], [1, 0])), i=[2, 1, -1, 2, 1, 0])
    cases.add("tensormmul", [y[0], y], np.tensordot(y[0], y, 0), i=[0, 0])
    alphas, matrices = f64([2, -1]), [x[0], x[1], y, y + 1]
    cases.add("batched_gemm", [alphas, alphas, *matrices], 2 * x[0] @ y, -x[1] @ (y + 1), i=[0, 0, 3, 3, 2, 3, 2, 3, 2])
    cases.add("cross", [y, y[0] + 1], np.cross(y, y[0] + 1))
    cases.add("cross", [i32([1, 2, 3]), i32([4, 5, 7])], i32([-1, 5, -3]))


def add_cases(cases: Cases) -> None:
    add_triangular_factors(cases)
    add_orthogonal_factors(cases)
    add_square_roots(cases)
    add_systems(cases)
    add_least_squares(cases)
    add_contractions(cases)
