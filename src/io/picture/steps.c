#include "io/picture/steps.h"

#include "base/text.h"

#include <math.h>
#include <strings.h>

bool pt_step_numbers(const pt_preparation *p, const char *key, size_t count, double *numbers) {
    const pt_yaml *value = pt_yaml_get(p->arguments, key);
    if (!value)
        return true;
    bool is_list = value->kind == PT_YAML_LIST,
         fits = !is_list || value->items.count == count || value->items.count == 1;
    for (size_t i = 0; fits && i < count; i++)
        fits = pt_yaml_number(is_list ? value->items.at[i % value->items.count] : value, &numbers[i]);
    if (fits)
        return true;
    return count == 1 ? pt_fail(p->error, "%s has to be a number", key)
                      : pt_fail(p->error, "%s has to be one number or %zu", key, count);
}

bool pt_step_sizes(const pt_preparation *p, const char *key, size_t count, double *sizes) {
    if (!pt_step_numbers(p, key, count, sizes))
        return false;
    for (size_t i = 0; i < count; i++)
        if (sizes[i] < 1 || sizes[i] > (double)PT_MOST_PIXELS || sizes[i] != floor(sizes[i]))
            return pt_yaml_get(p->arguments, key) ? pt_fail(p->error, "%s cannot be %g", key, sizes[i])
                                                  : pt_fail(p->error, "it needs %s", key);
    return true;
}

bool pt_step_sampling(const pt_preparation *p, const char *key, pt_sampling *sampling) {
    static const char *const names[][3] = {[PT_NEAREST] = {"0", "nearest", "nearest"},
                                           [PT_LINEAR] = {"1", "linear", "bilinear"},
                                           [PT_CUBIC] = {"2", "cubic", "bicubic"},
                                           [PT_AREA] = {"3", "area", "area"},
                                           [PT_LANCZOS] = {"4", "lanczos4", "lanczos"}};
    const char *given = pt_yaml_text(p->arguments, key, names[*sampling][0]);
    for (size_t kind = 0; kind < PT_COUNT(names); kind++) {
        for (size_t i = 0; i < PT_COUNT(names[kind]); i++) {
            if (strcasecmp(given, names[kind][i]) == 0) {
                *sampling = (pt_sampling)kind;
                return true;
            }
        }
    }
    return pt_fail(p->error, "progtool does not know the %s \"%s\"", key, given);
}

bool pt_step_switch(const pt_preparation *p, const char *key, bool fallback) {
    const char *given = pt_yaml_text(p->arguments, key, fallback ? "true" : "false");
    return strcasecmp(given, "false") != 0 && strcasecmp(given, "no") != 0 && strcasecmp(given, "off") != 0 &&
           !pt_equal(given, "0");
}

bool pt_step_expect(const pt_preparation *p, const char *key, const char *value) {
    const char *given = pt_yaml_text(p->arguments, key, value);
    return strcasecmp(given, value) == 0 || pt_fail(p->error, "progtool knows only %s: %s, not %s", key, value, given);
}

bool pt_step_resize(pt_preparation *p, pt_resizing how) {
    p->resized_height = how.height;
    p->resized_width = how.width;
    p->fy = how.fy ? how.fy : how.height / (double)p->picture.height;
    p->fx = how.fx ? how.fx : how.width / (double)p->picture.width;
    return pt_picture_resize(p->arena, &p->picture, how, p->error);
}

bool pt_step_window(pt_preparation *p, double top, double left, double height, double width, const double *fill) {
    const pt_picture old = p->picture;
    pt_picture *out = &p->picture;
    bool stays_bytes = old.bytes && !fill[0] && !fill[1] && !fill[2];
    if (!pt_picture_new(p->arena, height, width, stays_bytes, out, p->error))
        return false;
    for (int64_t y = (int64_t)top, at = 0; y < (int64_t)top + out->height; y++) {
        for (int64_t x = (int64_t)left; x < (int64_t)left + out->width; x++) {
            for (int c = 0; c < PT_CHANNELS; c++, at++) {
                bool is_inside = y < old.height && x < old.width;
                float value = is_inside ? pt_picture_at(&old, (y * old.width + x) * PT_CHANNELS + c) : (float)fill[c];
                if (out->bytes)
                    out->bytes[at] = (uint8_t)value;
                else
                    out->values[at] = value;
            }
        }
    }
    return true;
}

bool pt_step_normalize(pt_preparation *p, double scale, const double *mean, const double *std) {
    const pt_picture old = p->picture;
    if (!std[0] || !std[1] || !std[2])
        return pt_fail(p->error, "std cannot be 0");
    if (old.bytes && !pt_picture_new(p->arena, (double)old.height, (double)old.width, false, &p->picture, p->error))
        return false;
    for (int64_t at = 0; at < old.height * old.width * PT_CHANNELS;)
        for (int c = 0; c < PT_CHANNELS; c++, at++)
            p->picture.values[at] = (float)((pt_picture_at(&old, at) * scale - mean[c]) / std[c]);
    return true;
}

void pt_step_swap_red_and_blue(pt_preparation *p) {
    const pt_picture picture = p->picture;
    for (int64_t at = 0; at < picture.height * picture.width * PT_CHANNELS; at += PT_CHANNELS) {
        float red = pt_picture_at(&picture, at);
        if (picture.bytes) {
            picture.bytes[at] = picture.bytes[at + 2];
            picture.bytes[at + 2] = (uint8_t)red;
        } else {
            picture.values[at] = picture.values[at + 2];
            picture.values[at + 2] = red;
        }
    }
}
