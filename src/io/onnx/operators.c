#include "io/onnx/operators.h"

#include "base/arena.h"

#define ALL (~0U)
#define ANY PT_ANY_DTYPE
#define NO_BF16 (ANY & ~PT_DTYPES(PT_BF16))
#define TRUTHS PT_DTYPES(PT_BOOL)
#define WHOLES (PT_DTYPES(PT_INT32) | PT_DTYPES(PT_INT64))
#define FP32 PT_DTYPES(PT_FP32)
#define SINGLE (FP32 | PT_DTYPES(PT_FP16))
#define FULL (FP32 | PT_DTYPES(PT_FP64))
#define REALS (SINGLE | FULL)
#define WIDE (WHOLES | FULL)
#define NUMBERS (WHOLES | REALS)
#define VALUES (NUMBERS | TRUTHS)

#define DESCRIBE(name, since, dtypes, typed_inputs, result) {#name, dtypes, since, typed_inputs, PT_ONNX_##result},
const pt_onnx_schema pt_onnx_schemas[] = {PT_ONNX_OPERATORS(DESCRIBE)};

pt_dtype pt_onnx_carrier(pt_onnx_operator op, pt_dtype dtype) {
    pt_dtypes taken = pt_onnx_schemas[op].dtypes;
    if (!pt_dtype_is_real(dtype))
        return PT_NO_DTYPE;
    if (pt_dtypes_have(taken, dtype))
        return dtype;
    if (taken == TRUTHS)
        return PT_BOOL;
    if (pt_dtype_size(dtype) >= sizeof(float))
        return pt_dtype_is_integer(dtype) && pt_dtypes_have(taken, PT_FP64) ? PT_FP64 : PT_NO_DTYPE;
    if (!pt_dtype_is_float(dtype) && pt_dtypes_have(taken, PT_INT32))
        return PT_INT32;
    return pt_dtypes_have(taken, PT_FP32) ? PT_FP32 : PT_NO_DTYPE;
}

int pt_onnx_element_type(pt_dtype dtype) {
    static const struct {
        pt_dtype dtype;
        int number;
    } numbers[] = {{PT_FP32, 1},  {PT_UINT8, 2}, {PT_INT8, 3},  {PT_INT16, 5}, {PT_INT32, 6},
                   {PT_INT64, 7}, {PT_BOOL, 9},  {PT_FP16, 10}, {PT_FP64, 11}, {PT_BF16, 16}};
    for (size_t i = 0; i < PT_COUNT(numbers); i++)
        if (numbers[i].dtype == dtype)
            return numbers[i].number;
    return 0;
}
