"""Hands what `amp` writes to Paddle 2.6.2. Run it with a Python that has Paddle: mixed_precision.py PROGTOOL."""

import logging
import os
import subprocess
import sys
import tempfile
from pathlib import Path

os.environ.setdefault("GLOG_minloglevel", "2")

import numpy as np
import paddle
from paddle import inference, nn, static
from paddle.base.proto import framework_pb2

PROGTOOL = Path(sys.argv[1]).resolve()
IMAGE = np.random.default_rng(1).normal(size=(2, 3, 16, 16)).astype("float32")


def progtool(*words):
    subprocess.run([PROGTOOL, *map(str, words)], check=True, stdout=subprocess.DEVNULL)


def in_executor(prefix):
    paddle.enable_static()
    with static.scope_guard(static.Scope()):
        program, (feed,), fetches = static.load_inference_model(prefix, static.Executor())
        return static.Executor().run(program, {feed: IMAGE}, fetches)[0]


def in_jit(prefix):
    paddle.disable_static()
    return paddle.jit.load(prefix)(paddle.to_tensor(IMAGE)).numpy()


def in_predictor(prefix):
    config = inference.Config(f"{prefix}.pdmodel", f"{prefix}.pdiparams")
    config.disable_glog_info()
    predictor = inference.create_predictor(config)
    predictor.get_input_handle(predictor.get_input_names()[0]).copy_from_cpu(IMAGE)
    predictor.run()
    return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()


def every_loader_runs_paddle_cpu_results():
    paddle.disable_static()
    paddle.seed(1)
    layers = nn.Conv2D(3, 16, 3), nn.BatchNorm2D(16), nn.ReLU(), nn.Conv2D(16, 16, 3, 2), nn.Flatten()
    net = nn.Sequential(*layers, nn.Linear(576, 32), nn.LayerNorm(32), nn.GELU(), nn.Linear(32, 10))
    net.eval()
    expected = net(paddle.to_tensor(IMAGE)).numpy()
    paddle.jit.save(net, "net", [static.InputSpec([None, 3, 16, 16])])
    progtool("amp", "--in", "net", "--out", "cpu.pdmodel", "--target", "paddle-cpu")
    assert Path("cpu.pdiparams").stat().st_size < 0.55 * Path("net.pdiparams").stat().st_size
    for run in in_executor, in_jit, in_predictor:
        error = np.linalg.norm(run("cpu") - expected) / np.linalg.norm(expected)
        assert 0 < error < 2e-4, f"{run.__name__}: error {error:.1e}"


def write_job(decorate):
    paddle.enable_static()
    main, startup = static.Program(), static.Program()
    with static.program_guard(main, startup), paddle.utils.unique_name.guard():
        hidden = static.nn.fc(static.data("x", [-1, 8]), 8, activation="relu")
        decorate(paddle.optimizer.Adam(0.01)).minimize(static.nn.fc(hidden, 1).square().mean())
    Path("job.pdmodel").write_bytes(main.desc.serialize_to_string())
    Path("startup.pdmodel").write_bytes(startup.desc.serialize_to_string())


def count_ops(path, op_type):
    program = framework_pb2.ProgramDesc.FromString(Path(path).read_bytes())
    return sum(op.type == op_type for block in program.blocks for op in block.ops)


def paddles_own_scaling_is_not_repeated():
    logging.disable(logging.WARNING)  # that there is no GPU
    for level in "O1", "O2":
        lists = static.amp.AutoMixedPrecisionLists()
        lists.unsupported_list = set()  # a CPU build lists every op
        write_job(lambda optimizer, lists=lists, level=level: static.amp.decorate(optimizer, lists, level))
        progtool("amp", "--in", "job.pdmodel", "--out", "again.pdmodel", "--level", level)
        assert count_ops("again.pdmodel", "update_loss_scaling") == 1
        assert count_ops("again.pdmodel", "check_finite_and_unscale") == count_ops(
            "job.pdmodel", "check_finite_and_unscale"
        )


def the_startup_program_makes_all_state():
    write_job(lambda optimizer: optimizer)
    progtool("amp", "--in", "job.pdmodel", "--out", "low.pdmodel", "--level", "O2", "--startup", "startup.pdmodel")
    main, startup = (static.deserialize_program(Path(f"low{n}.pdmodel").read_bytes()) for n in ("", ".startup"))
    scope = static.Scope()
    static.Executor().run(startup, scope=scope)
    state = {v.name: np.array(scope.find_var(v.name).get_tensor()) for v in main.list_vars() if v.persistable}
    assert state["loss_scaling_0"] == 1024
    assert state["fc_0.w_0"].dtype == "float32"


if __name__ == "__main__":
    checks = (
        every_loader_runs_paddle_cpu_results,
        paddles_own_scaling_is_not_repeated,
        the_startup_program_makes_all_state,
    )
    for check in checks:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            check()
            print("ok", check.__name__)
    print(f"{len(checks)} passed, 0 failed")
