from case import Case, Draw, cases


@cases("softmax", "log_softmax")
def along_an_axis(r: Draw) -> Case:
    shape = r.shape()
    return Case(X=r.floats(shape), axis=r.axis(len(shape)))


@cases("softmax")
def longer_than_a_vector(r: Draw) -> Case:
    return Case(X=r.floats([2, r.between(17, 20)], -9, 9))
