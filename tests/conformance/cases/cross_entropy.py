from case import Array, Case, Draw, Shape, cases, covered_by

covered_by("tests/ops/test_neural.c", "cross_entropy_grad2")


def distributions(r: Draw, shape: Shape, axis: int) -> Array:
    weights = r.floats(shape, 0.2, 1)
    result: Array = weights / weights.sum(axis, keepdims=True)
    return result


def labels(r: Draw, shape: Shape, axis: int, soft: bool) -> Array:
    lanes = list(shape)
    lanes[axis] = 1
    return distributions(r, shape, axis) if soft else r.ints(lanes, 0, shape[axis] - 1)


@cases("softmax_with_cross_entropy")
def with_softmax(r: Draw) -> Case:
    shape, soft = r.dims(r.between(2, 3), 2, 3), r.flag(0.3)
    axis = r.axis(len(shape))
    case = Case(Logits=r.floats(shape), Label=labels(r, shape, axis, soft), soft_label=soft, axis=axis)
    return case.add(ignore_index=r.pick(-100, 1)).no_grad("Label", "Softmax")


@cases("softmax_with_cross_entropy")
def of_probabilities(r: Draw) -> Case:
    shape, soft = r.dims(r.between(2, 3), 2, 3), r.flag()
    case = Case(Logits=distributions(r, shape, -1), Label=labels(r, shape, -1, soft), soft_label=soft)
    return case.add(use_softmax=False, ignore_index=r.pick(-100, 1)).no_grad("Label", "Softmax")


@cases("cross_entropy", "cross_entropy2")
def plain(r: Draw) -> Case:
    shape, soft = r.dims(r.between(2, 3), 2, 3), r.op == "cross_entropy" and r.flag()
    label = labels(r, shape, -1, soft)
    case = Case(X=distributions(r, shape, -1), Label=label if soft or r.flag() else label[..., 0])
    case.add(soft_label=soft or None, ignore_index=r.pick(-100, 1))
    return case.no_grad("Label", "MatchX", "XShape")
