import numpy as np
from case import Case, Draw, Ragged, cases
from cases.boxes import boxes


@cases("roi_align", "roi_pool", "psroi_pool")
def roi(r: Draw) -> Case:
    lod, (height, width, channels) = r.lod(sequences=r.between(1, 2)), r.dims(3, 1, 2)
    rois = boxes(r, lod[0][-1], scale=8) - 1
    case = Case(pooled_height=height, pooled_width=width, spatial_scale=r.pick(1.0, 0.5))
    counts = r.maybe(np.diff(lod[0]).astype("int32"))
    case.add(ROIs=Ragged(rois, lod) if counts is None else rois, RoisNum=counts)
    if r.op == "roi_align":
        case.add(sampling_ratio=r.pick(-1, 2), aligned=r.flag())
        if case.attrs["aligned"]:
            case.no_paddle_grad("it widens regions to one element, which its forward pass does not")
    if r.op == "psroi_pool":
        case.add(output_channels=2)
        channels = 2 * height * width
    return case.add(X=r.floats([len(lod[0]) - 1, channels, 3, 4])).no_grad("ROIs")


@cases("roi_align")
def sample_on_the_edge(r: Draw) -> Case:
    """A point falls on the far edge, beyond which samples are zero, so rounding decides."""
    rois = np.array([[0, 31.75, 0.5, 31.75]], "float32")
    case = Case(X=r.floats([1, 1, 32, 1]), ROIs=rois, RoisNum=np.array([1], "int32"), pooled_height=7, sampling_ratio=2)
    return case.no_grad()
