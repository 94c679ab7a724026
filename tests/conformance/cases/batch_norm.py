from typing import Any

import numpy as np
from case import Case, Draw, cases

STATISTICS = ("Mean", "Variance", "MeanOut", "VarianceOut", "SavedMean", "SavedVariance", "ReserveSpace")


def operands(r: Draw, layout: str) -> dict[str, Any]:
    shape = [r.between(3, 4), *r.dims(r.between(1, 4), 1, 2)]
    channels = [shape[1 if layout == "NCHW" else -1]]
    return {
        "X": r.floats(shape),
        "Scale": r.floats(channels),
        "Bias": r.floats(channels),
        "Mean": r.floats(channels),
        "Variance": r.floats(channels, 0.2, 2),
        "data_layout": layout,
        "epsilon": r.pick(1e-5, 1e-3),
        "momentum": r.real(0.1, 0.9),
    }


def finish(case: Case) -> Case:
    return case.in_place(MeanOut="Mean", VarianceOut="Variance").no_grad(*STATISTICS).unchecked("ReserveSpace")


@cases("batch_norm")
def training(r: Draw) -> Case:
    given = operands(r, r.pick("NCHW", "NHWC"))
    # Paddle 2.6 reads only the attribute, so the tensor has to agree with it.
    return finish(Case(**given, MomentumTensor=r.maybe(np.array([given["momentum"]], "float32"))))


@cases("batch_norm")
def one_element_to_a_channel(r: Draw) -> Case:
    given = operands(r, "NHWC")
    given["X"] = r.floats([1, len(given["Mean"])])
    return finish(Case(**given)).unchecked("SavedMean", "SavedVariance").no_grad("Scale", "Bias")


@cases("batch_norm")
def running_statistics(r: Draw) -> Case:
    switch = {r.pick("is_test", "use_global_stats"): True}
    return finish(Case(**operands(r, r.pick("NCHW", "NHWC")), **switch)).unchecked("SavedMean", "SavedVariance")


@cases("sync_batch_norm")
def one_rank(r: Draw) -> Case:
    given = operands(r, "NHWC")
    x, momentum = given["X"], given["momentum"]
    axes = tuple(range(x.ndim - 1))
    mean, inverse_sd = x.mean(axes), 1 / np.sqrt(x.var(axes) + given["epsilon"])
    return finish(Case(**given)).expect(
        Y=(x - mean) * inverse_sd * given["Scale"] + given["Bias"],
        MeanOut=given["Mean"] * momentum + mean * (1 - momentum),
        VarianceOut=given["Variance"] * momentum + x.var(axes) * (1 - momentum),
        SavedMean=mean,
        SavedVariance=inverse_sd,
    )


@cases("sync_batch_norm")
def without_the_other_ranks(r: Draw) -> Case:
    given = operands(r, "NHWC")
    unit = (given["X"] - given["Mean"]) / np.sqrt(given["Variance"] + given["epsilon"])
    case = finish(Case(**given, is_test=True)).unchecked("SavedMean", "SavedVariance")
    return case.expect(Y=unit * given["Scale"] + given["Bias"], MeanOut=given["Mean"], VarianceOut=given["Variance"])
