import numpy as np
from case import Case, Draw, Ragged, cases

CLASSES = 3


def with_options(r: Draw, case: Case) -> Case:
    if r.flag(0.3):
        return case.add(norm_by_times=True).no_differences("only the gradient is divided by the length")
    return case


@cases("warpctc")
def padded(r: Draw) -> Case:
    blank = r.pick(0, CLASSES - 1)
    label = r.ints([2, 2], 0, CLASSES - 2, "int32") + np.int32(blank == 0)
    case = Case(Logits=r.floats([4, 2, CLASSES]), Label=label, blank=blank)
    return with_options(
        r, case.add(LogitsLength=r.ints([2], 1, 4), LabelLength=np.array([r.between(1, 2), r.between(0, 2)]))
    )


@cases("warpctc")
def sequences(r: Draw) -> Case:
    lod = r.lod(sequences=2)
    label = Ragged(r.ints([lod[0][-1], 1], 1, CLASSES - 1, "int32"), lod)
    return with_options(r, Case(Logits=r.ragged([CLASSES], r.lod(shortest=2, sequences=2)), Label=label))
