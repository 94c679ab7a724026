from case import Case, Draw, cases


def feature_map(r: Draw) -> Case:
    return Case(Input=r.floats([1, 1, *r.dims(2, 1, 2)]), variances=[0.1, 0.1, 0.2, 0.3], offset=r.pick(0.5, 0.25))


def over_image(r: Draw) -> Case:
    steps = r.pick({}, {"step_w": 3.0, "step_h": 4.0})
    return feature_map(r).add(Image=r.floats([1, 1, *r.dims(2, 4, 6)]), clip=r.flag(), **steps)


@cases("prior_box")
def prior_box(r: Draw) -> Case:
    count = r.between(1, 2)
    case = over_image(r).add(min_sizes=[1.0, 2.0][:count], max_sizes=r.maybe([3.0, 5.0][:count]), flip=r.flag())
    return case.add(aspect_ratios=r.pick([1.0], [2.0], [2.0, 1.0, 0.5]), min_max_aspect_ratios_order=r.flag())


@cases("density_prior_box")
def density_prior_box(r: Draw) -> Case:
    count = r.between(1, 2)
    case = over_image(r).add(fixed_sizes=[2.0, 3.0][:count], densities=[2, 1][:count], flatten_to_2d=r.flag())
    return case.add(fixed_ratios=r.pick([1.0], [2.0, 0.5]))


@cases("anchor_generator")
def anchor_generator(r: Draw) -> Case:
    ratios, stride = r.pick([1.0], [0.5, 2.0]), [r.pick(4.0, 16.0), r.pick(8.0, 16.0)]
    return feature_map(r).add(anchor_sizes=r.pick([32.0], [8.0, 20.0]), aspect_ratios=ratios, stride=stride)
