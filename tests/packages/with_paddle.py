"""A training script that preprocesses its job. The arguments are the modules to import first, in order."""

import importlib
import sys

for module in sys.argv[1:]:
    importlib.import_module(module)

import numpy as np
import paddle
from paddle import static

import progtool

paddle.enable_static()
main, startup = static.Program(), static.Program()
with static.program_guard(main, startup):
    x = static.data("x", [-1, 64])
    loss = static.nn.fc(static.nn.fc(x, 64, activation="relu") * 0.5, 1).square().mean()
    schedule = paddle.optimizer.lr.PiecewiseDecay([20], [0.01, 0.0])
    paddle.optimizer.SGD(schedule).minimize(loss)
names = {parameter.name for parameter in main.all_parameters()}

# Paddle's CPU build has few 16-bit kernels, and scale is one. The startup program has to make the loss scale.
keep = ["mul", "elementwise_add", "relu"]
main, startup = progtool.amp(main, startup=startup, dtype="bf16", keep=keep, low="scale", loss_scale="dynamic")

assert any(var.dtype == paddle.bfloat16 for var in main.list_vars())
assert {parameter.name for parameter in main.all_parameters()} == names
executor, feed = static.Executor(), {"x": np.random.default_rng(0).random((256, 64), np.float32)}
executor.run(startup)
losses = []
for _ in range(23):
    losses.append(float(executor.run(main, feed, [loss])[0]))
    schedule.step()
assert losses[20] < losses[0], losses
assert losses[20] == losses[22], "the schedule no longer sets the learning rate"

# Each side has its own BLAS and OpenMP, and both have to work in one process.
inputs = {"pixels": feed["x"]}
program, _, outputs = static.load_inference_model("digits/model", executor)
expected = executor.run(program, inputs, outputs)[0]
got = progtool.run(program, inputs, params="digits/model.pdiparams", threads=2)["probabilities"]
np.testing.assert_allclose(got, expected, atol=1e-5)
# These samples are compressed, so reading them needs zlib, of which Paddle has a part.
progtool.amp("digits/model.pdmodel", "low/measured.pdmodel", samples="digits/inputs.npz")
# So does a PNG.
progtool.amp("reader/model", "reader/low/", samples="pictures/RGB.png", preprocess="packages/line.yml")
