import numpy as np
from case import Case, Draw, Ragged, cases
from cases.boxes import boxes


def limits(r: Draw) -> Case:
    case = Case(score_threshold=r.pick(0.2, 0.4, 0.6, 1.0), background_label=r.between(-1, 1), normalized=r.flag())
    return case.add(nms_top_k=r.pick(-1, 3), keep_top_k=r.pick(-1, 3))


def shared_boxes(r: Draw) -> Case:
    images = r.between(1, 2)
    return limits(r).add(BBoxes=boxes(r, images, 5, scale=4), Scores=r.floats([images, 3, 5], 0, 1))


@cases("multiclass_nms", "multiclass_nms2", "multiclass_nms3")
def multiclass_nms(r: Draw) -> Case:
    return shared_boxes(r).add(nms_threshold=r.real(0.2, 0.7), nms_eta=r.pick(1.0, 0.7))


@cases("multiclass_nms", "multiclass_nms2", "multiclass_nms3")
def boxes_for_each_class(r: Draw) -> Case:
    lod = r.lod()
    rows, scores = boxes(r, lod[0][-1], 3, scale=4), r.floats([lod[0][-1], 3], 0, 1)
    case = limits(r).add(nms_threshold=r.real(0.2, 0.7))
    if r.op == "multiclass_nms3":
        return case.add(BBoxes=rows, Scores=scores, RoisNum=np.diff(lod[0]).astype("int32"))
    return case.add(BBoxes=Ragged(rows, lod), Scores=Ragged(scores, lod))


@cases("matrix_nms")
def matrix_nms(r: Draw) -> Case:
    return shared_boxes(r).add(post_threshold=r.real(0, 0.5), use_gaussian=r.flag(), gaussian_sigma=r.real(1, 3))


@cases("nms")
def nms(r: Draw) -> Case:
    return Case(Boxes=boxes(r, r.between(1, 8)), iou_threshold=r.real(0.1, 0.6))


@cases("nms", "multiclass_nms3")
def boxes_without_area(r: Draw) -> Case:
    lines = np.array([[0, 0, 0, 1], [0, 0, 0, 2], [0, 0, 1, 1]], "float32")
    if r.op == "nms":
        return Case(Boxes=lines, iou_threshold=0.5)
    case = Case(BBoxes=lines[None], Scores=r.floats([1, 1, 3], 0.1, 1), score_threshold=0.0, background_label=-1)
    return case.add(nms_top_k=-1, keep_top_k=-1, nms_threshold=0.5)
