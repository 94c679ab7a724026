/* NumPy's arrays in a pickle. bf16, which NumPy lacks, is uint16 there. */
#ifndef PT_IO_CHECKPOINT_ARRAYS_H
#define PT_IO_CHECKPOINT_ARRAYS_H

#include "io/checkpoint/pickle.h"
#include "io/file.h"
#include "ir/weight.h"

/* Gives the weight its type, shape and source. That stays in the pickle, or else is a copy in `arena`. */
bool pt_pickled_array(pt_arena *arena, const pt_pickled *array, pt_weight *weight, pt_error *error);
bool pt_pickled_shape(const pt_pickled *tuple, pt_shape *shape, pt_error *error);

/* These append opcodes that push one value. */
void pt_pickle_add_text(pt_text *pickle, const char *text);
/* The weight's elements go between the two. */
bool pt_pickle_begin_array(pt_text *pickle, const pt_weight *weight, pt_error *error);
void pt_pickle_end_array(pt_text *pickle);

#endif
