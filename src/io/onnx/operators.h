/* The ONNX operators that an export uses. */
#ifndef PT_IO_ONNX_OPERATORS_H
#define PT_IO_ONNX_OPERATORS_H

#include "base/dtype.h"

/* Of the first output. Any other has the type of the operands, or is int64 after RANKS. */
typedef enum pt_onnx_result {
    PT_ONNX_KEEPS,   /* the operands' type */
    PT_ONNX_RANKS,   /* the same, and indices follow */
    PT_ONNX_MAPS,    /* the operands' type, in their broadcast shape */
    PT_ONNX_TESTS,   /* bool, in their broadcast shape */
    PT_ONNX_COUNTS,  /* int64 */
    PT_ONNX_CONVERTS /* the type that the caller states */
} pt_onnx_result;

/* The name, the first opset (of those from 13 on), the types that both its schema and ONNX Runtime take, a bit for each
 * input that has that type, and the result. ONNX Runtime computes in fp32 where it has no fp16 kernel. */
// clang-format off
#define PT_ONNX_OPERATORS(X) \
    X(Abs,                   13, NUMBERS, ALL,  MAPS) \
    X(Acos,                  13, SINGLE,  ALL,  MAPS) \
    X(Acosh,                 13, SINGLE,  ALL,  MAPS) \
    X(Add,                   13, NUMBERS, ALL,  MAPS) \
    X(And,                   13, TRUTHS,  ALL,  MAPS) \
    X(ArgMax,                13, NUMBERS, ALL,  COUNTS) \
    X(ArgMin,                13, NUMBERS, ALL,  COUNTS) \
    X(Asin,                  13, SINGLE,  ALL,  MAPS) \
    X(Asinh,                 13, SINGLE,  ALL,  MAPS) \
    X(Atan,                  13, SINGLE,  ALL,  MAPS) \
    X(Atanh,                 13, SINGLE,  ALL,  MAPS) \
    X(AveragePool,           13, SINGLE,  ALL,  KEEPS) \
    X(BatchNormalization,    13, REALS,   ALL,  KEEPS) \
    X(BitwiseAnd,            18, WHOLES,  ALL,  MAPS) \
    X(BitwiseNot,            18, WHOLES,  ALL,  MAPS) \
    X(BitwiseOr,             18, WHOLES,  ALL,  MAPS) \
    X(BitwiseXor,            18, WHOLES,  ALL,  MAPS) \
    X(Cast,                  13, ANY,     ALL,  CONVERTS) \
    X(Ceil,                  13, REALS,   ALL,  MAPS) \
    X(Celu,                  13, FP32,    ALL,  MAPS) \
    X(Clip,                  13, NUMBERS, ALL,  MAPS) \
    X(Compress,              13, NO_BF16, 0x1,  KEEPS) \
    X(Concat,                13, ANY,     ALL,  KEEPS) \
    X(ConcatFromSequence,    13, ANY,     ALL,  KEEPS) \
    X(ConstantOfShape,       13, ANY,     ALL,  CONVERTS) \
    X(Conv,                  13, SINGLE,  ALL,  KEEPS) \
    X(ConvTranspose,         13, SINGLE,  ALL,  KEEPS) \
    X(Cos,                   13, REALS,   ALL,  MAPS) \
    X(Cosh,                  13, SINGLE,  ALL,  MAPS) \
    X(CumSum,                13, WIDE,    0x1,  KEEPS) \
    X(DeformConv,            19, REALS,   ALL,  KEEPS) \
    X(DepthToSpace,          13, REALS,   ALL,  KEEPS) \
    X(DequantizeLinear,      13, ANY,     0x1,  CONVERTS) \
    X(Div,                   13, NUMBERS, ALL,  MAPS) \
    X(Einsum,                13, NUMBERS, ALL,  KEEPS) \
    X(Elu,                   13, SINGLE,  ALL,  MAPS) \
    X(Equal,                 13, VALUES,  ALL,  TESTS) \
    X(Erf,                   13, SINGLE,  ALL,  MAPS) \
    X(Exp,                   13, REALS,   ALL,  MAPS) \
    X(Expand,                13, NO_BF16, 0x1,  KEEPS) \
    X(Floor,                 13, REALS,   ALL,  MAPS) \
    X(GRU,                   13, SINGLE,  0x2f, KEEPS) \
    X(Gather,                13, ANY,     0x1,  KEEPS) \
    X(GatherElements,        13, ANY,     0x1,  KEEPS) \
    X(GatherND,              13, ANY,     0x1,  KEEPS) \
    X(Gelu,                  20, SINGLE,  ALL,  MAPS) \
    X(Gemm,                  13, REALS,   ALL,  KEEPS) \
    X(GlobalAveragePool,     13, SINGLE,  ALL,  KEEPS) \
    X(GlobalMaxPool,         13, SINGLE,  ALL,  KEEPS) \
    X(Greater,               13, NUMBERS, ALL,  TESTS) \
    X(GreaterOrEqual,        13, NUMBERS, ALL,  TESTS) \
    X(GridSample,            16, SINGLE,  ALL,  KEEPS) \
    X(HardSigmoid,           13, SINGLE,  ALL,  MAPS) \
    X(HardSwish,             14, SINGLE,  ALL,  MAPS) \
    X(Identity,              13, ANY,     ALL,  KEEPS) \
    X(If,                    13, ANY,     ALL,  CONVERTS) \
    X(InstanceNormalization, 13, SINGLE,  ALL,  KEEPS) \
    X(IsInf,                 13, FULL,    ALL,  TESTS) \
    X(IsNaN,                 13, REALS,   ALL,  TESTS) \
    X(LRN,                   13, SINGLE,  ALL,  KEEPS) \
    X(LSTM,                  13, SINGLE,  0x6f, KEEPS) \
    X(LayerNormalization,    17, REALS,   ALL,  KEEPS) \
    X(LeakyRelu,             13, SINGLE,  ALL,  MAPS) \
    X(Less,                  13, NUMBERS, ALL,  TESTS) \
    X(LessOrEqual,           13, NUMBERS, ALL,  TESTS) \
    X(Log,                   13, REALS,   ALL,  MAPS) \
    X(LogSoftmax,            13, REALS,   ALL,  MAPS) \
    X(Loop,                  13, ANY,     ALL,  CONVERTS) \
    X(MatMul,                13, NUMBERS, ALL,  KEEPS) \
    X(Max,                   13, NUMBERS, ALL,  MAPS) \
    X(MaxPool,               13, REALS,   ALL,  RANKS) \
    X(Min,                   13, NUMBERS, ALL,  MAPS) \
    X(Mod,                   13, NUMBERS, ALL,  MAPS) \
    X(Mul,                   13, NUMBERS, ALL,  MAPS) \
    X(Neg,                   13, NUMBERS, ALL,  MAPS) \
    X(NonMaxSuppression,     13, FP32,    0x1b, COUNTS) \
    X(NonZero,               13, TRUTHS,  ALL,  COUNTS) \
    X(Not,                   13, TRUTHS,  ALL,  MAPS) \
    X(Or,                    13, TRUTHS,  ALL,  MAPS) \
    X(PRelu,                 13, SINGLE,  ALL,  MAPS) \
    X(Pad,                   13, NUMBERS, 0x5,  KEEPS) \
    X(Pow,                   13, NUMBERS, ALL,  MAPS) \
    X(QuantizeLinear,        13, FP32,    0x3,  CONVERTS) \
    X(RNN,                   13, SINGLE,  0x2f, KEEPS) \
    X(RandomNormalLike,      13, FULL,    ALL,  KEEPS) \
    X(RandomUniformLike,     13, FULL,    ALL,  KEEPS) \
    X(Range,                 13, WIDE,    ALL,  KEEPS) \
    X(Reciprocal,            13, REALS,   ALL,  MAPS) \
    X(ReduceL2,              13, REALS,   0x1,  KEEPS) \
    X(ReduceLogSumExp,       13, REALS,   0x1,  KEEPS) \
    X(ReduceMax,             13, NUMBERS, 0x1,  KEEPS) \
    X(ReduceMean,            13, NUMBERS, 0x1,  KEEPS) \
    X(ReduceMin,             13, NUMBERS, 0x1,  KEEPS) \
    X(ReduceProd,            13, NUMBERS, 0x1,  KEEPS) \
    X(ReduceSum,             13, NUMBERS, 0x1,  KEEPS) \
    X(Relu,                  13, REALS,   ALL,  MAPS) \
    X(Reshape,               13, ANY,     0x1,  KEEPS) \
    X(Resize,                13, SINGLE,  0x1,  KEEPS) \
    X(RoiAlign,              13, REALS,   0x3,  KEEPS) \
    X(Round,                 13, REALS,   ALL,  MAPS) \
    X(ScatterElements,       13, VALUES,  0x5,  KEEPS) \
    X(ScatterND,             13, VALUES,  0x5,  KEEPS) \
    X(Selu,                  13, SINGLE,  ALL,  MAPS) \
    X(SequenceAt,            13, ANY,     0x1,  KEEPS) \
    X(SequenceEmpty,         13, ANY,     0x1,  CONVERTS) \
    X(SequenceErase,         13, ANY,     0x1,  KEEPS) \
    X(SequenceInsert,        13, ANY,     0x3,  KEEPS) \
    X(SequenceLength,        13, ANY,     0x1,  COUNTS) \
    X(Shape,                 13, ANY,     ALL,  COUNTS) \
    X(Shrink,                13, REALS,   ALL,  MAPS) \
    X(Sigmoid,               13, REALS,   ALL,  MAPS) \
    X(Sign,                  13, NUMBERS, ALL,  MAPS) \
    X(Sin,                   13, REALS,   ALL,  MAPS) \
    X(Sinh,                  13, SINGLE,  ALL,  MAPS) \
    X(Slice,                 13, ANY,     0x1,  KEEPS) \
    X(Softmax,               13, REALS,   ALL,  MAPS) \
    X(Softplus,              13, SINGLE,  ALL,  MAPS) \
    X(Softsign,              13, SINGLE,  ALL,  MAPS) \
    X(Split,                 13, ANY,     0x1,  KEEPS) \
    X(Sqrt,                  13, REALS,   ALL,  MAPS) \
    X(Squeeze,               13, ANY,     0x1,  KEEPS) \
    X(Sub,                   13, NUMBERS, ALL,  MAPS) \
    X(Tan,                   13, SINGLE,  ALL,  MAPS) \
    X(Tanh,                  13, REALS,   ALL,  MAPS) \
    X(ThresholdedRelu,       13, SINGLE,  ALL,  MAPS) \
    X(Tile,                  13, VALUES,  0x1,  KEEPS) \
    X(TopK,                  13, NUMBERS, 0x1,  RANKS) \
    X(Transpose,             13, ANY,     ALL,  KEEPS) \
    X(Trilu,                 14, VALUES,  0x1,  KEEPS) \
    X(Unsqueeze,             13, ANY,     0x1,  KEEPS) \
    X(Where,                 13, NUMBERS, 0x6,  MAPS) \
    X(Xor,                   13, TRUTHS,  ALL,  MAPS)
// clang-format on

#define PT_ONNX_ENUMERATE(name, ...) PT_ONNX_##name,
typedef enum pt_onnx_operator { PT_ONNX_OPERATORS(PT_ONNX_ENUMERATE) } pt_onnx_operator;

typedef struct pt_onnx_schema {
    const char *name;
    pt_dtypes dtypes;
    int since;
    unsigned typed_inputs;
    pt_onnx_result result;
} pt_onnx_schema;

extern const pt_onnx_schema pt_onnx_schemas[];

/* The narrowest type that the operator takes and that holds the values of `dtype`, or PT_NO_DTYPE. */
pt_dtype pt_onnx_carrier(pt_onnx_operator op, pt_dtype dtype);
/* ONNX's number for the type, or 0. */
int pt_onnx_element_type(pt_dtype dtype);

#endif
