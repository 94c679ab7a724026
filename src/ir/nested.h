/* Nested tensors: a list of components of one rank, stored back to back. docs/nested-tensors.md has the model.
 *
 * A component's first `ragged_rank` dimensions are folded into the rows of the tensor, and a table has their sizes. Its
 * other dimensions are the tensor's own. A LoD alone is a nesting of ragged rank 1, whose components are its innermost
 * sequences. Dimension 0 of a nested tensor is the list, and dimension d + 1 is d of its components. */
#ifndef PT_IR_NESTED_H
#define PT_IR_NESTED_H

#include "ir/tensor.h"

/* These take a tensor that has a nesting. */
int64_t pt_component_count(const pt_tensor *nested);
int pt_ragged_rank(const pt_tensor *nested);
int pt_component_rank(const pt_tensor *nested);
/* A dense tensor that borrows its data, if `nested` has any. */
pt_tensor pt_component(const pt_tensor *nested, int64_t index);
/* Fails on a dimension in which components differ. A negative one counts from the end. */
bool pt_nested_dimension(const pt_tensor *nested, int64_t dimension, int64_t *size, pt_error *error);
bool pt_same_components(const pt_tensor *a, const pt_tensor *b);

/* Makes a nested tensor with uninitialised data. `sizes` has `ragged_rank` numbers for each component, and `row` the
 * dimensions that follow. */
bool pt_nested_create(pt_tensor *out, pt_pool *pool, pt_dtype dtype, pt_size_table sizes, pt_ints row, pt_error *error);
/* The fewest leading dimensions that cover all in which these differ. */
int pt_least_ragged_rank(const pt_tensor *components, size_t count);
/* Copies components of this type and shaped like `like`, but for the ragged dimensions. */
bool pt_nested_join(pt_tensor *out, pt_pool *pool, pt_arena *scratch, const pt_tensor *like, int ragged_rank,
                    const pt_tensor *components, size_t count, pt_error *error);

/* The list, and then the largest size in each dimension. */
pt_shape pt_padded_shape(const pt_tensor *nested);
/* Fails unless each component fits into an item of `padded`, whose regular dimensions must be the same. */
bool pt_nested_fits(const pt_tensor *nested, const pt_shape *padded, pt_error *error);
/* Copy between tensors of one type that fit. The first fills the rest with `padding`. */
void pt_nested_pad(pt_tensor *padded, const pt_tensor *nested, double padding);
void pt_nested_unpad(pt_tensor *nested, const pt_tensor *padded);
/* Makes a nested tensor of the corners of `padded` that the table gives. */
bool pt_nested_from_padded(pt_tensor *out, pt_pool *pool, const pt_tensor *padded, pt_size_table sizes,
                           pt_error *error);

#endif
