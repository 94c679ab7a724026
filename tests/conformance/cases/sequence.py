import numpy as np
from case import DTYPE_CODES, Case, Draw, Ragged, cases, offsets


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


@cases("sequence_pad")
def pad(r: Draw) -> Case:
    row = r.dims(r.between(1, 2), 1, 2)
    return Case(X=r.ragged(row, r.lod(shortest=0)), PadValue=r.floats(r.pick([1], row)), padded_length=r.pick(-1, 4))


@cases("sequence_unpad")
def unpad(r: Draw) -> Case:
    lengths = np.diff(r.lod(shortest=0)[0])
    return Case(X=r.floats([len(lengths), 3, *r.dims(r.between(0, 2), 1, 2)]), Length=lengths)


@cases("sequence_reshape")
def reshape(r: Draw) -> Case:
    return Case(X=r.ragged([2], [offsets([2 * n for n in r.dims(2, 1, 2)])]), new_dim=r.pick(1, 2, 4))


@cases("lod_reset")
def reset(r: Draw) -> Case:
    y = r.ragged([1], r.lod(r.between(1, 2)))
    source = r.pick({"Y": y}, {"Y": np.array(y.lod[-1], "int32")}, {"target_lod": y.lod[-1]})
    return Case(X=r.floats([len(y.values), 2]), **source)


@cases("lod_reset")
def append_level(r: Draw) -> Case:
    x = r.ragged([2])
    return Case(X=x, target_lod=list(range(len(x.values) + 1)), append=True)


@cases("sequence_scatter")
def scatter(r: Draw) -> Case:
    updates = r.ragged([1])
    ids = Ragged(r.ints(updates.values.shape, 0, 3), updates.lod)
    return Case(X=r.floats([len(ids.lod[0]) - 1, 4]), Ids=ids, Updates=updates)


@cases("sequence_enumerate")
def enumerate_ids(r: Draw) -> Case:
    lod = r.lod()
    return Case(X=Ragged(r.indices([lod[0][-1], 1], 9), lod), win_size=r.between(2, 4), pad_value=r.between(0, 9))


@cases("sequence_erase")
def erase(r: Draw) -> Case:
    lod = r.lod(r.between(1, 2), shortest=2)
    ids = r.indices([lod[-1][-1], 1], 4)
    ids[0] = 9
    return Case(X=Ragged(ids, lod), tokens=r.dims(r.between(1, 2), 0, 3))


@cases("sequence_mask")
def mask(r: Draw) -> Case:
    longest = r.pick({"maxlen": -1}, r.operand("maxlen", r.between(1, 5), "MaxLenTensor"))
    return Case(X=r.indices(r.shape(1, 2), 4) + 1, out_dtype=DTYPE_CODES[r.pick("bool", r.dtype())], **longest)
