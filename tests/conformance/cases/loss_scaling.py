import numpy as np
from case import Array, Case, Draw, Outputs, cases


def gradients(r: Draw) -> list[Array]:
    return [r.floats(r.shape(1)) for _ in range(r.between(1, 3))]


@cases("check_finite_and_unscale")
def unscale(r: Draw) -> Case:
    x = gradients(r)
    return Case(X=x, Scale=r.floats([1], 1, 9), Out=Outputs(len(x))).no_grad()


@cases("update_loss_scaling")
def rescale(r: Draw) -> Case:
    x = gradients(r)
    return (
        Case(
            X=x,
            FoundInfinite=r.bools([1]),
            PrevLossScaling=np.array([r.pick(1.5, 64, 3e38)], "float32"),
            InGoodSteps=r.ints([1], 0, 1, "int32"),
            InBadSteps=r.ints([1], 0, 1, "int32"),
            Out=Outputs(len(x)),
            incr_every_n_steps=2,
            decr_every_n_nan_or_inf=2,
            incr_ratio=r.real(1.5, 4),
            decr_ratio=r.real(0.1, 0.9),
            stop_update=r.flag(0.2),
        )
        .in_place(Out="X", LossScaling="PrevLossScaling", OutGoodSteps="InGoodSteps", OutBadSteps="InBadSteps")
        .no_grad()
    )
