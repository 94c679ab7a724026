from case import Case, Draw, cases


@cases("sequence_pool")
def pool(r: Draw) -> Case:
    x = r.ragged(r.dims(r.between(1, 2), 1, 2), r.lod(r.between(1, 2)))
    kind = r.pick("AVERAGE", "SUM", "SQRT", "LAST", "FIRST")
    return Case(X=x, pooltype=kind).unchecked("MaxIndex")


@cases("sequence_pool")
def pool_an_empty_sequence(r: Draw) -> Case:
    kind = r.pick("AVERAGE", "SUM", "SQRT", "LAST", "FIRST", "MAX")
    return Case(X=r.ragged([2], [[0, 2, 2, 4]]), pooltype=kind, pad_value=r.real()).unchecked("MaxIndex")


@cases("sequence_pool")
def max_pool(r: Draw) -> Case:
    return Case(X=r.ragged([2], r.lod()), pooltype="MAX")


@cases("sequence_softmax")
def softmax(r: Draw) -> Case:
    return Case(X=r.ragged([1], r.lod(r.between(1, 2))))
