from case import Case, Draw, cases


@cases("kron")
def kron(r: Draw) -> Case:
    return Case(X=r.floats(r.dims(r.between(1, 3), 1, 2)), Y=r.floats(r.dims(r.between(1, 2), 1, 3)))


@cases("cross")
def cross(r: Draw) -> Case:
    shape = r.shape(1, 3)
    axis = r.axis(len(shape))
    shape[axis] = 3
    return Case(X=r.floats(shape), Y=r.floats(shape), dim=r.maybe(axis))


@cases("trace")
def trace(r: Draw) -> Case:
    shape = r.dims(r.between(2, 3), 2, 3)
    rows, columns = r.permutation(len(shape))[:2]
    return Case(Input=r.floats(shape), offset=r.between(-1, 1), axis1=rows, axis2=r.pick(columns, columns - len(shape)))
