"""vision_transformer.py FOLDER: writes ViT-S/16 with random weights, and a picture of 224x224."""

import sys
from pathlib import Path

import numpy as np
import paddle
from paddle import nn, static

SIDE, PATCH, WIDTH, HEADS, LAYERS, CLASSES = 224, 16, 384, 6, 12, 1000


def main() -> None:
    folder = Path(sys.argv[1])
    paddle.enable_static()
    paddle.seed(1)
    image = static.data("image", [1, 3, SIDE, SIDE])
    patches = nn.Conv2D(3, WIDTH, PATCH, PATCH)(image).flatten(2).transpose([0, 2, 1])
    tokens = paddle.concat([paddle.create_parameter([1, 1, WIDTH], "float32"), patches], 1)
    tokens += paddle.create_parameter(tokens.shape, "float32")
    layer = nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, dropout=0, activation="gelu", normalize_before=True)
    scores = nn.Linear(WIDTH, CLASSES)(nn.TransformerEncoder(layer, LAYERS, nn.LayerNorm(WIDTH))(tokens)[:, 0])
    runner = static.Executor(paddle.CPUPlace())
    runner.run(static.default_startup_program())
    static.save_inference_model(str(folder / "model"), [image], [scores], runner)
    np.savez(folder / "inputs.npz", image=np.random.default_rng(1).standard_normal(image.shape, np.float32))


if __name__ == "__main__":
    main()
