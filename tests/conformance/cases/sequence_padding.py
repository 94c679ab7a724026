import numpy as np
from case import Case, Draw, cases


@cases("sequence_pad")
def pad(r: Draw) -> Case:
    row = r.dims(r.between(1, 2), 1, 2)
    return Case(X=r.ragged(row, r.lod(shortest=0)), PadValue=r.floats(r.pick([1], row)), padded_length=r.pick(-1, 4))


@cases("sequence_unpad")
def unpad(r: Draw) -> Case:
    lengths = np.diff(r.lod(shortest=0)[0])
    return Case(X=r.floats([len(lengths), 3, *r.dims(r.between(0, 2), 1, 2)]), Length=lengths)
