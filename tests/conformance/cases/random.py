import numpy as np
from case import DTYPE_CODES, Case, Draw, cases


def seeded(r: Draw) -> Case:
    slots = ("", "") if r.op == "truncated_gaussian_random" else ("ShapeTensor", "ShapeTensorList")
    case = Case(seed=r.between(1, 999), dtype=DTYPE_CODES[r.pick("float32", "float64")])
    return case.add(**r.operand("shape", r.shape(1, 2), *slots))


@cases("uniform_random")
def uniform(r: Draw) -> Case:
    return seeded(r).add(min=r.real(-2, 0), max=r.real(0.5, 2))


@cases("uniform_random")
def uniform_with_diagonal(r: Draw) -> Case:
    return Case(shape=[3, 3], seed=r.between(1, 999), diag_num=r.between(1, 3), diag_step=3, diag_val=r.real())


@cases("uniform_random_batch_size_like")
def uniform_batch(r: Draw) -> Case:
    case = Case(Input=r.floats(r.dims(2)), shape=r.dims(2), seed=r.between(1, 999))
    return case.add(input_dim_idx=r.between(0, 1), output_dim_idx=r.between(0, 1)).no_grad()


@cases("gaussian_random", "truncated_gaussian_random")
def gaussian(r: Draw) -> Case:
    return seeded(r).add(mean=r.real(), std=r.real(0.5, 2))


@cases("gaussian_random")
def gaussian_unseeded(r: Draw) -> Case:
    return Case(shape=[200], mean=1.0, std=2.0).random(mean=1, std=2)


@cases("randint")
def randint(r: Draw) -> Case:
    case = Case(
        dtype=DTYPE_CODES[r.pick("int32", "int64")], **r.operand("shape", [200], "ShapeTensor", "ShapeTensorList")
    )
    return case.add(low=-3, high=4, seed=r.between(0, 9)).random(mean=0, std=2, low=-3, high=3)


@cases("randperm")
def randperm(r: Draw) -> Case:
    return Case(n=100, dtype=DTYPE_CODES[r.dtype()]).random(mean=49.5, std=28.87, low=0, high=99)


@cases("bernoulli")
def bernoulli(r: Draw) -> Case:
    return Case(X=np.full([200], 0.3, "float32")).random(mean=0.3, std=0.458, low=0, high=1).no_grad()


@cases("seed")
def seed(r: Draw) -> Case:
    return Case(seed=r.between(1, 999), force_cpu=r.flag())


@cases("multinomial")
def with_replacement(r: Draw) -> Case:
    case = Case(X=np.array([0, 2, 1, 0, 1], "float32"), num_samples=200, replacement=True)
    return case.random(mean=2, std=1.2247, low=1, high=4)


@cases("multinomial")
def without_replacement(r: Draw) -> Case:
    """Each row gives both of its positive weights, however unequal they are."""
    x = np.tile(np.array([0, 1e3, 0, 1e-3], "float32"), (24, 1))
    return Case(X=x, num_samples=2).random(mean=2, std=1, low=1, high=3)
