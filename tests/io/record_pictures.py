"""Writes the files of pictures/, and in expected.npz what OpenCV makes of them. Needs OpenCV and Pillow."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

FOLDER = Path(__file__).with_name("pictures")
SIZES = [(4, 5), (23, 17), (5, 30), (3, 13)]
FACTORS = [0.37, 1.7]

noise = np.random.default_rng(0).integers(0, 256, (9, 13, 4), np.uint8)
rgba = Image.fromarray(noise)
rgb = rgba.convert("RGB")

for mode in "1", "L", "LA", "P", "RGB", "RGBA":
    rgba.convert(mode).save(FOLDER / f"{mode}.png")
cv2.imwrite(str(FOLDER / "16-bit.png"), noise[..., :3] * np.uint16(256) + noise[..., 1:])
for mode in "1", "P", "RGB", "RGBA":
    (rgba if mode == "RGBA" else rgb).convert(mode).save(FOLDER / f"{mode}.bmp")
for mode in "L", "RGB", "CMYK":
    rgb.convert(mode).save(FOLDER / f"{mode}.jpg", optimize=True)
rgb.save(FOLDER / "progressive.jpg", progressive=True, subsampling="4:2:2")
for orientation in range(2, 9):
    exif = Image.Exif()
    exif[0x0112] = orientation
    rgb.save(FOLDER / f"turned-{orientation}.jpg", exif=exif, optimize=True)
rgb.save(FOLDER / "turned.png", exif=exif)

expected = {path.name: cv2.imread(str(path))[..., ::-1] for path in sorted(FOLDER.glob("*.[bjp]*"))}
for sampling in range(5):
    for height, width in SIZES:
        expected[f"{sampling} 0 {height}x{width}"] = cv2.resize(np.array(rgb), (width, height), interpolation=sampling)
    for factor in FACTORS:
        expected[f"{sampling} {factor}"] = cv2.resize(np.array(rgb), None, None, factor, factor, sampling)
np.savez_compressed(FOLDER / "expected.npz", **expected)
