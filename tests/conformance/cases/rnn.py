from case import Case, Draw, Outputs, cases

GATES = {"RNN_TANH": 1, "RNN_RELU": 1, "LSTM": 4, "GRU": 3}


def network(r: Draw, mode: str) -> Case:
    steps, batch, features, hidden = r.between(2, 3), r.between(1, 2), r.between(1, 2), 2
    layers, directions, states = r.between(1, 2), r.between(1, 2), 2 if mode == "LSTM" else 1
    width, sweeps = GATES[mode] * hidden, layers * directions
    inputs = [features if sweep < directions else directions * hidden for sweep in range(sweeps)]
    weights = [r.floats([width, size], -1, 1) for first in inputs for size in (first, hidden)]
    case = Case(
        Input=r.floats([steps, batch, features]),
        PreState=[r.floats([sweeps, batch, hidden], -1, 1) for _ in range(states)],
        WeightList=weights + [r.floats([width], -1, 1) for _ in weights],
        SequenceLength=r.maybe(r.ints([batch], 1, steps, "int32")),
        State=Outputs(states),
        mode=mode,
        is_bidirec=directions == 2,
        num_layers=layers,
        input_size=features,
        hidden_size=hidden,
    )
    if directions == 2 and "SequenceLength" in case.inputs:
        case.no_paddle_grad("it disagrees with differences for padded sequences in the reverse direction")
    return case.unchecked("Reserve", "DropoutState").no_grad("Reserve", "DropoutState")


@cases("rnn")
def simple(r: Draw) -> Case:
    return network(r, r.pick("RNN_TANH", "RNN_RELU"))


@cases("rnn")
def lstm(r: Draw) -> Case:
    return network(r, "LSTM")


@cases("rnn")
def gru(r: Draw) -> Case:
    return network(r, "GRU")
