"""One-line models in Paddle's public API. Their arguments are the inputs of those names in exported.py."""

from collections.abc import Callable
from typing import Any

import paddle as p
import paddle.nn.functional as f
from paddle import nn


def put(x: Any, index: Any, value: Any) -> Any:
    return p.static.setitem(x * 1, index, value)


def evaluated(layer: Any) -> Any:
    layer.eval()
    return layer


def grown(seq: Any) -> Any:
    """A loop value that changes its shape."""

    def step(i: Any, so_far: Any) -> list[Any]:
        return [i + 1, p.concat([so_far, p.tanh(so_far[:, -1:] + seq.mean(1, keepdim=True))], 1)]

    start = [p.zeros([1], "int64"), seq[:, : p.shape(seq)[0]]]
    return p.static.nn.while_loop(lambda i, _: i < 3, step, start)[1]


def halved(x: Any) -> Any:
    return p.static.nn.while_loop(lambda v: v.abs().max() > 0.1, lambda v: [v * 0.5], [x * 1])[0]


def collected(x: Any, use_stack: bool) -> Any:
    def step(i: Any, items: Any) -> list[Any]:
        return [i + 1, p.tensor.array_write(x * i.astype("float32"), i, items)]

    zero = p.zeros([1], "int64")
    items = p.static.nn.while_loop(lambda i, _: i < 3, step, [zero + 1, p.tensor.array_write(x, zero)])[1]
    return p.tensor.manipulation.tensor_array_to_tensor(items, 1, use_stack)[0]


cond = p.static.nn.cond

