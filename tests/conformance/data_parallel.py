"""Trains what `amp` writes on two ranks, under Paddle 2.6.2's own launcher with gloo: data_parallel.py PROGTOOL.

Paddle listens on every interface, so the ranks get a network of their own that has only loopback.
"""

import os
import subprocess
import sys
import tempfile
import zlib  # noqa: F401  (Paddle 2's own copy crashes when loaded first)
from pathlib import Path

os.environ.setdefault("GLOG_minloglevel", "2")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np
import paddle
import paddle.distributed as dist
from paddle import static

SELF = Path(__file__).resolve()
RANKS, STEPS, BAD_STEP = 2, 6, 2
ONLY_LOOPBACK = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def write_job() -> None:
    paddle.seed(1)
    job, startup = static.Program(), static.Program()
    with static.program_guard(job, startup):
        hidden = static.nn.fc(static.data("x", [-1, 8]), 8, activation="relu")
        loss = static.nn.fc(hidden, 1).square().mean()
        optimizer = paddle.optimizer.Adam(0.01)
        pairs = optimizer.backward(loss)
        for _, gradient in pairs:
            dist.all_reduce(gradient)
        optimizer.apply_gradients(pairs)
    static.Executor().run(startup)
    static.save(job, "job")


def batch(rank: int, step: int) -> dict[str, object]:
    x = np.random.default_rng([rank, step]).normal(size=(4, 8)).astype("float32")
    return {"x": x * np.float32(1e30) if (rank, step) == (1, BAD_STEP) else x}


def work_as_rank() -> None:
    rank = int(os.environ["PADDLE_TRAINER_ID"])
    dist.gloo_init_parallel_env(rank, RANKS, "127.0.0.1:6200")
    train("job", rank, [step for step in range(STEPS) if step != BAD_STEP])
    for name in "scaled", "widened":
        with static.scope_guard(static.Scope()):
            train(name, rank, list(range(STEPS)))


def train(name: str, rank: int, steps: list[int]) -> None:
    """Saves the state before the first step and after each."""
    executor = static.Executor()
    job = static.Program.parse_from_string(Path(f"{name}.pdmodel").read_bytes())
    static.load(job, name, executor)
    history = {var.name: [np.array(var.get_value())] for var in job.list_vars() if var.persistable}
    for step in steps:
        executor.run(job, batch(rank, step))
        for variable, values in history.items():
            values.append(np.array(static.global_scope().find_var(variable).get_tensor()))
    np.savez(f"{name}.{rank}.npz", **history)


def check(name: str, tolerance: float) -> None:
    plain, first, second = (np.load(f"{stem}.npz") for stem in ("job.0", f"{name}.0", f"{name}.1"))
    for variable in first:
        np.testing.assert_array_equal(first[variable], second[variable], f"the ranks disagree on {variable}")
    scale = first["loss_scaling_0"].ravel()
    assert list(scale[1:] / scale[:-1]) == [0.5 if step == BAD_STEP else 1 for step in range(STEPS)], scale
    assert not np.array_equal(plain["fc_0.w_0"][0], plain["fc_0.w_0"][-1])
    for variable in plain:
        np.testing.assert_array_equal(first[variable][BAD_STEP + 1], first[variable][BAD_STEP], f"{variable} moved")
        error = np.linalg.norm(first[variable][-1] - plain[variable][-1]) / np.linalg.norm(plain[variable][-1])
        assert error <= tolerance, f"{variable} is off by {error:.1e} from the job that leaves that batch out"
    print("ok", name)


def main(command: Path) -> None:
    write_job()
    for words in (
        "amp --in job.pdmodel --target paddle-cpu --loss-scale dynamic --out scaled.pdmodel",
        "amp --in job.pdmodel --level O2 --out low.pdmodel",
        "widen --in low.pdmodel --out widened.pdmodel",  # a CPU has no fp16 products
    ):
        subprocess.run([command, *words.split()], check=True, stdout=subprocess.DEVNULL)
    launch = ["-m", "paddle.distributed.launch", "--ips", "127.0.0.1", "--nproc_per_node", str(RANKS)]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run(
        [*ONLY_LOOPBACK, sys.executable, *launch, SELF], env=environment, capture_output=True, timeout=300
    )
    if done.returncode:
        sys.exit("\n".join(path.read_text() for path in Path("log").glob("workerlog.*")) or done.stderr.decode())
    check("scaled", 1e-6)
    check("widened", 1e-2)


if __name__ == "__main__":
    paddle.enable_static()
    if "PADDLE_TRAINER_ID" in os.environ:
        work_as_rank()
    else:
        progtool = Path(sys.argv[1]).resolve()
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            main(progtool)
