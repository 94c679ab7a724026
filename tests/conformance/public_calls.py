"""How public_api.py calls each public function and layer of Paddle 3."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import paddle as p
import paddle.nn.functional as f
from case import Array
from paddle import nn

MODULES = {"paddle": p, "nn": nn, "functional": f, "linalg": p.linalg, "fft": p.fft, "signal": p.signal}

# They make no model: they are about devices, files, modes and types, or they only hold other layers.
NO_MODELS = """
    CPUPlace CUDAPinnedPlace CUDAPlace XPUPinnedPlace DataParallel Generator LazyGuard MmapStorage Model ParamAttr Size
    Tensor BFloat16Tensor BoolTensor ByteTensor CharTensor DoubleTensor FloatTensor HalfTensor IntTensor LongTensor
    ShortTensor autocast batch broadcast_shape broadcast_shapes check_shape disable_compat disable_signal_handler
    disable_static dtype enable_compat enable_grad enable_static finfo flops from_dlpack get_autocast_cpu_dtype
    get_autocast_dtype get_autocast_gpu_dtype get_cuda_rng_state get_default_dtype get_flags get_rng_state grad iinfo
    in_dynamic_mode is_autocast_enabled is_complex is_floating_point is_grad_enabled is_integer is_tensor load
    manual_seed no_grad save seed set_cuda_rng_state set_default_dtype set_flags set_grad_enabled set_printoptions
    set_rng_state summary to_dlpack tolist ClipGradByGlobalNorm ClipGradByNorm ClipGradByValue Layer LayerDict LayerList
    Module ModuleDict ModuleList Parameter ParameterDict ParameterList RNNCellBase BeamSearchDecoder
""".split()  # noqa: SIM905

# The CPU build of Paddle 3.3.1 cannot export these: they need a GPU or eager mode, or they fail.
NOT_EXPORTED = """
    AdaptiveLogSoftmaxWithLoss SyncBatchNorm adaptive_log_softmax_with_loss as_strided dynamic_decode
    flash_attention_v3_varlen flash_attn_qkvpacked flash_attn_varlen_qkvpacked flashmask_attention
    fp8_fp8_half_gemm_fused histogram_bin_edges margin_cross_entropy matrix_exp moe_permute moe_unpermute narrow
    rms_norm sparse_attention unfold view view_as
