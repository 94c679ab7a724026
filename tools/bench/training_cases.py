"""training_cases.py NAME FOLDER: writes one of Paddle's training programs, with its weights and a batch."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddle import nn, static

CLASSES = 10


def resnet18(random: np.random.Generator) -> tuple[Any, Any, Any]:
    network = paddle.vision.models.resnet18(num_classes=CLASSES)
    return network, paddle.optimizer.Momentum(1e-3), random.standard_normal((8, 3, 112, 112), np.float32)


def encoder(random: np.random.Generator) -> tuple[Any, Any, Any]:
    words, width = 4000, 256
    layers = nn.TransformerEncoder(nn.TransformerEncoderLayer(width, 4, 4 * width, activation="gelu"), 4)
    embedding, head = nn.Embedding(words, width), nn.Linear(width, CLASSES)

    def network(tokens: Any) -> Any:
        return head(layers(embedding(tokens)).mean(1))

    return network, paddle.optimizer.AdamW(1e-4), random.integers(words, size=(8, 64))


def main() -> None:
    name, folder = sys.argv[1], Path(sys.argv[2])
    paddle.enable_static()
    paddle.seed(1)
    random = np.random.default_rng(1)
    network, optimizer, batch = {"resnet18": resnet18, "encoder": encoder}[name](random)
    feeds = {"x": batch, "label": random.integers(CLASSES, size=(len(batch), 1))}
    x, label = (static.data(key, value.shape, value.dtype.name) for key, value in feeds.items())
    loss = nn.functional.cross_entropy(network(x), label)
    optimizer.minimize(loss)
    runner, program = static.Executor(paddle.CPUPlace()), static.default_main_program()
    runner.run(static.default_startup_program())

    folder.mkdir(exist_ok=True)
    (folder / "startup.pdmodel").write_bytes(static.default_startup_program().desc.serialize_to_string())
    (folder / "model.pdmodel").write_bytes(program.desc.serialize_to_string())
    paddle.distributed.io.save_persistables(runner, str(folder), program, "model.pdiparams")
    (folder / "loss.txt").write_text(loss.name)
    np.savez(folder / "inputs.npz", **feeds)


if __name__ == "__main__":
    main()
