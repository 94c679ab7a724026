"""Finds the attributes that this release of Paddle can write, and that a record would ignore.

The interpreter passes over an attribute that the record lacks, because old files have many. So each one that Paddle
knows has to be in the record, if only as `fixed`, or be listed here with the reason why it changes nothing.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import paddle
from paddle.base import core, framework
from table import Record, read_table

# NAME stands for the attribute in every op, and OP.NAME for it in one.
WITHOUT_EFFECT = {
    "they are the framework's": "op_role op_role_var op_namescope op_callstack op_device with_quant_attr",
    "they choose a library or an algorithm": "use_mkldnn use_onednn use_cudnn mkldnn_data_type onednn_data_type "
    "exhaustive_search workspace_size_MB use_addto skip_eager_deletion_vars",
    "they serve oneDNN's kernels for int8 and bf16": "use_quantizer force_fp32_output Scale_in Scale_in_eltwise "
    "Scale_out Scale_weights Scale_x Scale_y scale_out scale_x scale_y",
    "they tell oneDNN of a layout, or that no gradient follows": "is_test x_data_format y_data_format "
    "softmax.data_format sequence_softmax.data_format transpose.data_format transpose2.data_format",
    "the table is the local one, and its gradient dense": "epmap height_sections is_distributed is_sparse "
    "remote_prefetch slot table_names trainer_id",
    "the result meets them anyway": "argsort.stable repeat_interleave.output_size",
    "Paddle's CPU kernel ignores them too": "randperm.seed quantize_linear.qmin dequantize_linear.qmin "
    "dequantize_linear.moving_rate",
    "it comes with other inputs, which are refused": "rms_norm.normalized_shape",
}
EXCUSED = {name for names in WITHOUT_EFFECT.values() for name in names.split()}
FUSION_PREFIX = "fuse"  # the interpreter refuses these without a line in the record


def ignored_attributes(table: dict[str, Record]) -> Iterator[str]:
    for proto in framework.get_all_op_protos():
        if proto.type not in table:
            continue
        known = {attr.name for attr in proto.attrs} | set(core.get_op_extra_attrs(proto.type))
        for name in sorted(known - set(table[proto.type]["attrs"]) - EXCUSED):
            if f"{proto.type}.{name}" not in EXCUSED and not name.startswith(FUSION_PREFIX):
                yield f"{proto.type}.{name}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build", help="the build folder")
    ignored = list(ignored_attributes(read_table(parser.parse_args().build / "tests" / "check_ops")))
    print(f"Paddle {paddle.__version__}: the records ignore {', '.join(ignored) or 'no attribute'}")
    return int(bool(ignored))


if __name__ == "__main__":
    sys.exit(main())
