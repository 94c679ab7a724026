/* What the formats with scales need to know of a program: how its weights meet their inputs, what calibration saw of
 * those, and each weight's levels. docs/quantization.md tells how and why. */
#ifndef PT_AMP_LAYERS_H
#define PT_AMP_LAYERS_H

#include "kernels/integers.h"
#include "passes/amp/graph.h"
#include "passes/amp/levels/levels.h"

/* A product of an activation and a constant weight. */
typedef struct pt_layer {
    uint32_t step;
    const pt_var *weight, *input;
    const pt_var *result; /* of a convolution, after its bias and ReLU; NULL if its kernel can give floats */
    bool is_convolution, has_channels_last;
    bool has_rows;       /* all the weight's channels meet the same rows, or patches, of the input */
    bool may_be_integer; /* it is the weight's one reader, and its activations are written once */
} pt_layer;

typedef struct pt_layer_weight {
    pt_channel_axis axis;
    pt_moments moments;           /* of the rows that it is multiplied with */
    const pt_var *smoothed_input; /* or NULL. Then an integer layer has levels of its own, as PT_FORMAT_A8 */
    pt_levels *levels[PT_FORMAT_COUNT];
} pt_layer_weight;

typedef struct pt_layers {
    PT_VEC(pt_layer) all;
    pt_layer_weight *weights; /* by variable */
    pt_grid *grids;           /* by variable: what an activation is rounded to */
    const float **spreads;    /* by variable, or NULL: what each element of its rows is divided by before that */
    pt_arena *sketches;       /* holds the moments */
} pt_layers;

pt_layers *pt_find_layers(const pt_amp_graph *graph);

/* Whether the format suits the weight's shape and readers. */
bool pt_weight_takes(const pt_amp_graph *graph, const pt_var *weight, pt_number_format format);
/* With its scales. */
uint64_t pt_stored_bytes(const pt_amp_graph *graph, const pt_var *weight, pt_number_format format);
/* They are computed once, and last as long as the graph's program. */
const pt_levels *pt_levels_of(const pt_amp_graph *graph, const pt_var *weight, pt_number_format format);
/* The format under which the levels of a weight are kept. */
pt_number_format pt_format_of_levels(const pt_amp_graph *graph, const pt_var *weight, pt_number_format stored,
                                     bool is_for_integers);
/* Computes those of the whole ladder that are fitted, and frees the moments. */
void pt_fit_all_levels(const pt_amp_graph *graph);
/* Frees all but those in `formats`, which go by variable, and those of integer layers. */
void pt_drop_other_levels(const pt_amp_graph *graph, const pt_number_format *formats);

#endif
