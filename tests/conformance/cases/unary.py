"""Mathematical functions of one operand."""

import numpy as np
from case import Case, Draw, cases

DOMAINS = {
    "sqrt rsqrt reciprocal log log2 log10": (0.2, 4),
    "asin acos atanh erfinv log1p": (-0.9, 0.9),
    "acosh": (1.2, 4),
    "tan": (-1.3, 1.3),
    "abs square exp expm1 sin cos atan sinh cosh tanh asinh erf floor ceil round trunc sign": (-3, 3),
}
DOMAIN_OF = {op: domain for ops, domain in DOMAINS.items() for op in ops.split()}


@cases(*DOMAIN_OF)
def on_floats(r: Draw) -> Case:
    return Case(X=r.floats(r.shape(), *DOMAIN_OF[r.op]))


@cases("abs", "square", "trunc", "sign")
def on_integers(r: Draw) -> Case:
    return Case(X=r.ints(r.shape()))


@cases("exp", "expm1", "log", "log2", "log10", "log1p")
def from_integers(r: Draw) -> Case:
    return Case(X=r.ints(r.shape(), 1, 5, r.pick("int32", "int64")))


@cases("round")
def halves(r: Draw) -> Case:
    return Case(X=np.array([-2.5, -0.5, 0.5, 1.5, 2.5], "float32")).no_grad()


@cases("lgamma", "digamma")
def gamma(r: Draw) -> Case:
    return Case(X=r.floats(r.shape(), *r.pick((0.2, 30), (-2.8, -2.2)), dtype="float64"))


@cases("polygamma")
def polygamma(r: Draw) -> Case:
    return Case(x=r.floats(r.shape(), *r.pick((0.5, 9), (-1.7, -1.3)), dtype="float64"), n=r.between(1, 3))


@cases("i0", "i0e", "i1", "i1e")
def bessel(r: Draw) -> Case:
    return Case(x=r.floats(r.shape(), *r.pick((-5, 5), (23, 27)), dtype="float64"))


@cases("logit")
def logit(r: Draw) -> Case:
    return Case(X=r.floats(r.shape(), 0.05, 0.95), eps=r.pick(0.0, 1e-6, 0.2))


@cases("pow")
def power(r: Draw) -> Case:
    factor = r.pick(2.0, 3.0, r.real())
    x = r.floats(r.shape(), -2 if factor in (2, 3) else 0.3, 2)
    return Case(X=x, **r.operand("factor", factor, "FactorTensor", dtype="float32")).no_grad("FactorTensor")


@cases("pow")
def power_of_integers(r: Draw) -> Case:
    return Case(X=r.ints(r.shape(), -5, 5, r.pick("int32", "int64")), factor=r.real(0, 5))


@cases("clip")
def clip(r: Draw) -> Case:
    case = Case(X=r.numbers(r.shape()), min=r.real(-2, 0), max=r.real(0, 2))
    x = case.inputs["X"][0]
    if isinstance(x, np.ndarray) and r.flag():
        case.add(Min=np.array([-1], x.dtype), Max=r.maybe(np.array([1], x.dtype)))
    return case.no_grad("Min", "Max")


@cases("increment")
def increment(r: Draw) -> Case:
    return Case(X=r.numbers([1]), step=float(r.between(-3, 3))).no_grad()


@cases("abs", "exp")
def of_complex_numbers(r: Draw) -> Case:
    return Case(X=r.complexes(r.shape(1, 2)))
