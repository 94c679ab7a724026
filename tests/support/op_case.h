/* One use of an op with the results that Paddle gave: a line of JSON, as tests/conformance writes it. */
#ifndef PT_TESTS_OP_CASE_H
#define PT_TESTS_OP_CASE_H

#include "ops/def.h"

typedef struct case_operand {
    const char *slot;
    const char *name; /* of its variable */
    pt_tensor value;  /* for an output: of kind PT_VALUE_NONE if it is unchecked, and without data if it is random */
    bool has_grad;
    pt_tensor grad; /* given for an output; for an input it is a result, of kind PT_VALUE_NONE if it is unknown */
} case_operand;

/* The items of one slot stand together. */
typedef PT_VEC(case_operand) case_operands;

typedef struct op_case {
    pt_arena *arena;
    pt_pool *pool; /* holds all tensors of the case and its copies, which therefore need no releasing */
    const pt_op_def *def;
    const char *name;
    const char *covered_by; /* if set, the test file that stands in for a case; there are no operands */
    case_operands inputs, outputs;
    PT_VEC(pt_attr) attrs;
    bool has_gradient;
    bool skips_differences;
    double tolerance;
    struct {
        const char *slot; /* NULL unless the results are random */
        double mean, std, low, high;
    } random;
} op_case;

typedef PT_VEC(op_case) op_cases;

/* Appends the cases of a file. */
bool op_cases_load(pt_arena *arena, const char *path, op_cases *cases, pt_error *error);
/* A copy whose operands and attributes can be replaced. It shares their data. */
op_case op_case_copy(const op_case *original);

/* A tensor in the case's pool that starts with the elements of `source`, repeated as needed. */
pt_tensor op_case_tensor(const op_case *owner, const pt_tensor *source, pt_dtype dtype, pt_shape shape);
/* A copy of `source`, nesting included, in another type or the same. */
pt_tensor op_case_converted(const op_case *owner, const pt_tensor *source, pt_dtype dtype);
/* To these, a complex number is two elements. */
int64_t count_elements(const pt_tensor *tensor);
double load_element(const pt_tensor *tensor, int64_t index);
void store_element(const pt_tensor *tensor, int64_t index, double value);

#endif
