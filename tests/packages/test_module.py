"""The installed module, on examples/digits and the output of examples/reader in the current folder."""

import copy
import pickle
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import progtool

MODEL, PARAMS = Path("digits/model.pdmodel"), Path("digits/model.pdiparams")
DIGITS = dict(np.load("digits/inputs.npz"))
PIXELS = {"pixels": DIGITS["pixels"]}


def identity(dtype: str) -> bytes:
    return f"progtool 1\ninput x: {dtype}; assign(x) -> y; output y\n".encode()


class ModuleTest(unittest.TestCase):
    def test_a_folder_gives_a_folder(self) -> None:
        path = progtool.amp("reader/model", "reader/low/", samples="reader/lines")
        self.assertEqual(path, Path("reader/low/inference.pdmodel"))
        self.assertTrue(path.with_suffix(".yml").exists())

    def test_the_extension_gives_onnx(self) -> None:
        with self.assertLogs("progtool", "INFO") as logs:
            low = progtool.amp(MODEL, "low.onnx", opset=15)
        self.assertIn("for onnxruntime", logs.output[0])
        wide = progtool.Model(MODEL).save("wide.onnx", opset=19)
        for path, opset in (low, 15), (wide, 19):
            self.assertIn(b"progtool", path.read_bytes()[:20])
            self.assertIn(b"\x42\x04\x0a\x00\x10" + bytes([opset]), path.read_bytes()[:40])  # its operator set
        self.assertLess(low.stat().st_size, 0.6 * wide.stat().st_size)
        with self.assertRaises(progtool.UsageError):
            progtool.Model(MODEL).save("wide.pdmodel", opset=19)

    def test_quantize(self) -> None:
        path = progtool.quantize(MODEL, scheme="w4", samples="digits/inputs.npz")
        self.assertEqual(path, Path("digits/model.quantize.pdmodel"))
        self.assertLess(path.with_suffix(".pdiparams").stat().st_size, PARAMS.stat().st_size / 5)
        onnx = progtool.quantize(MODEL, "small.onnx", scheme="w8a8", samples="digits/inputs.npz")
        self.assertIn(b"QuantizeLinear", onnx.read_bytes())
        self.assertRaisesRegex(TypeError, "needs `out`", progtool.quantize, MODEL.read_bytes())

    def test_released_names_stay(self) -> None:
        released = {
            progtool: "amp run Model Runner Report Error UsageError __version__",
            progtool.Model: "info text check rewrite save derived_path to_bytes",
            progtool.Runner: "run",
        }
        for owner, names in released.items():
            self.assertLessEqual(set(names.split()), set(dir(owner)))

    def test_a_checkpoint_survives_as_bytes(self) -> None:
        Path("twice.ptxt").write_text("progtool 1; weight w: fp32[2]; scale(w) -> y {scale=2.0}; output y")
        Path("twice.pdparams").write_bytes(pickle.dumps({"w": np.array([1, 3], "float32")}, protocol=4))
        copy = progtool.Model(*progtool.Model("twice.ptxt").to_bytes())
        self.assertEqual(progtool.run(copy, {})["y"].tolist(), [2, 6])

    def test_a_path_gives_a_path(self) -> None:
        low = progtool.amp(MODEL, dtype="bf16")
        self.assertEqual(low, Path("digits/model.amp.pdmodel"))
        expected, got = (progtool.run(path, PIXELS)["probabilities"] for path in (MODEL, low))
        self.assertGreater(np.mean(got.argmax(1) == DIGITS["label"].ravel()), 0.8)
        self.assertTrue(0 < np.abs(got - expected).max() < 0.05)

    def test_bytes_give_the_same_bytes(self) -> None:
        path = progtool.amp(str(MODEL), "低 精度/model.pdmodel", keep=["relu", "scale"])
        program, params = progtool.amp(MODEL.read_bytes(), params=PARAMS.read_bytes(), keep=["relu", "scale"])
        self.assertEqual((program, params), (path.read_bytes(), path.with_suffix(".pdiparams").read_bytes()))
        self.assertIn("cast", progtool.Model(progtool.amp(MODEL.read_bytes())).info().json["op_types"])

    def test_arrays_keep_their_values(self) -> None:
        x = np.arange(6, dtype=np.float32).reshape(2, 3)
        for given in x, np.asfortranarray(x), x.astype(">f4"), x.astype(np.float64), x[::-1], x[:0]:
            np.testing.assert_array_equal(progtool.run(identity("fp32[?,3]"), {"x": given})["y"], given)
        np.testing.assert_array_equal(progtool.run(identity("bf16[?,3]"), {"x": x})["y"], x)
        self.assertEqual(progtool.run(identity("bf16[]"), {"x": np.float32(1.5)})["y"].shape, ())

    def test_offsets_go_in_and_out(self) -> None:
        got = progtool.run(identity("int64[?]"), {"x": [5, 6, 7], "x.lod0": [0, 2], "x.lod1": [0, 1, 3]})
        self.assertEqual([array.tolist() for array in got.values()], [[5, 6, 7], [0, 2], [0, 1, 3]])

    def test_errors_are_exceptions(self) -> None:
        self.assertRaisesRegex(progtool.Error, "absent", progtool.amp, "absent.pdmodel")
        self.assertRaisesRegex(progtool.UsageError, "level", progtool.amp, MODEL, levle="O2")
        self.assertRaisesRegex(progtool.Error, "pixels", progtool.run, MODEL, {})
        self.assertRaisesRegex(progtool.UsageError, "takes no", progtool.run, MODEL, {"pixels": ["a"]})
        self.assertRaises(progtool.UsageError, progtool.Model, f"{MODEL}\0")
        self.assertRaises(TypeError, progtool.Model, 3)
        self.assertRaises(TypeError, copy.copy, progtool.Model(MODEL))
        self.assertRaises(TypeError, copy.copy, progtool.Runner(progtool.Model(MODEL)))

    def test_a_failed_check_keeps_its_report(self) -> None:
        model = progtool.Model(b"progtool 1; input x: fp16[2]; cast(x) -> y {in_dtype=fp32, out_dtype=fp32}; output y")
        with self.assertRaises(progtool.Error) as caught:
            model.check()
        self.assertIn("[stale-input-type]", str(caught.exception.report))

    def test_threads_may_share_a_runner(self) -> None:
        runner = progtool.Runner(progtool.Model(identity("int64[?]")))
        with ThreadPoolExecutor(4) as pool:
            sums = pool.map(lambda n: runner.run({"x": np.ones(n, np.int64)})["y"].sum(), range(200))
        self.assertEqual(list(sums), list(range(200)))


if __name__ == "__main__":
    unittest.main()
