/* Making up inputs that resemble real ones, from what the program says of its data. */
#ifndef PT_AMP_PROBE_H
#define PT_AMP_PROBE_H

#include "passes/amp/calibrate/parts.h"

typedef enum pt_input_role {
    PT_INPUT_DATA,  /* any numbers within its range */
    PT_INPUT_INDEX, /* rows of a table */
    PT_INPUT_SIZE,  /* the width or length of the largest input */
    PT_INPUT_ONES,  /* a mask, a flag or a factor */
} pt_input_role;

typedef struct pt_input_guess {
    const pt_var *var;
    pt_input_role role;
    pt_shape declared, shape; /* `declared` has the sizes that are free as unknown */
    pt_interval range;        /* of its data. For an index, `high` is the number of rows */
    int channel_axis;         /* of a picture, or 0 */
} pt_input_guess;

typedef PT_VEC(pt_input_guess) pt_input_guesses;

/* What the data is like. Only pictures tell the last ones apart. */
typedef enum pt_pattern {
    PT_PATTERN_NOISE,
    PT_PATTERN_POSITIVE,
    PT_PATTERN_DARK_TEXT,
    PT_PATTERN_LIGHT_TEXT,
    PT_PATTERN_SQUARES,
    PT_PATTERN_BLACK,
    PT_PATTERN_WHITE,
} pt_pattern;

/* roles.c: all but the free sizes. Fails on a bad option `shape`. */
bool pt_guess_inputs(const pt_evidence *evidence, pt_input_guesses *inputs);
/* sizes.c: the first sets the free sizes to usual ones. The second looks for others with which more of the program
 * runs, and tells whether it found any. */
void pt_guess_sizes(pt_input_guesses inputs);
bool pt_find_better_sizes(const pt_recorder *recorder, pt_input_guesses inputs);
/* scales.c: corrects the ranges by what the first ops show of real data. */
void pt_find_ranges(const pt_evidence *evidence, pt_input_guesses inputs);
/* patterns.c. `flips` may be NULL. The sample lasts as long as the pool's arena. */
bool pt_make_up_sample(pt_input_guesses inputs, pt_pattern pattern, const bool *flips, pt_arena *arena,
                       pt_sample *sample, pt_error *error);

/* The one data input that is no weight and is not made from weights alone, or NULL. `is_constant` is by value. */
const pt_use *pt_only_data_input(const pt_step *step, const bool *is_constant);
const bool *pt_find_constants(pt_arena *arena, const pt_flow *flow);

#endif
