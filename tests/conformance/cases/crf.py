from case import Case, Draw, Ragged, cases

TAGS = 3


@cases("linear_chain_crf", "crf_decoding")
def sequences(r: Draw) -> Case:
    emission = r.ragged([TAGS])
    label = Ragged(r.ints([len(emission.values), 1], 0, TAGS - 1), emission.lod)
    case = Case(Emission=emission, Transition=r.floats([TAGS + 2, TAGS]))
    return case.add(Label=r.maybe(label) if r.op == "crf_decoding" else label)


@cases("linear_chain_crf", "crf_decoding")
def padded(r: Draw) -> Case:
    label = r.ints([2, 3], 0, TAGS - 1)
    case = Case(Emission=r.floats([2, 3, TAGS]), Transition=r.floats([TAGS + 2, TAGS]), Length=r.ints([2, 1], 0, 3))
    return case.add(Label=r.maybe(label) if r.op == "crf_decoding" else label)


@cases("viterbi_decode")
def viterbi(r: Draw) -> Case:
    batch, tags = r.between(1, 3), r.between(3, 4)
    case = Case(Input=r.floats([batch, 4, tags]), Transition=r.floats([tags, tags]), Length=r.ints([batch], 1, 4))
    return case.add(include_bos_eos_tag=r.flag())
