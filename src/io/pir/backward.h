/* A PIR training program has neither roles nor names of gradients, so the reader recovers both from its data flow. */
#ifndef PT_IO_PIR_BACKWARD_H
#define PT_IO_PIR_BACKWARD_H

#include "io/pir/common.h"
#include "io/pir/pairs.h"
#include "ops/flow.h"

/* Whether the op is a gradient op, with a record or without. */
bool pt_pir_is_gradient_op(const pt_op *op);
/* Whether it is of the kinds that Paddle puts between gradient ops: sums, casts, copies and the like. */
bool pt_pir_passes_gradients(const pt_op *op);
/* Also for an op without a record, if it names a ring of ranks. */
bool pt_pir_is_collective(const pt_op *op);

/* read_gradients.c: names the gradients, and gives each gradient op what Paddle 2 would take from its forward op. The
 * ops that start a backward pass get their role. */
bool pt_pir_name_gradients(pt_arena *arena, pt_program *program, const pt_map *output_names, pt_error *error);
/* read_roles.c: gives all other ops theirs. */
void pt_pir_give_roles(pt_arena *arena, pt_program *program);

#endif
