import numpy as np
from case import Case, Draw, cases
from cases.conv import image

AXES = {"nearest": 2, "linear": 1, "bilinear": 2, "trilinear": 3, "bicubic": 2}


@cases(*(f"{method}_interp{version}" for method in AXES for version in ("", "_v2")))
def interpolation(r: Draw) -> Case:
    method, v2, last = r.op.split("_")[0], r.op.endswith("v2"), r.flag(0.3)
    axes = r.pick(2, 3) if method == "nearest" and v2 else AXES[method]
    case = Case(X=image(r, r.between(1, 2), r.dims(axes, 2, 6 - axes), last), data_layout="NHWC" if last else "NCHW")
    case.add(interp_method=method, align_corners=r.flag(), align_mode=r.between(0, 1))
    sizes = np.array(r.dims(axes, 1, 9 - 2 * axes), "int32")
    scales = [r.pick(0.6, 1.1, 1.5, 2.0) for _ in range(axes if v2 else 1)]
    ways = [
        dict(zip(["out_d", "out_h", "out_w"][-axes:], sizes.tolist(), strict=True)),
        {"OutSize": sizes},
        {"SizeTensor": list(sizes.reshape(-1, 1))},
        {"scale": scales if v2 else scales[0]},
        {"Scale": np.array(scales, "float32")},
    ]
    return case.add(**r.pick(*ways)).no_grad("Scale")
