/* Code for the ops that a spelling alone cannot translate. A record names its own with `pir via NAME`. */
#ifndef PT_IO_PIR_IRREGULAR_H
#define PT_IO_PIR_IRREGULAR_H

#include "ops/builder.h"

typedef struct pt_pir_writer pt_pir_writer;

typedef struct pt_pir_irregular {
    /* Before writing: emits ops that do the same and have spellings. The op itself, changed, may be one. */
    bool (*lower)(pt_builder *builder, pt_op *op);
    /* After reading: changes the op, whose attributes still have PIR's types, into what Paddle 2 expects. */
    bool (*raise)(pt_op *op);
    /* After that, once it has its outputs: emits the op and whatever else it takes to match PIR's. */
    bool (*complete)(pt_builder *builder, pt_op *op);
    /* For a gradient op, once all is read: true if it emits other ops in its place. The forward op may be NULL. */
    bool (*pair)(pt_builder *builder, pt_op *op, pt_op *forward);
    /* Instead of a spelling. */
    bool (*write)(pt_pir_writer *writer, const pt_op *op);
    bool serves_gradient; /* the op's gradient op needs the same, unless that names code of its own */
} pt_pir_irregular;

/* legacy_ops.c */
extern const pt_pir_irregular pt_pir_via_broadcast, pt_pir_via_einsum, pt_pir_via_flatten, pt_pir_via_index_column,
    pt_pir_via_interpolation, pt_pir_via_matmul, pt_pir_via_mul, pt_pir_via_pad2d, pt_pir_via_zeros_like;
/* differing_ops.c */
extern const pt_pir_irregular pt_pir_via_assign_value, pt_pir_via_slice, pt_pir_via_fill, pt_pir_via_reduction,
    pt_pir_via_round, pt_pir_via_set_value, pt_pir_via_split, pt_pir_via_strided_slice, pt_pir_via_tolerances,
    pt_pir_via_trace;
/* stricter_ops.c */
extern const pt_pir_irregular pt_pir_via_clip, pt_pir_via_int32_sizes, pt_pir_via_join, pt_pir_via_sum,
    pt_pir_via_unique;
/* gradient_ops.c */
extern const pt_pir_irregular pt_pir_via_einsum_gradient, pt_pir_via_extreme_gradient, pt_pir_via_matmul_gradient,
    pt_pir_via_reshaping, pt_pir_via_shared_extreme, pt_pir_via_transpose;
/* quantized_ops.c */
extern const pt_pir_irregular pt_pir_via_quantize, pt_pir_via_dequantize;
/* write_control.c */
extern const pt_pir_irregular pt_pir_via_if, pt_pir_via_select, pt_pir_via_while;

/* For that code. */

/* On a `round` that is to be written as it is, and so rounds as Paddle 3 does. */
#define PT_PIR_TO_EVEN_ATTR "halves_to_even"

int pt_pir_rank(const pt_var *var);
/* Emits the op itself, and is true. */
bool pt_pir_keep(pt_builder *builder, pt_op *op);
void pt_pir_set_ints(pt_op *op, const char *name, pt_ints ints);
void pt_pir_set_string(pt_op *op, const char *name, const char *string);
/* NULL unless it is there with at least one number. */
const pt_attr *pt_pir_numbers(const pt_op *op, const char *name);
/* An attribute for another op, under another name. */
pt_arg pt_pir_passed_on(const pt_attr *attr, const char *name);
void pt_pir_copy_attr(pt_op *op, const pt_attr *attr, const char *name);
/* Emits the op with a new variable in the place of "Out", and returns that for further work. */
pt_var *pt_pir_keep_with_temporary(pt_builder *builder, pt_op *op);

#endif