""".split()  # noqa: SIM905


class Inputs:
    """Makes the inputs of one model. A floating one passes through a product, so that `amp` has something to lower."""

    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)
        self.feeds: list[Any] = []
        self.arrays: dict[str, Array] = {}

    def given(self, values: object) -> Any:
        array, name = np.asarray(values), f"x{len(self.feeds)}"
        self.arrays[name] = array
        self.feeds.append(p.static.data(name, array.shape, array.dtype.name))
        return self.feeds[-1]

    def through_product(self, values: Array) -> Any:
        size = values.shape[-1]
        weight = p.create_parameter([size, size], "float32", default_initializer=nn.initializer.Assign(np.eye(size)))
        return self.given(values.astype("float32")) @ weight

    def __call__(self, *shape: int) -> Any:
        """Sixty-fourths between 0 and 1, which 16 bits hold exactly. They are distinct if there is room."""
        count = int(np.prod(shape or (4, 4)))
        return self.through_product(
            (1 + self.rng.permutation(max(count, 63))[:count] % 63).reshape(shape or (4, 4)) / 64
        )

    def definite(self) -> Any:
        half = self.rng.integers(-4, 5, (4, 4)) / 16
        return self.through_product(half + half.T + np.diag([2, 4, 6, 8]))

    def ids(self, *shape: int, low: int = 0) -> Any:
        return self.given(self.rng.integers(low, 4, shape or (4,)))

    def flags(self) -> Any:
        return self.given(self.rng.random((4, 4)) < 0.5)

    def complexes(self) -> Any:
        return p.complex(self(), self())

    def lengths(self, length: int, dtype: str = "int64") -> Any:
        return self.given(np.full(2, length, dtype))


# Without an entry in CALLS, all the tensors that a function needs are of the first of these kinds that Paddle takes.
KINDS: list[Callable[[Inputs], Any]] = [
    lambda t: t(),
    lambda t: t(2, 4, 4),
    lambda t: t(2, 4, 4, 4),
    lambda t: t(2, 4, 4, 4, 4),
    lambda t: t(4),
    lambda t: t.ids(4, 4, low=1),
    Inputs.complexes,
    Inputs.definite,
    Inputs.ids,
]


def each(names: str, value: Any) -> dict[str, Any]:
    return dict.fromkeys(names.split(), value)


# Its other required arguments, by their names.
NUMBERS = {
    **each("axis dim source", 1),
    **each("destination start shard_id", 0),
    **each("k n p chunks groups num_groups num_or_indices num_or_sections kernel_size kernel_sizes output_size", 2),
    **each("repeats shifts size step norm_type length upscale_factor downscale_factor seg_num nshards", 2),
    **each("nhead num_heads num_layers", 2),
    **each("in_channels out_channels in_features out_features in1_features in2_features num_channels num_features", 4),
    **each("input_size hidden_size d_model dim_feedforward embed_dim embedding_dim num_embeddings feature_size", 4),
    **each("normalized_shape num num_rows row col stop num_classes index_num n_fft", 4),
    **each("q fill_value max_norm value", 0.5),
    **each("shape shape_or_dtype", (2, 8)),
    **each("perm dims", (1, 0)),
    "repeat_times": (2, 1),
    "padding": 1,
    "dtype": "float64",
}


def pooled(t: Inputs, axes: int) -> tuple[Any, Any]:
    return getattr(f, f"max_pool{axes}d")(t(2, 2, *[4] * axes), 2, return_mask=True)


def decoded(call: Any, t: Inputs) -> Any:
    decoder = nn.BeamSearchDecoder(nn.GRUCell(4, 4), 0, 1, 2, nn.Embedding(4, 4), nn.Linear(4, 4))
    return call(decoder, t(2, 4), max_step_num=3)[0]


# `c` is the function, or the class of the layer.
CALLS: dict[str, Callable[[Any, Inputs], Any]] = {
    **each(
        "add_n block_diag broadcast_tensors cat column_stack concat concatenate dstack hstack multi_dot row_stack "
        "stack vstack",
        lambda c, t: c([t(), t()]),
    ),
    **each("atleast_1d atleast_2d atleast_3d", lambda c, t: c(t())),
    **each("meshgrid cartesian_prod", lambda c, t: c([t(4), t(3)])),
    **each("all any logical_not", lambda c, t: c(t.flags())),
    **each("acosh multigammaln", lambda c, t: c(t() + 2, *[2] * (c.__name__ == "multigammaln"))),
    **each("as_complex view_as_complex", lambda c, t: c(t(4, 2))),
    **each("real imag conj angle as_real view_as_real", lambda c, t: c(t.complexes())),
    **each("as_tensor asarray to_tensor from_numpy", lambda c, t: c(np.arange(4, dtype="float32")) + t()),
    **each("arange range", lambda c, t: c(1, 5)),
    **each("broadcast_to expand", lambda c, t: c(t(), [2, 4, 4])),
    **each("bucketize", lambda c, t: c(t(), t(4).sort())),
    **each("gather index_select take", lambda c, t: c(t(), t.ids())),
    **each("gather_nd index_sample", lambda c, t: c(t(), t.ids(4, 2))),
    **each("take_along_axis take_along_dim", lambda c, t: c(t(), t.ids(4, 2), 1)),
    **each(
        "cholesky det eig eigh eigvals eigvalsh inv pinv qr slogdet svd svdvals cond lu", lambda c, t: c(t.definite())
    ),
    **each("cholesky_inverse", lambda c, t: c(t.definite().tril())),
    **each("cholesky_solve", lambda c, t: c(t(), t.definite().tril())),
    **each("solve triangular_solve lstsq", lambda c, t: c(t.definite(), t(4, 2))),
    **each("pca_lowrank svd_lowrank", lambda c, t: c(t.definite(), 2)),
    **each("clamp clip", lambda c, t: c(t(), 0.25, 0.75)),
    **each("slice", lambda c, t: c(t(), [1], [1], [3])),
    "strided_slice": lambda c, t: c(t(), [1], [0], [4], [2]),
    "slice_scatter": lambda c, t: c(t(), t(4, 2), [1], [0], [4], [2]),
    "as_strided": lambda c, t: c(t(), [2, 2], [4, 2]),
    "binomial": lambda c, t: c(t.ids(4, 4), t()),
    "create_parameter": lambda c, t: c([4], "float32") + t(),
    "crop": lambda c, t: c(t(), [2, 2], [1, 1]),
    "cross": lambda c, t: c(t(4, 3), t(4, 3)),
    "diagonal_scatter": lambda c, t: c(t(), t(4)),
    "einsum": lambda c, t: c("ij,kj->ik", t(), t()),
    "diagonal": lambda c, t: c(t()),
    "matmul": lambda c, t: c(t(), t()),
    "increment": lambda c, t: c(t(1)),
    "index_add": lambda c, t: c(t(), t.ids(), 0, t()),
    "index_fill": lambda c, t: c(t(), t.ids(2), 0, 2.0),
    "index_put": lambda c, t: c(t(), (t.given([0, 2]), t.ids(2)), t(2)),
    "ldexp": lambda c, t: c(t(), t.ids()),
    "masked_fill": lambda c, t: c(t(), t.flags(), 2.0),
    "masked_scatter": lambda c, t: c(t(), t.flags(), t()),
    "masked_select": lambda c, t: c(t(), t.flags()),
    "multiplex": lambda c, t: c([t(), t()], t.given(np.int32([[0], [1], [1], [0]]))),
    "mv": lambda c, t: c(t(), t(4)),
    "put_along_axis": lambda c, t: c(t(), t.ids(4, 1), t(4, 1), 1),
    "randint": lambda c, t: c(0, 9, [8]),
    "randperm": lambda c, t: c(20),
    "randint_like": lambda c, t: c(t(), 0, 9),
    "reduce_as": lambda c, t: c(t(), t(4)),
    "scatter": lambda c, t: c(t(), t.given([2, 0]), t(2, 4)),
    "scatter_add": lambda c, t: c(t(), 1, t.ids(4, 2), t(4, 2)),
    "scatter_reduce": lambda c, t: c(t(), 1, t.ids(4, 2), t(4, 2), "amax"),
    "scatter_nd": lambda c, t: c(t.ids(3, 1), t(3, 4), [4, 4]),
    "scatter_nd_add": lambda c, t: c(t(), t.ids(3, 1), t(3, 4)),
    "searchsorted": lambda c, t: c(t(4).sort(), t()),
    "select_scatter": lambda c, t: c(t(), t(4), 1, 2),
    "shard_index": lambda c, t: c(t.ids(4, 1), 4, 2, 0),
    "unflatten": lambda c, t: c(t(), 1, [2, 2]),
    "where": lambda c, t: c(t.flags(), t(), t()),
    "householder_product": lambda c, t: c(t(), t(4)),
    "ormqr": lambda c, t: c(t(), t(4), t()),
    "lu_solve": lambda c, t: c(t(), *p.linalg.lu(t.definite())),
    "lu_unpack": lambda c, t: c(*p.linalg.lu(t.definite())),
    "stft": lambda c, t: c(t(2, 32), 8),
    "istft": lambda c, t: c(p.signal.stft(t(2, 32), 8), 8),
    **each("normal log_normal", lambda c, t: c(shape=[4]) + t()),
    "rank": lambda c, t: c(x := t()).astype("float32") + x,
    "scaled_dot_product_attention": lambda c, t: c(t(2, 4, 2, 4), t(2, 4, 2, 4), t(2, 4, 2, 4)),
    "conv2d_transpose": lambda c, t: c(t(2, 4, 4, 4), t(4, 2, 2, 2)),
    "conv3d_transpose": lambda c, t: c(t(1, 2, 2, 2, 2), t(2, 2, 2, 2, 2)),
    **each("conv1d conv1d_transpose", lambda c, t: c(t(2, 4, 4), t(4, 4, 2))),
    "adaptive_log_softmax_with_loss": lambda c, t: c(t(), t.ids(), t(4, 3), [[t(4, 2), t(2, 2)]], [2, 4]),
    "affine_grid": lambda c, t: c(t(2, 2, 3), [2, 1, 3, 3]),
    "batch_norm": lambda c, t: c(t(), *(p.create_parameter([4], "float32").abs() for _ in range(4))),
    "bilinear": lambda c, t: c(t(), t(), t(3, 4, 4)),
    "class_center_sample": lambda c, t: c(t.ids(), 8, 6, False),
    "cosine_embedding_loss": lambda c, t: c(t(), t(), t.given([1, -1, 1, -1])),
    **each("cross_entropy nll_loss multi_margin_loss", lambda c, t: c(t(), t.ids())),
    **each("softmax_with_cross_entropy dice_loss", lambda c, t: c(t(), t.ids(4, 1))),
    "margin_cross_entropy": lambda c, t: c(t(), t.ids(), group=False),
    "multi_label_margin_loss": lambda c, t: c(t(), t.ids(4, 4)),
    "ctc_loss": lambda c, t: c(t(6, 2, 4), t.ids(2, 2, low=1).astype("int32"), t.lengths(6), t.lengths(2)),
    "rnnt_loss": lambda c, t: c(
        t(2, 3, 3, 4), t.ids(2, 2, low=1).astype("int32"), *(t.lengths(n, "int32") for n in (3, 2))
    ),
    "embedding": lambda c, t: c(t.ids(), t()),
    "fold": lambda c, t: c(t(2, 4, 4), [3, 3], 2),
    "gather_tree": lambda c, t: c(t.ids(3, 2, 4), t.ids(3, 2, 4)),
    "grid_sample": lambda c, t: c(t(2, 2, 4, 4), t(2, 3, 3, 2)),
    "hsigmoid_loss": lambda c, t: c(t(), t.ids(), 4, t(3, 4)),
    **each("interpolate upsample", lambda c, t: c(t(2, 2, 4, 4), scale_factor=2, mode="bilinear")),
    "log_loss": lambda c, t: c(t(4, 1), t(4, 1)),
    **each("max_unpool1d max_unpool2d max_unpool3d", lambda c, t: c(*pooled(t, int(c.__name__[-2])), 2)),
    "npair_loss": lambda c, t: c(t(), t(), t(4)),
    "one_hot": lambda c, t: c(t.ids(), 4),
    **each("pad zeropad2d", lambda c, t: c(t(2, 2, 4, 4), [1, 0, 2, 1])),
    "prelu": lambda c, t: c(t() - 0.5, t(4)),
    "rms_norm": lambda c, t: c(t(), [4], t(4)),
    "sequence_mask": lambda c, t: c(t.ids(), 4),
    "AdaptiveLogSoftmaxWithLoss": lambda c, t: c(4, 4, [2], div_value=2)(t(), t.ids()),
    "BiRNN": lambda c, t: c(nn.GRUCell(4, 4), nn.GRUCell(4, 4))(t(2, 4, 4)),
    "RNN": lambda c, t: c(nn.GRUCell(4, 4))(t(2, 4, 4)),
    "CosineEmbeddingLoss": lambda c, t: CALLS["cosine_embedding_loss"](c(), t),
    **each("CrossEntropyLoss NLLLoss MultiMarginLoss", lambda c, t: c()(t(), t.ids())),
    "MultiLabelMarginLoss": lambda c, t: c()(t(), t.ids(4, 4)),
    "CTCLoss": lambda c, t: CALLS["ctc_loss"](c(), t),
    "RNNTLoss": lambda c, t: CALLS["rnnt_loss"](c(), t),
    "Embedding": lambda c, t: c(4, 4)(t.ids()),
    "Fold": lambda c, t: c([3, 3], 2)(t(2, 4, 4)),
    "HSigmoidLoss": lambda c, t: c(4, 4)(t(), t.ids()),
    **each("MaxUnPool1D MaxUnPool2D MaxUnPool3D", lambda c, t: c(2)(*pooled(t, int(c.__name__[-2])))),
    "Sequential": lambda c, t: c(nn.Linear(4, 4), nn.ReLU())(t()),
    "SpectralNorm": lambda c, t: c([4, 4])(t()),
    "Transformer": lambda c, t: c(4, 2, 1, 1, 4, 0)(t(2, 4, 4), t(2, 4, 4)),
    "TransformerEncoder": lambda c, t: c(nn.TransformerEncoderLayer(4, 2, 4, 0), 1)(t(2, 4, 4)),
    "TransformerDecoder": lambda c, t: c(nn.TransformerDecoderLayer(4, 2, 4, 0), 1)(t(2, 4, 4), t(2, 4, 4)),
    "Unflatten": lambda c, t: c(1, [2, 2])(t()),
    **each("Upsample UpsamplingBilinear2D UpsamplingNearest2D", lambda c, t: c(scale_factor=2)(t(2, 2, 4, 4))),
    "dynamic_decode": decoded,
}


def required(function: Any) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD]


def call_by_names(call: Any, t: Inputs, kind: Callable[[Inputs], Any]) -> Any:
    result = call(*(NUMBERS[name] if name in NUMBERS else kind(t) for name in required(call)))
    if not isinstance(result, nn.Layer):
        return result
    result.eval()
    return result(*(kind(t) for _ in required(result.forward)))


def public_names() -> list[str]:
    """Those that end in an underscore are left out: outside eager mode they are the function without it, or fail.

    A function of tensors alone comes again with complex ones, since its result may then have another type than they.
    """
    names = [
        f"{prefix}.{name}"
        for prefix, module in MODULES.items()
        for name in sorted(set(module.__all__))
        if callable(getattr(module, name, None)) and name not in NO_MODELS and not name.endswith("_")
    ]
    pairs = [name.split(".") for name in names]
    return names + [
        f"complex.{prefix}.{name}" for prefix, name in pairs if prefix in ("paddle", "linalg") and name not in CALLS
    ]


def attempts(full_name: str) -> Iterator[Callable[[Inputs], Any]]:
    """Ways to build the model, of which the first that Paddle can export and run counts."""
    *variant, prefix, name = full_name.split(".")
    call = getattr(MODULES[prefix], name)
    if name in CALLS:
        yield lambda t: CALLS[name](call, t)
    else:
        for kind in [Inputs.complexes] if variant else KINDS:
            yield lambda t, kind=kind: call_by_names(call, t, kind)
