import numpy as np
from case import Case, Draw, cases, covered_by

STATISTICS = ("OutScale", "OutState", "OutAccum")

covered_by("tests/ops/test_neural.c", "stright_throuth_estimator_grad")


def rounding(r: Draw) -> Case:
    return Case(X=r.floats(r.shape(2, 3)), bit_length=r.pick(8, 4), round_type=r.pick(0, 1))


def finish(r: Draw, case: Case) -> Case:
    if "quantize_dequantize" in r.op or r.op == "moving_average_abs_max_scale":
        constants = set(case.inputs) - {"X"}
        return case.no_grad(*constants, *STATISTICS).no_differences("a straight-through estimator")
    return case.no_grad()


def with_statistics(r: Draw, case: Case, is_test: bool) -> Case:
    case.add(InAccum=r.floats([1], 1, 3), InState=r.floats([1], 1, 2), is_test=is_test, moving_rate=r.real(0.5, 0.9))
    return case.unchecked(*STATISTICS) if is_test else case


@cases("fake_quantize_abs_max", "fake_quantize_dequantize_abs_max")
def by_largest(r: Draw) -> Case:
    return finish(r, rounding(r))


@cases("fake_channel_wise_quantize_abs_max", "fake_channel_wise_quantize_dequantize_abs_max")
def by_channel(r: Draw) -> Case:
    return finish(r, rounding(r).add(quant_axis=r.pick(0, 1)))


@cases("fake_quantize_moving_average_abs_max", "fake_quantize_dequantize_moving_average_abs_max")
def by_moving_average(r: Draw) -> Case:
    return finish(r, with_statistics(r, rounding(r).add(InScale=r.floats([1], 1, 2)), r.flag()))


@cases("moving_average_abs_max_scale")
def observer(r: Draw) -> Case:
    return finish(r, with_statistics(r, Case(X=r.floats(r.shape(1))), r.flag()))


@cases("fake_quantize_range_abs_max")
def by_range(r: Draw) -> Case:
    return rounding(r).add(InScale=r.floats([1], 1, 2), is_test=True).unchecked("OutScale", "OutScales").no_grad()


@cases("fake_dequantize_max_abs")
def restore(r: Draw) -> Case:
    return Case(X=r.ints(r.shape(1), -127, 127, "float32"), Scale=r.floats([1], 1, 2), max_range=127.0).no_grad()


@cases("fake_channel_wise_dequantize_max_abs")
def restore_channels(r: Draw) -> Case:
    shape, axis, row_axes = r.dims(3, 1, 3), r.pick(0, 1), r.pick(1, 2)
    case = Case(X=r.ints(shape, -127, 127, "float32"))
    if r.flag():
        return case.add(Scales=[r.floats([shape[axis]], 1, 2)], quant_bits=[r.pick(4, 8)], quant_axis=axis).no_grad()
    scales = [r.floats([shape[row_axes]], 1, 2), r.floats([1], 1, 2)]
    return case.add(Scales=scales, quant_bits=[8, 4], x_num_col_dims=row_axes).no_grad()


def linear(r: Draw, case: Case, shape: list[int], axis: int) -> Case:
    channels = [1 if axis < 0 else shape[axis]]
    case.add(Scale=r.floats(channels, 1, 2), ZeroPoint=np.zeros(channels, "float32"), quant_axis=axis)
    return case.add(bit_length=r.pick(8, 4), only_observer=r.flag(0.2)).no_grad()


@cases("quantize_linear")
def quantize_linear(r: Draw) -> Case:
    shape, axis, is_test = r.shape(2, 3), r.between(-1, 1), r.flag(0.7)
    case = with_statistics(r, Case(X=r.floats(shape), round_type=r.pick(0, 1)), is_test)
    return linear(r, case if axis < 0 else case.unchecked("OutState", "OutAccum"), shape, axis)


@cases("dequantize_linear")
def dequantize_linear(r: Draw) -> Case:
    shape = r.shape(2, 3)
    levels = r.ints(shape, -127, 127, r.pick("float32", "int8"))
    case = Case(X=levels).unchecked(*STATISTICS)
    linear(r, case, shape, r.between(-1, 1))
    return case.add(only_observer=False) if levels.dtype == np.int8 else case
