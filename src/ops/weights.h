/* The weights of a running program. A constant one is loaded or packed once, and they lie side by side, where the
 * system can back them with huge pages. */
#ifndef PT_OPS_WEIGHTS_H
#define PT_OPS_WEIGHTS_H

#include "ops/coding.h"

typedef struct pt_weights pt_weights;

/* What a session knows of its variables, by id. */
typedef struct pt_weight_uses {
    const pt_program *program;
    const bool *is_constant;
    const bool *is_loaded; /* some op wants it as a tensor */
    const pt_codings *codings;
} pt_weight_uses;

/* They serve the program or its clones, one session after another. Each finds what the last one made of the program's
 * own weights, if it wants the same, and otherwise that memory. */
pt_weights *pt_weights_new(pt_arena *arena, const pt_program *program);
/* For as long as `arena` lives. False if they serve another. */
bool pt_weights_serve(pt_weights *weights, pt_arena *arena, pt_weight_uses uses);
/* A weight that is coded or may change goes in `pool`. */
bool pt_weights_load(pt_weights *weights, const pt_var *var, pt_pool *pool, pt_tensor *out, pt_error *error);

/* The rest is for constant and coded weights, which go from their file straight into the form that a kernel wants. */

/* NULL on failure. Levels become floats, unless the kernel can take them. */
const pt_matrix *pt_weights_panels(pt_weights *weights, const pt_var *var, const pt_packing *packing, bool takes_levels,
                                   pt_error *error);
/* One row of a matrix. */
void pt_weights_read_row(const pt_weights *weights, const pt_var *var, int64_t row, void *out);

/* The right factor of a product of integers, with what each column needs afterwards. */
typedef struct pt_integer_weight {
    pt_matrix words;
    int32_t *sums;
    float *steps;
} pt_integer_weight;

/* NULL if the weight is not int8 with a scale for each column, or there is no memory. */
const pt_integer_weight *pt_weights_integers(pt_weights *weights, const pt_var *var, const pt_packing *packing);

struct pt_onednn;
struct pt_onednn_layer;

/* Makes a layer from the plain weight, or gives NULL. */
typedef struct pt_onednn_layer *pt_layer_maker(struct pt_onednn *onednn, const void *sizes, const void *weight);
/* NULL if oneDNN is not wanted, or cannot take the weight. `packing` only tells its uses apart. */
struct pt_onednn_layer *pt_weights_layer(pt_weights *weights, const pt_var *var, const pt_packing *packing,
                                         pt_layer_maker *make, const void *sizes);

#endif