CALLS: dict[str, Callable[..., Any]] = {
    "index_rows": lambda x, rows: x[rows],
    "index_two": lambda x, rows: x[rows, rows],
    "index_middle": lambda x, rows: x[:, rows],
    "index_apart": lambda image, rows: image[rows, :, rows],
    "index_last": lambda image, rows: image[..., rows],
    "index_grid": lambda x, ids: x[ids % 2],
    "index_mask": lambda x: x[x > 0],
    "index_mask_rows": lambda x: x[x[:, 0] > 0],
    "index_none": lambda x: x[:, None, ::2],
    "index_reversed": lambda x: x[:, ::-1],
    "index_by_size": lambda x: x[:, : p.shape(x)[0]],
    "index_scalar": lambda x, rows: x[rows[0]],
    "index_mixed": lambda seq, rows: seq[:, rows[0] : rows[0] + 2, 1:5],
    "index_mixed_steps": lambda seq, rows: seq[:, rows[0] : 4, 1:5:2],
    "set_slice": lambda x: put(x, (slice(None), slice(1, 3)), 2.0),
    "set_slice_tensor": lambda x, y: put(x, (slice(None), 1), y[:, 0]),
    "set_rows": lambda x, rows: put(x, rows, 1.5),
    "set_rows_tensor": lambda x, y, rows: put(x, (slice(None), rows), y[:, :2]),
    "set_mask": lambda x: put(x, x > 0, 0.0),
    "index_put": lambda x, y, rows: p.index_put(x, (rows, rows), y[0, :2], True),
    "masked_fill": lambda x, y: p.masked_fill(x, y > 0, -3.0),
    "masked_scatter": lambda x, y: p.masked_scatter(x, y > 0, y),
    "masked_fill_broadcast": lambda x, seq: p.masked_fill(x.unsqueeze(1), seq[:1] > 0, float("-inf")),
    "masked_fill_integers": lambda ids: p.masked_fill(ids, ids > 2, 9),
    "masked_attention": lambda seq: f.softmax(p.masked_fill(seq @ seq.transpose([0, 2, 1]), p.eye(5) > 0, -1e9)) @ seq,
    "exp_of_integers": lambda ids: p.exp(ids),
    "index_fill": lambda x, rows: p.index_fill(x, rows, 1, 2.0),
    "index_add": lambda x, y, rows: p.index_add(x, rows, 1, y[:, :2]),
    "select_scatter": lambda x, y: p.select_scatter(x, y[:, 0], 1, 2),
    "slice_scatter": lambda x, y: p.slice_scatter(x, y[:, :2], [1], [0], [4], [2]),
    "diagonal_scatter": lambda square: p.diagonal_scatter(square, square[0]),
    "detach": lambda x: x.detach() * 2,
    "take": lambda x, rows: p.take(x, rows),
    "take_along_axis": lambda x, y: p.take_along_axis(x, p.argsort(y), 1),
    "put_along_axis": lambda x, y: p.put_along_axis(x, p.argsort(y)[:, :2], 1.0, 1),
    "gather": lambda x, rows: p.gather(x, rows, 1),
    "where_scalars": lambda x: p.where(x > 0, 1.0, -1.0),
    "nonzero": lambda x: p.nonzero(x > 0),
    "tril_indices": lambda rows: p.tril_indices(3, 4, 0) + rows[0],
    "triu_indices": lambda rows: p.triu_indices(3, 4, 1) + rows[0],
    "baddbmm": lambda seq: p.baddbmm(p.bmm(seq, seq.transpose([0, 2, 1])), seq, seq.transpose([0, 2, 1]), 0.5, 2.0),
    "addmm": lambda square: p.addmm(square, square, square, 0.5, 2.0),
    "linear": lambda seq: nn.Linear(6, 3)(seq),
    "bilinear": lambda x, y: nn.Bilinear(6, 6, 3)(x, y),
    "einsum": lambda seq: p.einsum("bid,bjd->bij", seq, seq),
    "tensordot": lambda square: p.tensordot(square, square, 1),
    "outer": lambda x, y: p.outer(x[0], y[0]),
    "kron": lambda square: p.kron(square, square),
    "cross": lambda x, y: p.cross(x[:, :3], y[:, :3], 1),
    "mv": lambda x, y: p.mv(x, y[0]),
    "multi_dot": lambda square: p.linalg.multi_dot([square, square, square]),
    "inverse": lambda square: p.inverse(square),
    "cdist": lambda x, y: p.cdist(x, y),
    "dist": lambda x, y: p.dist(x, y, 3),
    "norm": lambda x: p.linalg.norm(x, axis=1),
    "norm_frobenius": lambda seq: p.linalg.norm(seq, "fro", [1, 2]),
    "norm_inf": lambda x: p.linalg.norm(x, float("inf"), 1),
    "normalize": lambda x: f.normalize(x),
    "cosine_similarity": lambda x, y: f.cosine_similarity(x, y),
    "pairwise_distance": lambda x, y: f.pairwise_distance(x, y),
    "var": lambda x: p.var(x, 1),
    "std": lambda x: p.std(x, 1, keepdim=True),
    "nanmean": lambda x: p.nanmean(x, 1),
    "nansum": lambda x: p.nansum(x, 1),
    "quantile": lambda x: p.quantile(x, 0.3, 1),
    "logsumexp": lambda x: p.logsumexp(x, 1),
    "logcumsumexp": lambda x: p.logcumsumexp(x, 1),
    "logaddexp": lambda x, y: p.logaddexp(x, y),
    "cumsum": lambda x: p.cumsum(x, 1),
    "cumprod": lambda x: p.cumprod(x, 1),
    "cummax": lambda x: p.cummax(x, 1)[0],
    "amax": lambda x: p.amax(x, 1),
    "prod": lambda x: p.prod(x, 1),
    "count_nonzero": lambda x: p.count_nonzero(x > 0, 1),
    "kthvalue": lambda x: p.kthvalue(x, 2)[0],
    "mode": lambda ids: p.mode(ids.astype("float32"))[0],
    "topk": lambda x: p.topk(x, 2)[1],
    "sort": lambda x: p.sort(x, descending=True),
    "argmax": lambda x: p.argmax(x, 1, keepdim=True),
    "unique": lambda ids: p.unique(ids),
    "searchsorted": lambda x, y: p.searchsorted(p.sort(x), y),
    "bucketize": lambda x, y: p.bucketize(x, p.sort(y[0])),
    "diff": lambda x: p.diff(x),
    "trapezoid": lambda x: p.trapezoid(x),
    "lerp": lambda x, y: p.lerp(x, y, 0.3),
    "clip": lambda x: p.clip(x, -0.5, 0.5),
    "clip_tensors": lambda x, y: p.clip(x, p.min(y), p.max(y)),
    "nan_to_num": lambda x: p.nan_to_num(p.log(x)),
    "hypot": lambda x, y: p.hypot(x, y),
    "heaviside": lambda x, y: p.heaviside(x, y),
    "fmax": lambda x, y: p.fmax(x, y),
    "atan2": lambda x, y: p.atan2(x, y),
    "frac": lambda x: p.frac(x * 3),
    "trunc": lambda x: p.trunc(x * 3),
    "round": lambda x: p.round(x * 3),
    "sinc": lambda x: p.sinc(x),
    "sgn": lambda x: p.sgn(x),
    "erfinv": lambda x: p.erfinv(p.tanh(x)),
    "logit": lambda x: p.logit(f.sigmoid(x)),
    "lgamma": lambda x: p.lgamma(x.abs() + 1),
    "gammaln": lambda x: p.gammaln(x.abs() + 1),
    "i0": lambda x: p.i0(x),
    "rad2deg": lambda x: p.rad2deg(x),
    "power": lambda x, y: 2**x + x**2 + x.abs() ** y,
    "remainder": lambda x: x % 0.7,
    "floor_divide": lambda ids: ids // 2,
    "true_divide": lambda ids: ids / 2,
    "mixed_types": lambda x, ids: x[:, :5] * ids.astype("float32") - 1,
    "bitwise": lambda x, y: (x > 0) & ~(y > 0) | (x < -1),
    "isclose": lambda x, y: p.isclose(x, y, atol=1.0),
    "equal_all": lambda ids: p.equal_all(ids, ids),
    "any": lambda x: p.any(x > 1, 1),
    "arange": lambda x, rows: p.arange(p.shape(x)[0]) + rows[0],
    "linspace": lambda x: p.linspace(0, 1, p.shape(x)[0]) + x[:, 0],
    "eye": lambda x: p.eye(p.shape(x)[0], 6) + x,
    "full": lambda x: p.full([p.shape(x)[0], 6], 2.0) + x,
    "full_tensor": lambda x: p.full([6], x.sum()),
    "full_like": lambda x: p.full_like(x, 3) + p.zeros_like(x) + p.ones_like(x),
    "to_tensor": lambda x: x + p.to_tensor([1.0, 2, 3, 4, 5, 6]),
    "meshgrid": lambda x, y: p.stack(p.meshgrid(x[0], y[:, 0])),
    "numel": lambda x: p.numel(x),
    "one_hot": lambda ids: f.one_hot(ids, 7),
    "sequence_mask": lambda x, rows: f.sequence_mask(rows + 1, p.shape(x)[1]),
    "tril": lambda seq: p.tril(seq, 1),
    "diag": lambda x, y: p.diag(x[0]) + p.diagflat(y[0]),
    "diag_embed": lambda x: p.diag_embed(x),
    "trace": lambda square: p.trace(square),
    "reshape": lambda seq: p.reshape(seq, [p.shape(seq)[0], -1, 3]),
    "flatten": lambda image: p.flatten(image, 1),
    "unflatten": lambda x: p.unflatten(x, 1, [2, 3]),
    "squeeze": lambda x: x.unsqueeze([0, 2]).squeeze(2),
    "moveaxis": lambda image: p.moveaxis(image, 1, 3),
    "t": lambda x, y: x.T + p.t(y),
    "expand": lambda x: p.expand(x[:1], [p.shape(x)[0], -1]),
    "expand_as": lambda x, y: p.expand_as(x[:1], y),
    "broadcast_tensors": lambda x, y: p.broadcast_tensors([x[:1], y])[0],
    "tile": lambda x: p.tile(x, [p.shape(x)[0], 2]),
    "repeat_interleave": lambda x: p.repeat_interleave(x, 2, 1),
    "repeat_by_tensor": lambda x, rows: p.repeat_interleave(x[:2], rows + 1, 0),
    "roll": lambda image: p.roll(image, [1, -2], [2, 3]),
    "flip": lambda image: p.flip(image, [2]),
    "rot90": lambda image: p.rot90(image, 1, [2, 3]),
    "chunk": lambda x: p.chunk(x, 3, 1)[1],
    "split": lambda x: p.split(x, [1, -1, 2], 1)[1],
    "tensor_split": lambda x: p.tensor_split(x, 4, 1)[1],
    "unbind": lambda x: p.unbind(x, 1)[2],
    "unstack": lambda x: p.unstack(x, 1)[2],
    "hstack": lambda x, y: p.hstack([x, y]),
    "crop": lambda x: p.crop(x, [2, 2], p.stack([p.shape(x)[0] - 2] * 2)),
    "scatter_nd": lambda x, rows: p.scatter_nd(rows.reshape([2, 1]), x[:2].reshape([2, 6]), [4, 6]),
    "pad_constant": lambda image: f.pad(image, [1, 2, 0, 1], value=1.0),
    "pad_reflect": lambda image: f.pad(image, [1, 2, 0, 1], "reflect"),
    "pad_all_axes": lambda x: f.pad(x, [0, 1, 2, 0]),
    "pad_by_size": lambda image: f.pad(image, p.stack([p.shape(image)[0]] * 4).astype("int32")),
    "resize_by_size": lambda image: f.interpolate(image, p.shape(image)[2:] * 2, mode="bilinear"),
    "resize_by_sizes": lambda image: f.interpolate(image, [p.shape(image)[0] * 3, 5]),
    "resize_area": lambda image: f.interpolate(image, [4, 4], mode="area"),
    "resize_bicubic": lambda image: f.interpolate(image, scale_factor=1.5, mode="bicubic"),
    "resize_line": lambda seq: f.interpolate(seq, [9], mode="linear", data_format="NCW"),
    "grid_sample": lambda x, image: f.grid_sample(image, f.affine_grid(x[:3].reshape([3, 2, 3]), p.shape(image))),
    "pixel_shuffle": lambda image: f.pixel_unshuffle(f.pixel_shuffle(image, 2), 2),
    "channel_shuffle": lambda image: f.channel_shuffle(image, 2),
    "temporal_shift": lambda image: f.temporal_shift(image, 3),
    "fold": lambda image: f.fold(f.unfold(image.reshape([3, 4, 8, 8]), 2), [8, 8], 2),
    "conv1d": lambda seq: nn.Conv1D(5, 3, 3, padding="same")(seq),
    "conv1d_transpose": lambda seq: nn.Conv1DTranspose(5, 3, 3, 2)(seq),
    "conv2d_circular": lambda image: nn.Conv2D(4, 2, 3, padding=1, padding_mode="circular")(image),
    "conv2d_depthwise": lambda image: nn.Conv2D(4, 8, 3, groups=4)(image),
    "conv2d_transpose": lambda image: nn.Conv2DTranspose(4, 4, 3, 2, output_padding=1, groups=4)(image),
    "conv3d": lambda image: nn.Conv3D(1, 2, 3)(image.unsqueeze(1)),
    "spectral_norm": lambda square: nn.SpectralNorm([4, 4])(square),
    "max_pool": lambda image: f.max_pool2d(image, 3, 2, ceil_mode=True),
    "max_unpool": lambda image: f.max_unpool2d(*f.max_pool2d(image, 2, return_mask=True), 2),
    "avg_pool": lambda seq: f.avg_pool1d(seq, 3, 1, 1, exclusive=False),
    "adaptive_avg_pool": lambda image: f.adaptive_avg_pool2d(image, [3, None]),
    "adaptive_max_pool": lambda image: f.adaptive_max_pool2d(image, 3),
    "batch_norm": lambda x: evaluated(nn.BatchNorm1D(6))(x),
    "layer_norm": lambda seq: nn.LayerNorm([5, 6], weight_attr=False)(seq),
    "group_norm": lambda image: nn.GroupNorm(2, 4)(image),
    "instance_norm": lambda image: nn.InstanceNorm2D(4)(image),
    "local_response_norm": lambda image: f.local_response_norm(image, 3),
    "embedding": lambda ids: nn.Embedding(7, 4, padding_idx=1)(ids),
    "lstm": lambda seq: nn.LSTM(6, 4, 2, "bidirect")(seq)[0],
    "gru": lambda seq: nn.GRU(6, 4)(seq)[0],
    "simple_rnn": lambda seq: nn.SimpleRNN(6, 4)(seq)[0],
    "lstm_cell": lambda x: nn.LSTMCell(6, 4)(x)[0],
    "gru_over_cells": lambda seq: nn.RNN(nn.GRUCell(6, 4))(seq)[0],
    "attention": lambda seq: evaluated(nn.MultiHeadAttention(6, 2))(seq),
    "causal_attention": lambda image: f.scaled_dot_product_attention(
        image, image, image, is_causal=True, training=False
    ),
    "transformer": lambda seq: evaluated(nn.Transformer(6, 2, 1, 1, 8))(seq, seq),
    "viterbi": lambda x, y, seq, ids: p.text.viterbi_decode(seq, p.outer(x[0], y[0]), ids[:, 0] % 4 + 1)[1],
    "roi_align": lambda x, image: p.vision.ops.roi_align(
        image[:1], x[:, :4].abs().cumsum(1), p.full([1], 3, "int32"), 2
    ),
    "dropout": lambda x: (
        f.dropout(x, 0.3, training=False, mode="downscale_in_infer") + f.alpha_dropout(x, training=False)
    ),
    "prelu": lambda image: nn.PReLU(4)(image),
    "rrelu": lambda x: f.rrelu(x, training=False),
    "glu": lambda x: f.glu(x),
    "maxout": lambda image: f.maxout(image, 2),
    "rectifiers": lambda x: f.relu6(x) + f.leaky_relu(x) + f.elu(x) + f.celu(x) + f.selu(x) + f.thresholded_relu(x),
    "smooth": lambda x: (
        f.gelu(x) + f.gelu(x, True) + f.silu(x) + f.swish(x) + f.mish(x) + f.softplus(x, 2) + f.log_sigmoid(x)
    ),
    "hard": lambda x: f.hardtanh(x) + f.hardswish(x) + f.hardsigmoid(x) + f.hardshrink(x),
    "shrinks": lambda x: f.softshrink(x) + f.tanhshrink(x) + f.softsign(x) + p.stanh(x),
    "softmax": lambda x: f.softmax(x, 0) + f.log_softmax(x, dtype="float32"),
    "cross_entropy": lambda x, ids: f.cross_entropy(x, ids[:, 0] % 6, ignore_index=1),
    "cross_entropy_weighted": lambda x, y, ids: f.cross_entropy(x, ids[:, 0] % 6, y[0].abs()),
    "cross_entropy_smoothed": lambda x, ids: f.cross_entropy(x, ids[:, 0] % 6, label_smoothing=0.1),
    "nll_loss": lambda x, ids: f.nll_loss(x, ids[:, 0] % 6),
    "bce": lambda x, y: f.binary_cross_entropy(f.sigmoid(x), f.sigmoid(y)),
    "focal_loss": lambda x, y: f.sigmoid_focal_loss(x, (y > 0).astype("float32")),
    "distances": lambda x, y: f.mse_loss(x, y) + f.l1_loss(x, y) + f.smooth_l1_loss(x, y) + f.kl_div(x, f.softmax(y)),
    "margins": lambda x, y: f.margin_ranking_loss(x, y, p.sign(x)) + f.triplet_margin_loss(x, y, -y),
    "accuracy": lambda x, ids: p.metric.accuracy(x, ids[:, :1] % 6),
    "swiglu": lambda x, y: p.incubate.nn.functional.swiglu(p.concat([p.incubate.nn.functional.swiglu(x, y), y], 1)),
    "branch_taken": lambda x, y: cond(x.abs().sum() > 0, lambda: x + y, lambda: p.tanh(x)),
    "branch_not_taken": lambda x, y: cond(x.abs().sum() < 0, lambda: x + y, lambda: p.tanh(x)),
    "branch_of_two": lambda x, y: p.subtract(*cond(x.abs().sum() > 0, lambda: (x * 2, y), lambda: (y, x * 3))),
    "branch_in_branch": lambda x, y: cond(x.max() > 0, lambda: cond(y.max() < 0, lambda: -x, lambda: x * y), lambda: y),
    "branch_of_sizes": lambda x: cond(x.abs().sum() > 0, lambda: x[:, :2], lambda: x[:, 1:]),
    "loop": halved,
    "loop_growing": grown,
    "loop_joining": lambda x: collected(x, False),
    "loop_stacking": lambda x: collected(x, True),
}

# Paddle 2.6.2 lacks these, or cannot run them on a CPU.
ONLY_IN_PADDLE_3 = {
    "baddbmm",
    "causal_attention",
    "eye",
    "gammaln",
    "hstack",
    "index_last",
    "masked_scatter",
    "put_along_axis",
    "rrelu",
    "sinc",
    "slice_scatter",
    "swiglu",
    "tensor_split",
}
