import numpy as np
from case import Case, Draw, cases


@cases("deformable_conv", "deformable_conv_v1")
def deformable(r: Draw) -> Case:
    (batch, groups, moved), taps, strides, dilations = (
        r.dims(3, 1, 2),
        r.dims(2, 1, 2),
        r.dims(2, 1, 2),
        r.dims(2, 1, 2),
    )
    paddings, moves = r.pick([0, 0], [0, 1], [1, 0]), moved * taps[0] * taps[1]
    positions = ((2 + 2 * np.array(paddings) - (np.array(taps) - 1) * dilations) // strides + 1).tolist()
    case = Case(Input=r.floats([batch, 2, 3, 3]), Filter=r.floats([2, 2 // groups, *taps]), im2col_step=1)
    case.add(Offset=r.floats([batch, 2 * moves, *positions]), groups=groups, deformable_groups=moved)
    case.add(Mask=None if "v1" in r.op else r.floats([batch, moves, *positions], 0, 1))
    return case.add(strides=strides, paddings=paddings, dilations=dilations)
