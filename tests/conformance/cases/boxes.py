import numpy as np
from case import Array, Case, Draw, Ragged, cases


def boxes(r: Draw, *shape: int, scale: float = 1) -> Array:
    """Within 0 and `scale`, and large enough to overlap often."""
    corner = r.floats([*shape, 2], 0, 0.4 * scale)
    return np.concatenate([corner, corner + r.floats([*shape, 2], 0.2 * scale, 0.6 * scale)], -1).round(3)


@cases("box_coder")
def box_coder(r: Draw) -> Case:
    (rows, columns), decodes, normalized = r.dims(2, 1, 3), r.flag(), r.flag()
    axis, scale = r.between(0, 1) if decodes else 0, 1 if normalized else 10
    priors = boxes(r, rows if axis else columns, scale=scale)
    case = Case(PriorBox=priors, TargetBox=r.floats([rows, columns, 4]) if decodes else boxes(r, rows, scale=scale))
    if r.flag():
        case.add(variance=r.maybe([0.1, 0.2, 0.3, 0.4]))
    else:
        case.add(PriorBoxVar=r.floats(priors.shape, 0.1, 0.5))
    return case.add(code_type=f"{'de' if decodes else 'en'}code_center_size", box_normalized=normalized, axis=axis)


@cases("box_clip")
def box_clip(r: Draw) -> Case:
    lod = r.lod()
    info = np.array([[*r.dims(2, 4, 9), r.pick(1, 1.5)] for _ in lod[0][1:]], "float32")
    return Case(Input=Ragged(r.floats([lod[0][-1], *r.dims(r.between(0, 1), 1, 2), 4], -2, 9), lod), ImInfo=info)


@cases("iou_similarity")
def iou_similarity(r: Draw) -> Case:
    return Case(X=boxes(r, r.between(1, 3), scale=3), Y=boxes(r, r.between(1, 3), scale=3), box_normalized=r.flag())


@cases("yolo_box")
def yolo_box(r: Draw) -> Case:
    (batch, anchors, classes), aware = r.dims(3, 1, 2), r.flag()
    x = r.floats([batch, anchors * (5 + classes + aware), *r.dims(2, 1, 2)])
    case = Case(X=x, ImgSize=r.ints([batch, 2], 20, 60, "int32"), anchors=r.dims(2 * anchors, 4, 20), class_num=classes)
    case.add(conf_thresh=r.real(0, 0.5), downsample_ratio=r.pick(8, 32), clip_bbox=r.flag(), scale_x_y=r.pick(1.0, 1.2))
    return case.add(iou_aware=aware, iou_aware_factor=r.real(0.1, 0.9))


@cases("box_decoder_and_assign")
def decode_and_assign(r: Draw) -> Case:
    rows, classes = r.dims(2, 1, 3)
    case = Case(PriorBox=boxes(r, rows, scale=10), PriorBoxVar=r.floats([4], 0.1, 0.9), box_clip=r.real(0.1, 1))
    return case.add(TargetBox=r.floats([rows, 4 * classes]), BoxScore=r.floats([rows, classes], 0, 1))


@cases("polygon_box_transform")
def polygon_box_transform(r: Draw) -> Case:
    return Case(Input=r.floats([r.between(1, 2), r.pick(2, 4), *r.dims(2, 1, 3)]))


@cases("bipartite_match")
def bipartite_match(r: Draw) -> Case:
    lod = r.lod()
    similarities = r.floats([lod[0][-1], r.between(1, 4)], -0.2, 1)
    case = Case(DistMat=r.pick(similarities, Ragged(similarities, lod)), dist_threshold=r.real(0.1, 0.7))
    return case.add(match_type=r.pick("bipartite", "per_prediction"))
