#include "io/picture/prepare.h"

#include "base/text.h"
#include "io/picture/steps.h"
#include "kernels/convert.h"

#include <fnmatch.h>

enum { MOST_STEPS = 64 };

static bool check_keys(const pt_preparation *p, const pt_picture_step *step) {
    const char *keys = step->keys ? pt_join(p->arena, " type ", step->keys, "") : NULL;
    if (keys && p->arguments && p->arguments->kind != PT_YAML_MAP)
        return pt_fail(p->error, "its arguments have no names");
    for (size_t i = 0; keys && p->arguments && i < p->arguments->items.count; i += 2) {
        const char *key = p->arguments->items.at[i]->text;
        if (!strstr(keys, pt_join(p->arena, " ", key, " ")) && p->arguments->items.at[i + 1]->kind != PT_YAML_NULL)
            return pt_fail(p->error, "progtool does not know its argument \"%s\"", key);
    }
    return true;
}

/* PaddleX writes a step as `Name: {...}`, and the others as `{type: Name, ...}`. */
static bool apply_step(pt_preparation *p, const pt_yaml *node) {
    static const pt_picture_step *const tables[] = {[PT_PADDLEX] = pt_paddlex_steps,
                                                    [PT_PADDLE_DETECTION] = pt_detection_steps,
                                                    [PT_PADDLE_SEG] = pt_segmentation_steps};
    const bool is_keyed = p->config->toolkit == PT_PADDLEX && node->kind == PT_YAML_MAP && node->items.count;
    const char *name = is_keyed ? node->items.at[0]->text : pt_yaml_text(node, "type", node->text);
    p->arguments = is_keyed ? pt_yaml_get(node, name) : node->kind == PT_YAML_MAP ? node : NULL;
    const pt_picture_step *step = tables[p->config->toolkit];
    while (step->name && fnmatch(step->name, name, 0) != 0)
        step++;
    if (step->name)
        return (check_keys(p, step) && (!step->apply || step->apply(p))) || pt_failed_at(p->error, "%s", name);
    pt_error_set(p->error, PT_FAILED, "progtool does not know the step \"%s\"", name);
    pt_error_hint(p->error, "give other steps with --preprocess FILE, or prepared arrays as .npz files");
    return false;
}

static bool apply_steps(pt_preparation *p) {
    const pt_config *config = p->config;
    if (config->steps->items.count > MOST_STEPS)
        return pt_fail(p->error, "%s: it has more than %d steps", config->path, MOST_STEPS);
    if (config->toolkit == PT_PADDLE_SEG) { /* which has no steps for these */
        p->wants_channels_first = true;
        if (!pt_step_normalize(p, 1, PT_TRIPLE(0), PT_TRIPLE(1)))
            return false;
    }
    PT_EACH(node, config->steps->items)
        if (!apply_step(p, *node))
            return pt_failed_at(p->error, "%s: line %zu", config->path, (*node)->line);
    return true;
}

static const pt_var *picture_input(pt_var_list inputs) {
    const pt_var *found = inputs.count == 1 ? inputs.at[0] : NULL;
    PT_EACH(var, inputs)
        if (pt_equal((*var)->name, "image") || (!found && (pt_equal((*var)->name, "x") || (*var)->dims.count == 4)))
            found = *var;
    return found;
}

static bool ask_for_config(const pt_var *input, pt_error *error) {
    const int64_t *dims = input->dims.count == 4 ? input->dims.at : (const int64_t[4]){0};
    pt_error_set(error, PT_FAILED,
                 "no inference.yml, infer_cfg.yml or deploy.yaml beside the model says how to prepare "
                 "a picture");
    pt_error_hint(error,
                  "give --preprocess FILE, starting from: Preprocess: [{type: Resize, target_size: [%lld, %lld]}, "
                  "{type: NormalizeImage, mean: [0.5, 0.5, 0.5], std: [0.5, 0.5, 0.5]}, {type: Permute}]",
                  (long long)(dims[2] > 0 ? dims[2] : 640), (long long)(dims[3] > 0 ? dims[3] : 640));
    return false;
}

