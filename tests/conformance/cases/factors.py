import numpy as np
from case import Case, Draw, cases


@cases("svd")
def svd(r: Draw) -> Case:
    """The singular values lie well apart, or the vectors would hang on rounding. Their signs do so in fp32."""
    rows, columns = r.dims(2, 2, 4)
    x = r.floats([*r.dims(r.between(0, 1), 1, 2), rows, columns], -0.4, 0.4, "float64")
    x += np.eye(rows, columns) * np.arange(2, 2 * columns + 1, 2)
    return Case(X=x, full_matrices=rows == columns and r.flag())


@cases("svd")
def full_svd(r: Draw) -> Case:
    case = Case(X=r.floats(r.pick([2, 4, 2], [2, 3]), dtype="float64"), full_matrices=True)
    return case.no_grad("U", "VH").no_paddle_grad("it fails on the vectors that complete a basis")


@cases("cholesky", "eigh")
def symmetric(r: Draw) -> Case:
    size = r.between(2, 3)
    half = r.floats([*r.dims(r.between(0, 1), 1, 2), size, size], -0.3, 0.3, "float64" if r.op == "eigh" else "float32")
    case = Case(X=half + half.swapaxes(-1, -2) + np.diag(np.arange(2, 2 * size + 1, 2, "float32")))
    case.no_differences("it reads one triangle, but its gradient is symmetric")
    if r.op == "eigh" and half.size > size * size:
        case.no_grad()  # Paddle's is wrong from the second matrix on
    return case.add(upper=r.flag()) if r.op == "cholesky" else case.add(UPLO=r.pick("L", "U"))
