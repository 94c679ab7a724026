"""Has the Paddle of this Python save the weights of test_checkpoint.c beside this file, in each of its forms."""

import pickle
from pathlib import Path

import numpy as np
import paddle

STEM = str(Path(__file__).resolve().parent / f"paddle{paddle.__version__[0]}")
W = np.arange(6, dtype="float32").reshape(2, 3) - 1.5


def make_layer() -> paddle.nn.Layer:
    weight = paddle.ParamAttr("w", paddle.nn.initializer.Assign(W))
    layer = paddle.nn.Linear(2, 3, weight, paddle.ParamAttr("b", paddle.nn.initializer.Constant(7)))
    return paddle.nn.Sequential(layer, paddle.nn.ReLU(), layer)


def save_layers() -> None:
    state = make_layer().state_dict()
    paddle.save(state, f"{STEM}-layer.pdparams")
    paddle.save({"model": state, "epoch": 3, "best": np.float32(0.5)}, f"{STEM}-nested.pdparams", protocol=2)
    paddle.save({"w": np.asfortranarray(W), "b": np.full(3, 7, "float32")}, f"{STEM}-fortran.pdparams", protocol=3)


def save_programs() -> None:
    paddle.enable_static()
    main, startup = paddle.static.Program(), paddle.static.Program()
    with paddle.static.program_guard(main, startup):
        paddle.static.create_parameter([2, 3], "float32", "w", default_initializer=paddle.nn.initializer.Assign(W))
        paddle.static.create_parameter([3], "float32", "b", default_initializer=paddle.nn.initializer.Constant(7))
    paddle.static.Executor().run(startup)
    for protocol in 2, 4:
        paddle.static.save(main, f"{STEM}-static{protocol}", protocol)
        for unwanted in "json", "pdmodel", "pdopt":
            Path(f"{STEM}-static{protocol}.{unwanted}").unlink(missing_ok=True)
    tensors = {name: paddle.static.global_scope().find_var(name).get_tensor() for name in "wb"}
    paddle.save({"model": tensors}, f"{STEM}-wrapped.pdparams")


def save_slices() -> None:
    """As Paddle saves an array of a gigabyte."""
    parts = {"w@@.0": W.ravel()[:4], "w@@.1": W.ravel()[4:]}
    table = {"w": {"OriginShape": W.shape, "slices": list(parts)}}
    state = {"b": np.full(3, 7, "float32"), **parts, "UnpackBigParamInfor@@": table}
    Path(f"{STEM}-slices.pdparams").write_bytes(pickle.dumps(state, 2))
    assert np.array_equal(paddle.load(f"{STEM}-slices.pdparams", return_numpy=True)["w"], W)


if __name__ == "__main__":
    save_layers()
    save_slices()
    save_programs()
