import numpy as np
from case import Case, Draw, cases


@cases("layer_norm")
def layer_norm(r: Draw) -> Case:
    shape = r.dims(r.between(1, 2), 1, 3) + r.dims(r.between(0, 1), 1, 2) + [r.between(3, 5)]
    axis = r.between(1, len(shape) - 1)
    size = [int(np.prod(shape[axis:]))]
    return Case(
        X=r.floats(shape),
        Scale=r.maybe(r.floats(size)),
        Bias=r.maybe(r.floats(size)),
        begin_norm_axis=axis,
        epsilon=r.pick(1e-5, 1e-3),
    ).no_grad("Mean", "Variance")


@cases("group_norm")
def group_norm(r: Draw) -> Case:
    groups, layout = r.between(1, 3), r.pick("NCHW", "NHWC")
    channels, space = groups * r.between(1, 2), [3, *r.dims(r.between(0, 1), 1, 2)]
    shape = [r.between(1, 2), *([channels, *space] if layout == "NCHW" else [*space, channels])]
    case = Case(X=r.floats(shape), Scale=r.floats([channels]), Bias=r.floats([channels]))
    return case.add(groups=groups, data_layout=layout, epsilon=r.pick(1e-5, 0.1)).no_grad("Mean", "Variance")


@cases("instance_norm")
def instance_norm(r: Draw) -> Case:
    shape = [*r.dims(2, 1, 3), 3, *r.dims(r.between(0, 2), 1, 2)]
    case = Case(X=r.floats(shape), epsilon=r.pick(1e-5, 1e-3)).no_grad("SavedMean", "SavedVariance")
    return case.add(Scale=r.floats(shape[1:2]), Bias=r.floats(shape[1:2])) if r.flag(0.7) else case
