from case import Array, Case, Draw, Outputs, cases


def update(r: Draw, signed: tuple[str, ...] = (), positive: tuple[str, ...] = (), **operands: object) -> Case:
    """An optimizer whose state is shaped like the parameter: of any sign, or positive."""
    shape = r.shape(1)
    case = Case(Param=r.floats(shape), Grad=r.floats(shape), LearningRate=r.floats([1], 0.05, 0.5), **operands)
    case.add(**{slot: r.floats(shape, -0.5, 0.5) for slot in signed})
    case.add(**{slot: r.floats(shape, 1, 2) for slot in positive})
    case.in_place(**{f"{slot}Out": slot for slot in ("Param", *signed, *positive)})
    return case.add(MasterParamOut=Outputs(0)).no_grad()


def power(r: Draw) -> Array:
    return r.floats([1], 0.2, 0.9)


def moments(r: Draw, **operands: object) -> Case:
    case = update(r, ("Moment1",), ("Moment2",), Beta1Pow=power(r), Beta2Pow=power(r), **operands)
    return case.add(SkipUpdate=r.pick(None, None, r.bools([1]))).in_place(
        Beta1PowOut="Beta1Pow", Beta2PowOut="Beta2Pow"
    )


@cases("sgd")
def sgd(r: Draw) -> Case:
    return update(r)


@cases("momentum")
def momentum(r: Draw) -> Case:
    decay = {"regularization_method": r.pick("", "l2_decay"), "regularization_coeff": r.real(0, 0.5)}
    return update(r, ("Velocity",), mu=r.real(0.5, 0.99), use_nesterov=r.flag()).add(**decay)


@cases("adam", "adamw")
def adam(r: Draw) -> Case:
    case = moments(r, use_global_beta_pow=r.flag(0.2))
    for name in ("beta1", "beta2", "epsilon"):
        case.add(**r.operand(name, r.real(0.1, 0.9), f"{name.capitalize()}Tensor", dtype="float32"))
    return case.add(with_decay=r.flag(0.7), coeff=r.real(0, 0.5)) if r.op == "adamw" else case


@cases("lamb")
def lamb(r: Draw) -> Case:
    betas = {"beta1": r.real(0.1, 0.9), "beta2": r.real(0.1, 0.9)}
    return moments(r, weight_decay=r.pick(0.0, r.real(0.1, 0.5)), always_adapt=r.flag(), epsilon=0.01, **betas)


@cases("adagrad")
def adagrad(r: Draw) -> Case:
    return update(r, positive=("Moment",), epsilon=r.real(0, 0.5))


@cases("rmsprop")
def rmsprop(r: Draw) -> Case:
    rates = {"decay": r.real(0.5, 0.9), "momentum": r.real(0, 0.9), "epsilon": r.real(0, 0.5)}
    return update(r, ("Moment", "MeanGrad"), ("MeanSquare",), centered=r.flag(), **rates)


@cases("adamax")
def adamax(r: Draw) -> Case:
    rates = {"beta1": r.real(0.1, 0.9), "beta2": r.real(0.1, 0.9), "epsilon": r.real(0, 0.5)}
    return update(r, ("Moment",), ("InfNorm",), Beta1Pow=power(r), **rates)


@cases("adadelta")
def adadelta(r: Draw) -> Case:
    return update(r, positive=("AvgSquaredGrad", "AvgSquaredUpdate"), rho=r.real(0.5, 0.9), epsilon=r.real(0.01, 0.5))
