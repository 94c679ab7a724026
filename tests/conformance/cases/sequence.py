import numpy as np
from case import Case, Draw, cases


@cases("sequence_expand")
def expand(r: Draw) -> Case:
    lod = r.lod(r.between(1, 2), shortest=r.between(0, 1))
    level = r.between(-1, len(lod) - 1)
    count = len(lod[level]) - 1
    x = r.pick(r.floats([count, 2]), r.ragged([2], r.lod(sequences=count)))
    return Case(X=x, Y=r.ragged([1], lod), ref_level=level)


@cases("sequence_expand_as")
def expand_as(r: Draw) -> Case:
    y = r.ragged([1])
    return Case(X=r.floats([len(y.lod[0]) - 1, *r.shape(1, 2)]), Y=y)


@cases("sequence_slice")
def take(r: Draw) -> Case:
    x = r.ragged(r.dims(1))
    lengths = [[r.between(1, length)] for length in np.diff(x.lod[0])]
    starts = [[r.between(0, whole - part)] for whole, [part] in zip(np.diff(x.lod[0]), lengths, strict=True)]
    return Case(X=x, Offset=np.array(starts), Length=np.array(lengths))


@cases("sequence_reverse")
def reverse(r: Draw) -> Case:
    return Case(X=r.ragged(r.dims(r.between(1, 2), 1, 2), r.lod(shortest=0)))


@cases("sequence_concat")
def concat(r: Draw) -> Case:
    row, count = r.dims(1, 1, 2), r.between(1, 3)
    return Case(X=[r.ragged(row, r.lod(shortest=0, sequences=count)) for _ in range(r.between(2, 3))])
