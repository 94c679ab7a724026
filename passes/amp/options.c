#include "passes/amp/settings.h"

// clang-format off
#define SAMPLE_OPTIONS \
    {"samples", "NPZ|FOLDER|none", "arrays or pictures to measure ranges and the error on (made-up ones)"}, \
    {"preprocess", "FILE", "YAML that says how to prepare pictures (the config beside the model)"}, \
    {"shape", "NAME=1x3x224x224", "the shape of a made-up input; may repeat"}, \
    {"metric", PT_METRIC_NAMES, "how to compare outputs on samples (l2, or what fits labels and boxes)"}
#define OTHER_LIMITS \
    {"max-abs-error", "NUMBER", "or no element a larger error than this"}, \
    {"min-cosine", "NUMBER", "or at least this cosine with the original"}, \
    {"min-top1", "SHARE", "or its largest element in the same place in this share of its rows"}
// clang-format on

const pt_option_def pt_amp_options[] = {
    {"dtype", "fp16|bf16", "the 16-bit type (fp16)"},
    {"level", PT_AMP_LEVELS, "OD lowers only products; O1 keeps sensitive ops in fp32; O2 keeps only hazards (O1)"},
    {"target", "NAME|FILE",
     "what has to run the result: paddle-gpu (default), paddle-cpu, openvino, onnxruntime, native or a file"},
    {"low", "PATTERN", "lower the ops of this type, variable name or glob; may repeat"},
    {"keep", "PATTERN", "keep them in fp32; may repeat"},
    {"store-low", "PATTERN", "store these weights in 16 bits even if their readers are fp32; may repeat"},
    {"io", "keep|low", "whether fp32 inputs and outputs keep their type (keep)"},
    {"policy", "FILE", "take these settings from a JSON file"},
    {"report", "HTML", "also write a page that shows each op's precision, range and error, and why it is fp32"},
    {"loss-scale", "dynamic|N|none", "training: how to scale the loss (dynamic for fp16, none for bf16)"},
    {"master-grad", NULL, "training: the optimizer gets fp32 gradients, which is the default"},
    {"retype-absent", NULL, "training: a startup program will make the state that is added"},
    {"save-plan", "FILE", "write the decisions as such a file"},
    SAMPLE_OPTIONS,
    {"tolerance", "T|none", "how far each output may disagree with fp32 (1e-2 in fp16, 5e-2 in bf16)"},
    OTHER_LIMITS,
    {NULL, NULL, NULL},
};

const pt_option_def pt_quantize_options[] = {
    {"scheme", PT_SCHEMES, "weights from 8 bits up, or from 4; w8a8 also gives layers 8-bit inputs (w8)"},
    {"target", "NAME|FILE", "what has to run the result: paddle-cpu (default), onnxruntime or a file"},
    {"keep", "PATTERN", "keep in fp32 the ops of this type, variable name or glob, and their weights; may repeat"},
    {"int4", "PATTERN", "store the weights of this name or glob in 4 bits, whatever the error; may repeat"},
    {"int8", "PATTERN", "or in 8 bits"},
    {"int8g", "PATTERN", "or in 8 bits, with a scale for each 32 elements"},
    {"int16", "PATTERN", "or in 16 bits"},
    {"fp32", "PATTERN", "or as they are"},
    {"float-inputs", "PATTERN", "w8a8: these ops keep fp32 inputs, and may still have integer weights; may repeat"},
    {"policy", "FILE", "take these settings from a JSON file"},
    {"report", "HTML", "also write a page that shows each layer's format, range and error"},
    {"save-plan", "FILE", "write the decisions as such a file"},
    SAMPLE_OPTIONS,
    {"tolerance", "T|none", "how far each output may disagree with fp32 (3e-2 in w8, 0.15 in w4, 0.1 in w8a8)"},
    OTHER_LIMITS,
    {NULL, NULL, NULL},
};
