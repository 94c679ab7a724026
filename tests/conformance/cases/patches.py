import numpy as np
from case import Case, Draw, cases


@cases("unfold", "fold")
def patches(r: Draw) -> Case:
    taps, strides, dilations, sizes = r.dims(2, 1, 2), r.dims(2, 1, 2), r.dims(2, 1, 2), r.dims(2, 3, 4)
    paddings = r.dims(4, 0, 1) if r.op == "unfold" else 2 * r.dims(2, 0, 1)
    case = Case(kernel_sizes=taps, strides=strides, paddings=paddings, dilations=dilations)
    if r.op == "unfold":
        return case.add(X=r.floats([*r.dims(2, 1, 2), *sizes]))
    room = np.array(sizes) + paddings[:2] + paddings[2:] - (np.array(taps) - 1) * dilations - 1
    columns = int(np.prod(room // strides + 1))
    return case.add(X=r.floats([r.between(1, 2), r.between(1, 2) * taps[0] * taps[1], columns]), output_sizes=sizes)
