import numpy as np
from case import Case, Draw, cases


@cases("sigmoid_cross_entropy_with_logits")
def with_logits(r: Draw) -> Case:
    shape = r.shape(1)
    case = Case(X=r.floats(shape), Label=r.floats(shape, 0, 1.3), pos_weight=r.maybe(r.floats(shape, 0.5, 2)))
    if "pos_weight" in case.inputs:
        case.no_paddle_grad("with pos_weight it is not the derivative of Paddle's own loss")
    return case.add(normalize=r.flag(), ignore_index=r.pick(-100, 1)).no_grad("Label", "pos_weight")


@cases("bce_loss")
def bce(r: Draw) -> Case:
    shape = r.shape(1)
    return Case(X=r.floats(shape, 0.05, 0.95), Label=r.floats(shape, 0, 1)).no_grad("Label")


@cases("log_loss")
def log_loss(r: Draw) -> Case:
    shape = [r.between(1, 8), 1]
    case = Case(Predicted=r.floats(shape, 0.05, 0.95), Labels=r.floats(shape, 0, 1), epsilon=r.pick(1e-4, 0.1))
    return case.no_grad("Labels")


@cases("hinge_loss")
def hinge(r: Draw) -> Case:
    shape = [r.between(1, 8), 1]
    return Case(Logits=r.floats(shape), Labels=r.ints(shape, 0, 1, "float32")).no_grad("Labels")


@cases("kldiv_loss")
def kldiv(r: Draw) -> Case:
    shape, reduction = r.shape(1), r.pick("none", "sum", "mean", "batchmean")
    return Case(X=r.floats(shape), Target=r.floats(shape, -0.3, 1), reduction=reduction).no_grad("Target")


@cases("huber_loss")
def huber(r: Draw) -> Case:
    shape = r.shape(1)
    return Case(X=r.floats(shape), Y=r.floats(shape), delta=r.real(0.5, 2)).no_grad("Residual")


@cases("nll_loss")
def nll(r: Draw) -> Case:
    reduction = r.pick("none", "sum", "mean")
    shape = r.dims(r.pick(2, 4) if reduction == "none" else 2, 2, 3)
    case = Case(X=r.floats(shape), Label=r.ints([shape[0], *shape[2:]], 0, shape[1] - 1), reduction=reduction)
    case.add(Weight=r.maybe(r.floats(shape[1:2], 0.5, 2)), ignore_index=r.pick(-100, 1))
    return case.no_grad("Weight", "Total_weight")


@cases("nll_loss")
def nll_of_images(r: Draw) -> Case:
    """Paddle's CPU kernel corrupts the heap when it reduces these."""
    shape = r.dims(4, 2, 3)
    x, label = r.floats(shape), r.ints([shape[0], *shape[2:]], 0, shape[1] - 1)
    loss = -np.take_along_axis(x, label[:, None], 1).mean()
    return Case(X=x, Label=label).expect(Out=loss, Total_weight=np.float32(label.size)).no_grad("Total_weight")


@cases("label_smooth")
def label_smooth(r: Draw) -> Case:
    shape = r.shape(2, 3)
    case = Case(X=r.floats(shape, 0, 1), PriorDist=r.maybe(r.floats([1, shape[-1]], 0, 1)), epsilon=r.real(0, 1))
    return case.no_grad("PriorDist")


@cases("accuracy")
def accuracy(r: Draw) -> Case:
    shape = r.dims(2, 1, 5)
    return Case(Out=r.floats(shape), Indices=r.ints(shape, 0, 5), Label=r.ints([shape[0], 1], 0, 5)).no_grad()
