from case import Case, Draw, cases


@cases("grid_sampler")
def grid_sampler(r: Draw) -> Case:
    axes, batch = r.pick(2, 2, 3), r.between(1, 2)
    x, grid = r.floats([batch, 2, *r.dims(axes, 2, 3)]), r.floats([batch, *r.dims(axes, 1, 2), axes], -1.8, 1.8)
    case = Case(X=x, Grid=grid, mode=r.pick("bilinear", "bilinear", "nearest"), align_corners=r.flag())
    return case.add(padding_mode=r.pick("zeros", "border", "reflection"))


@cases("affine_grid")
def affine_grid(r: Draw) -> Case:
    axes, batch = r.pick(2, 2, 3), r.between(1, 2)
    shape = r.operand("output_shape", [batch, 1, *r.dims(axes, 2, 3)], "OutputShape")
    return Case(Theta=r.floats([batch, axes, axes + 1]), align_corners=r.flag(), **shape)
