from case import Case, Draw, cases

WIDTH = 2
ACTIVATIONS = ("identity", "sigmoid", "tanh", "relu")


def cell(r: Draw, gates: int) -> tuple[Case, list[int]]:
    """What the cells share, and the shape of their first states."""
    x = r.ragged([gates * WIDTH], r.lod(sequences=r.between(1, 2)))
    case = Case(Input=x, Weight=r.floats([WIDTH, gates * WIDTH], -1, 1), is_reverse=r.flag())
    return case.add(gate_activation=r.pick("sigmoid", "tanh")), [len(x.lod[0]) - 1, WIDTH]


@cases("lstm")
def lstm(r: Draw) -> Case:
    case, first = cell(r, 4)
    peepholes = r.flag()
    case.add(Bias=r.floats([1, (7 if peepholes else 4) * WIDTH], -1, 1), use_peepholes=peepholes)
    case.add(cell_activation=r.pick(*ACTIVATIONS), candidate_activation=r.pick(*ACTIVATIONS))
    return case.add(H0=r.floats(first), C0=r.floats(first)) if r.flag() else case


@cases("gru")
def gru(r: Draw) -> Case:
    case, first = cell(r, 3)
    case.add(Bias=r.maybe(r.floats([1, 3 * WIDTH])), H0=r.maybe(r.floats(first)))
    return case.add(activation=r.pick(*ACTIVATIONS), origin_mode=r.flag())


@cases("gru_unit")
def gru_unit(r: Draw) -> Case:
    rows = r.between(1, 3)
    case = Case(Input=r.floats([rows, 3 * WIDTH]), HiddenPrev=r.floats([rows, WIDTH]))
    case.add(Weight=r.floats([WIDTH, 3 * WIDTH], -1, 1), Bias=r.maybe(r.floats([1, 3 * WIDTH])))
    return case.add(activation=r.between(0, 3), gate_activation=r.between(1, 2), origin_mode=r.flag())
