import numpy as np
from case import Case, Draw, Outputs, Ragged, cases
from cases.boxes import boxes


@cases("generate_proposals", "generate_proposals_v2")
def generate_proposals(r: Draw) -> Case:
    images, anchors, height = r.dims(3, 1, 2)
    case = Case(
        Scores=r.floats([images, anchors, height, 2], 0, 1), BboxDeltas=r.floats([images, 4 * anchors, height, 2])
    )
    case.add(Anchors=boxes(r, height, 2, anchors, scale=20), Variances=r.floats([height, 2, anchors, 4], 0.1, 0.5))
    case.add(pre_nms_topN=r.pick(0, 3, 20), post_nms_topN=r.pick(0, 2, 20), nms_thresh=r.real(0.2, 0.7))
    case.add(min_size=r.pick(0.0, 3.5, 5.5, 50.0), eta=r.pick(1.0, 0.7))
    info = np.array([[*r.dims(2, 12, 20), r.pick(1, 1.5)] for _ in range(images)], "float32")
    return case.add(ImShape=info[:, :2].copy(), pixel_offset=r.flag()) if "v2" in r.op else case.add(ImInfo=info)


@cases("distribute_fpn_proposals")
def distribute(r: Draw) -> Case:
    lod = r.lod()
    rois = (boxes(r, lod[0][-1], scale=10) * r.ints([lod[0][-1], 1], 1, 5)).astype("float32")
    case = Case(min_level=2, max_level=4, refer_level=3, refer_scale=10, pixel_offset=r.flag(), MultiFpnRois=Outputs(3))
    if r.flag():
        return case.add(FpnRois=Ragged(rois, lod), MultiLevelRoIsNum=Outputs(0))
    return case.add(FpnRois=rois, RoisNum=np.diff(lod[0]).astype("int32"), MultiLevelRoIsNum=Outputs(3))


@cases("collect_fpn_proposals")
def collect(r: Draw) -> Case:
    lods = [r.lod(sequences=2) for _ in range(2)]
    rois = [Ragged(boxes(r, lod[0][-1]), lod) for lod in lods]
    scores = np.split(r.floats([sum(lod[0][-1] for lod in lods), 1], 0, 1), [lods[0][0][-1]])
    # Paddle leaves out an image that keeps no region, so each keeps one.
    most = max(
        lods[0][0][image + 1] - lods[0][0][image] + lods[1][0][image + 1] - lods[1][0][image] for image in (0, 1)
    )
    case = Case(
        MultiLevelRois=rois, MultiLevelScores=list(map(Ragged, scores, lods)), post_nms_topN=most + r.between(1, 3)
    )
    return case.add(MultiLevelRoIsNum=r.maybe([np.diff(lod[0]).astype("int32") for lod in lods]))