static bool picture_tensor(const pt_preparation *p, pt_pool *pool, pt_tensor *out) {
    const pt_picture *picture = &p->picture;
    const int64_t pixels = picture->height * picture->width;
    const pt_shape shape = p->wants_channels_first ? PT_SHAPE(1, PT_CHANNELS, picture->height, picture->width)
                                                   : PT_SHAPE(1, picture->height, picture->width, PT_CHANNELS);
    if (!pt_tensor_create(out, pool, PT_FP32, &shape, p->error))
        return false;
    float *data = out->data;
    for (int64_t pixel = 0, at = 0; pixel < pixels; pixel++)
        for (int channel = 0; channel < PT_CHANNELS; channel++, at++)
            data[p->wants_channels_first ? channel * pixels + pixel : at] = pt_picture_at(picture, at);
    return true;
}

/* Detectors before 2.0 take three numbers as `im_shape`, and mean the original picture by them. */
static bool fact_tensor(const pt_preparation *p, const pt_picture *original, const pt_var *var, pt_pool *pool,
                        pt_tensor *out) {
    const double height = (double)original->height, width = (double)original->width;
    const struct {
        const char *name;
        int64_t count;
        double values[3];
    } facts[] = {{"im_shape", 2, {p->resized_height, p->resized_width}},
                 {"scale_factor", 2, {p->fy, p->fx}},
                 {"im_size", 2, {height, width}},
                 {"im_shape", 3, {height, width, 1}},
                 {"im_info", 3, {(double)p->picture.height, (double)p->picture.width, p->fx}}};
    const int64_t wanted = var->dims.count ? var->dims.at[var->dims.count - 1] : PT_UNKNOWN;
    for (size_t i = 0; i < PT_COUNT(facts); i++) {
        if (!pt_equal(var->name, facts[i].name) || !pt_dims_agree(wanted, facts[i].count))
            continue;
        if (!pt_tensor_create(out, pool, PT_FP32, &PT_SHAPE(1, facts[i].count), p->error))
            return false;
        pt_convert(PT_FP32, out->data, PT_FP64, facts[i].values, facts[i].count);
        return true;
    }
    pt_error_set(p->error, PT_FAILED, "a picture gives no value for the program's input \"%s\"", var->name);
    pt_error_hint(p->error, "give the samples as .npz files");
    return false;
}

static bool add_feeds(pt_arena *arena, const pt_preparation *p, const pt_picture *original, pt_var_list inputs,
                      pt_named_tensors *feeds) {
    pt_pool *pool = pt_pool_new(arena);
    const pt_var *main_input = picture_input(inputs);
    PT_EACH(var, inputs) {
        pt_tensor floats, value;
        pt_dtype dtype = pt_dtype_is_integer((*var)->dtype) ? (*var)->dtype : PT_FP32;
        if (!(*var == main_input ? picture_tensor(p, pool, &floats) : fact_tensor(p, original, *var, pool, &floats)) ||
            !pt_tensor_convert(&value, &floats, dtype, pool, p->error))
            return false;
        pt_tensor_release(&floats);
        PT_PUSH(arena, feeds, (pt_named_tensor){pt_join(arena, (*var)->name, "", ""), value});
    }
    return true;
}

/* A detector that is told about the resizing undoes it in its boxes. */
static pt_view view_of(const pt_preparation *p, const pt_picture *original, bool knows_resizing) {
    const double height = (double)original->height, width = (double)original->width;
    return (pt_view){(double)p->picture.height / (height * p->fy), (double)p->picture.width / (width * p->fx),
                     knows_resizing ? height : height * p->fy, knows_resizing ? width : width * p->fx};
}

bool pt_prepare_picture(pt_arena *arena, const pt_config *config, pt_picture picture, pt_var_list inputs,
                        pt_named_tensors *feeds, pt_view *view, pt_error *error) {
    if (!picture_input(inputs))
        return pt_fail(error, "the program has no input that takes a picture");
    if (!config)
        return ask_for_config(picture_input(inputs), error);
    pt_preparation p = {.arena = pt_arena_new(arena),
                        .config = config,
                        .picture = picture,
                        .resized_height = (double)picture.height,
                        .resized_width = (double)picture.width,
                        .fy = 1,
                        .fx = 1,
                        .error = error};
    bool done = apply_steps(&p) && add_feeds(arena, &p, &picture, inputs, feeds);
    *view = view_of(&p, &picture, inputs.count > 1);
    pt_arena_free(p.arena);
    return done;
}
