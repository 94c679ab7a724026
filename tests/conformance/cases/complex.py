from case import Case, Draw, cases


@cases("real", "imag", "angle", "conj", "as_real")
def of_complex_numbers(r: Draw) -> Case:
    return Case(X=r.complexes(r.shape(1, 2)))


@cases("angle", "conj")
def of_real_numbers(r: Draw) -> Case:
    return Case(X=r.floats(r.shape(1, 2)))


@cases("complex")
def from_parts(r: Draw) -> Case:
    shape = r.shape(1, 3)
    return Case(X=r.floats(shape), Y=r.floats(r.broadcastable(shape)))


@cases("as_complex")
def from_pairs(r: Draw) -> Case:
    return Case(X=r.floats([*r.shape(1, 2), 2]))
