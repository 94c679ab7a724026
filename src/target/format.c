#include "target/format.h"

#include "base/text.h"

static const pt_format_info formats[PT_FORMAT_COUNT] = {
    [PT_FORMAT_FP32] = {"fp32", PT_FP32, .bits = 32},
    [PT_FORMAT_FP16] = {"fp16", PT_FP16, .bits = 16},
    [PT_FORMAT_BF16] = {"bf16", PT_BF16, .bits = 16},
    [PT_FORMAT_INT16] = {"int16", PT_INT16, 16, .is_scaled = true, PT_FP32},
    [PT_FORMAT_INT8] = {"int8", PT_INT8, 8, .is_scaled = true, PT_FP32},
    [PT_FORMAT_INT8G] = {"int8g", PT_INT8, 8, .is_scaled = true, PT_FP16, .group = 32},
    [PT_FORMAT_INT4] = {"int4", PT_UINT8, 4, .is_scaled = true, PT_FP16, .group = 32},
    [PT_FORMAT_A8] = {"a8", PT_INT8, 8, .is_scaled = true, PT_FP32},
};

const pt_format_info *pt_format_info_of(pt_number_format format) {
    return &formats[format];
}

pt_number_format pt_format_named(const char *name) {
    pt_number_format format = PT_FORMAT_FP32;
    while (format < PT_FORMAT_COUNT && !pt_equal(formats[format].name, name))
        format++;
    return format;
}
