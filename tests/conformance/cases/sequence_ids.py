import numpy as np
from case import DTYPE_CODES, Case, Draw, Outputs, Ragged, cases, offsets


@cases("sequence_reshape")
def reshape(r: Draw) -> Case:
    return Case(X=r.ragged([2], [offsets([2 * n for n in r.dims(2, 1, 2)])]), new_dim=r.pick(1, 2, 4))


@cases("lod_reset")
def reset(r: Draw) -> Case:
    y = r.ragged([1], r.lod(r.between(1, 2)))
    source: dict[str, object] = r.pick({"Y": y}, {"Y": np.array(y.lod[-1], "int32")}, {"target_lod": y.lod[-1]})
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


@cases("ctc_align")
def align_sequences(r: Draw) -> Case:
    lod = r.lod(shortest=3)
    ids = r.indices([lod[0][-1], 1], 3)
    ids[0] = 3
    return Case(Input=Ragged(ids, lod), OutputLength=Outputs(0), blank=r.between(0, 2), merge_repeated=r.flag())


@cases("ctc_align")
def align_only_blanks(r: Draw) -> Case:
    lod = r.lod()
    return Case(Input=Ragged(np.full([lod[0][-1], 1], 2), lod), OutputLength=Outputs(0), blank=2)


@cases("ctc_align")
def align_padded(r: Draw) -> Case:
    ids = r.indices([r.between(1, 3), 6], 3)
    case = Case(Input=ids, InputLength=r.ints([len(ids), 1], 0, 6, ids.dtype.name), padding_value=r.between(0, 9))
    return case.add(blank=r.between(0, 2), merge_repeated=r.flag())


@cases("sequence_mask")
def mask(r: Draw) -> Case:
    longest = r.pick({"maxlen": -1}, r.operand("maxlen", r.between(1, 5), "MaxLenTensor"))
    return Case(X=r.indices(r.shape(1, 2), 4) + 1, out_dtype=DTYPE_CODES[r.pick("bool", r.dtype())], **longest)
