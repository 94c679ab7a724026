/* The elements of made-up inputs. */
#include "passes/amp/probe/probe.h"

/* A larger input would make the probe slower than anyone expects a rewrite to be. */
enum { MOST_ELEMENTS = 1 << 25 };

/* A language model's largest activations come on its special tokens, which stand at the ends of the table, and on
 * frequent ones, which stand early. */
static int64_t made_up_index(int64_t position, int64_t rows, pt_rng *rng) {
    enum { SPACING = 8 };
    const int64_t ends[] = {0, 2, rows - 1, 1};
    int64_t row = position % SPACING == SPACING - 1 ? ends[position / SPACING % (int64_t)PT_COUNT(ends)]
                                                    : (int64_t)pow((double)rows + 1, pt_rng_uniform(rng)) - 1;
    return PT_MIN(row, rows - 1);
}

static uint64_t bits_of_cell(int64_t row, int64_t column) {
    return pt_rng_next(&(pt_rng){(uint64_t)row << 32 | (uint64_t)column});
}

/* Lines of glyphs, each of some of the seven strokes of a digital clock, with a space now and then. */
static bool is_ink(int64_t y, int64_t x) {
    enum { LINE = 24, ADVANCE = 11, TOP = 5, HEIGHT = 14, WIDTH = 8, STROKE = 2 };
    uint64_t glyph = bits_of_cell(y / LINE, x / ADVANCE);
    int64_t down = y % LINE - TOP, across = x % ADVANCE;
    if (down < 0 || down >= HEIGHT || across >= WIDTH || glyph >> 61 == 0)
        return false;
    int bar = down < STROKE ? 0 : down >= HEIGHT - STROKE ? 2 : down / STROKE == HEIGHT / 2 / STROKE ? 1 : -1;
    int side = across < STROKE ? 3 : across >= WIDTH - STROKE ? 5 : -1;
    glyph |= glyph >> 8; /* three strokes in four */
    return (bar >= 0 && glyph >> bar & 1) || (side >= 0 && glyph >> (side + (down >= HEIGHT / 2)) & 1);
}

/* From 0 for the low end of the range to 1 for the high one. A little noise keeps a picture from being so regular that
 * its rounding errors all add up. */
static double brightness(pt_pattern pattern, int64_t y, int64_t x, pt_rng *rng) {
    enum { SIDE = 6 };
    double noise = pt_rng_uniform(rng), grain = noise / 32;
    switch (pattern) {
    case PT_PATTERN_DARK_TEXT: return is_ink(y, x) ? grain : 1 - grain;
    case PT_PATTERN_LIGHT_TEXT: return is_ink(y, x) ? 1 - grain : grain;
    case PT_PATTERN_SQUARES: return bits_of_cell(y / SIDE, x / SIDE) & 1 ? 1 - grain : grain;
    case PT_PATTERN_BLACK: return 0;
    case PT_PATTERN_WHITE: return 1;
    default: return noise;
    }
}

static double made_up_data(const pt_input_guess *input, pt_pattern pattern, int64_t position, pt_rng *rng) {
    pt_interval range = input->range;
    double share = 0;
    if (input->channel_axis) {
        int64_t pixel = input->channel_axis == 1 ? position : position / input->shape.dims[3];
        int64_t width = input->shape.dims[input->channel_axis == 1 ? 3 : 2];
        share = brightness(pattern, pixel / width % input->shape.dims[input->channel_axis == 1 ? 2 : 1], pixel % width,
                           rng);
    } else {
        share = pt_rng_uniform(rng);
    }
    if (pattern == PT_PATTERN_POSITIVE) /* real data often has a mean, whose sums do not cancel */
        range.low = fmax(range.low, 0);
    double value = range.low + share * (range.high - range.low);
    return pt_dtype_is_float(input->var->dtype) ? value : round(value);
}

static double made_up_element(const pt_input_guess *input, pt_pattern pattern, int64_t position, int64_t extent,
                              pt_rng *rng) {
    switch (input->role) {
    case PT_INPUT_INDEX: return (double)made_up_index(position, (int64_t)input->range.high, rng);
    case PT_INPUT_SIZE: return (double)extent;
    case PT_INPUT_ONES: return 1;
    default: return made_up_data(input, pattern, position, rng);
    }
}

/* A ragged input is one sequence. */
static bool nest(const pt_var *var, pt_tensor *value, pt_pool *pool, pt_error *error) {
    enum { MOST_LEVELS = 8 };
    const int64_t one_sequence[] = {0, 1}, all_rows[] = {0, value->shape.dims[0]};
    pt_ints levels[MOST_LEVELS];
    int count = value->shape.rank > 0 ? PT_MIN(var->lod_level, MOST_LEVELS) : 0;
    for (int level = 0; level < count; level++)
        levels[level] = (pt_ints){level + 1 < count ? one_sequence : all_rows, 2};
    return count <= 0 || pt_tensor_set_lod(value, pool, levels, (size_t)count, error);
}

static bool make_up(const pt_input_guess *input, pt_pattern pattern, int64_t extent, bool is_negated, pt_pool *pool,
                    pt_tensor *value, pt_error *error) {
    const pt_var *var = input->var;
    pt_tensor elements;
    pt_rng rng = {(uint64_t)pattern << 32 | var->id};
    if (var->kind != PT_VAR_TENSOR || !pt_dtype_is_real(var->dtype) || input->shape.rank < 0)
        return pt_fail(error, "it is no tensor of numbers");
    if (pt_shape_count(&input->shape) > MOST_ELEMENTS)
        return pt_fail(error, "the shape %s is too large to try", pt_shape_text(&input->shape).text);
    if (!pt_tensor_create(&elements, pool, PT_FP64, &input->shape, error))
        return false;
    for (int64_t i = 0, count = pt_shape_count(&input->shape); i < count; i++) {
        double element = made_up_element(input, pattern, i, extent, &rng);
        pt_doubles(&elements)[i] = is_negated ? element == 0 : element;
    }
    bool done = pt_tensor_convert(value, &elements, var->dtype, pool, error);
    pt_tensor_release(&elements);
    return done && nest(var, value, pool, error);
}

/* The width or length of the largest input. The last of three axes holds features. */
static int64_t extent_of(pt_input_guesses inputs) {
    int64_t extent = 1, most = 0;
    PT_EACH(input, inputs) {
        const pt_shape *shape = &input->shape;
        int axis = shape->rank == 3 || input->channel_axis == 3 ? shape->rank - 2 : shape->rank - 1;
        if (input->role != PT_INPUT_SIZE && shape->rank > 0 && pt_shape_count(shape) > most) {
            most = pt_shape_count(shape);
            extent = shape->dims[input->var->lod_level > 0 ? 0 : axis];
        }
    }
    return extent;
}

bool pt_make_up_sample(pt_input_guesses inputs, pt_pattern pattern, const bool *flips, pt_arena *arena,
                       pt_sample *sample, pt_error *error) {
    pt_pool *pool = pt_pool_new(arena);
    int64_t extent = extent_of(inputs);
    *sample = (pt_sample){0};
    PT_EACH(input, inputs) {
        pt_named_tensor made = {.name = input->var->name};
        if (!make_up(input, pattern, extent, flips && flips[input->var->id], pool, &made.value, error))
            return pt_failed_at(error, "input \"%s\"", made.name);
        PT_PUSH(arena, &sample->inputs, made);
    }
    return true;
}
