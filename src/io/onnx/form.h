/* What an op's ONNX form works with. It takes the op's inputs, builds nodes, and gives the outputs:
 *
 *     pt_edge *x = pt_onnx_take(e, a->x);
 *     return pt_onnx_give(e, a->out, NODE(Mul, x, NODE(Sigmoid, x)));
 *
 * The tensors in its arguments describe the edges. Every input has a rank, and the record's `infer` has checked them,
 * unless an attribute that the `onnx` line puts in brackets is known only at run time. */
#ifndef PT_IO_ONNX_FORM_H
#define PT_IO_ONNX_FORM_H

#include "io/onnx/constants.h"
#include "io/onnx/tensors.h"
#include "ops/call.h"

typedef struct pt_translation pt_translation;

/* Which image of a batch each row of a tensor belongs to. Detectors keep that in a LoD, which ONNX lacks. */
typedef struct pt_owners {
    pt_edge *of_rows; /* a rising int64 vector; NULL if it is not known */
    pt_size count;
} pt_owners;

/* The export of one op. */
typedef struct pt_export {
    pt_onnx *onnx;
    pt_translation *translation;
    pt_call call;
    pt_edge **inputs, **outputs; /* one for each operand of the call, or NULL */
    pt_owners *owners;           /* of the outputs */
} pt_export;

typedef struct pt_onnx_form {
    const pt_op_def *def;
    bool (*write)(pt_export *e, const void *args);
    const char *const *open_attrs; /* those that may be known only at run time, up to a NULL */
    bool is_kept;                  /* it is not worked out even on constants */
} pt_onnx_form;

/* Written by opgen, and sorted by type. */
extern const pt_onnx_form pt_onnx_forms[];
extern const size_t pt_onnx_form_count;

/* NULL if the record has none. */
const pt_onnx_form *pt_onnx_form_of(const pt_op_def *def);

/* NULL for an empty slot, or a `tied` one without a value. */
pt_edge *pt_onnx_take(pt_export *e, const pt_tensor *input);
pt_edges pt_onnx_take_all(pt_export *e, pt_tensors inputs);
/* The same in this type, or as a vector of it. */
pt_edge *pt_onnx_take_as(pt_export *e, const pt_tensor *input, pt_dtype dtype);
pt_edge *pt_onnx_take_flat(pt_export *e, const pt_tensor *input, pt_dtype dtype);
/* The same, but in the result's type if the op makes floats of integers. */
pt_edge *pt_onnx_operand(pt_export *e, const pt_tensor *input);
/* The same, but in fp32 if it has 16 bits. */
pt_edge *pt_onnx_take_wide(pt_export *e, const pt_tensor *input);
/* Makes the inputs broadcast as Paddle's `axis` says. */
void pt_onnx_align(pt_export *e, const pt_tensor *x, const pt_tensor *y, int64_t axis);

/* An attribute, whose value is `stated` unless tensors stand for it. */
pt_sizes pt_onnx_list_attr(pt_export *e, const char *name, pt_ints stated);
pt_edge *pt_onnx_scalar_attr(pt_export *e, const char *name, double stated, pt_dtype dtype);
/* Whether every attribute is known now, so that `infer` has run. */
bool pt_onnx_attrs_are_known(const pt_export *e);

/* The type of the op's operands or, if it makes floats of integers, of its result. */
pt_dtype pt_onnx_precision(const pt_export *e);
/* For where only the declaration can tell the rank of the first output. No size is taken from there. */
pt_shape pt_onnx_declared_rank(const pt_export *e);
/* False if the output only goes to fetches, through ops that work element by element. */
bool pt_onnx_needs_rank(const pt_export *e, const pt_tensor *output);
/* An axis that may count from the end. One that is out of range is refused, and gives 0. */
int pt_onnx_axis(pt_export *e, int64_t axis, int rank);
/* The axes without repeats, in rising order. */
pt_ints pt_onnx_axis_set(pt_export *e, pt_ints axes, int rank);

/* The output, unless it is NULL, gets the value in its own type. Always true. */
bool pt_onnx_give(pt_export *e, const pt_tensor *output, pt_edge *value);
/* The same, in the shape that was inferred, of which at most one size may be unknown. */
bool pt_onnx_give_reshaped(pt_export *e, const pt_tensor *output, pt_edge *value);

pt_owners pt_onnx_owners_of(pt_export *e, const pt_tensor *input);
void pt_onnx_give_owners(pt_export *e, const pt_tensor *output, pt_owners owners);

#define pt_onnx_decline(e, ...) pt_onnx_refuse((e)->onnx, __VA_ARGS__)

#endif
