import numpy as np
from case import Case, Draw, cases

IMPLEMENTATIONS = ("downgrade_in_infer", "upscale_in_train")


@cases("dropout")
def inference(r: Draw) -> Case:
    case = Case(X=r.floats(r.shape()), dropout_prob=r.real(0, 1), is_test=True)
    return case.add(dropout_implementation=r.pick(*IMPLEMENTATIONS)).unchecked("Mask").no_grad("Mask")


@cases("dropout")
def all_or_nothing(r: Draw) -> Case:
    case = Case(X=r.floats(r.shape()), dropout_prob=r.pick(0.0, 1.0))
    return case.add(dropout_implementation=r.pick(*IMPLEMENTATIONS)).no_grad("Mask")


@cases("dropout")
def seeded(r: Draw) -> Case:
    case = Case(X=r.floats(r.shape(2)), dropout_prob=r.real(0.2, 0.8), fix_seed=True, seed=r.between(1, 99))
    return case.add(dropout_implementation=r.pick(*IMPLEMENTATIONS)).no_grad("Mask")


@cases("dropout")
def training(r: Draw) -> Case:
    rate, implementation = r.real(0.2, 0.6), r.pick(*IMPLEMENTATIONS)
    kept = 1 / (1 - rate) if implementation == "upscale_in_train" else 1
    case = Case(X=np.ones(300, "float32"), dropout_prob=rate, dropout_implementation=implementation)
    case.no_grad()
    return case.random(mean=kept * (1 - rate), std=kept * (rate * (1 - rate)) ** 0.5, low=0, high=kept + 1e-6)
