#include "io/pir/versions.h"

#include "io/pir/reader.h"

/* As the upgrade rules of Paddle 3.3.1 have them. */
static const struct {
    const char *op, *attrs[3];
} widened[] = {
    {"add_group_norm_silu", {"epsilon"}},
    {"bicubic_interp", {"scale"}},
    {"bilinear_interp", {"scale"}},
    {"expand_as", {"target_shape"}},
    {"group_norm", {"epsilon"}},
    {"group_norm_silu_xpu", {"epsilon"}},
    {"kthvalue", {"k"}},
    {"leaky_relu", {"negative_slope"}},
    {"linear_interp", {"scale"}},
    {"logit", {"eps"}},
    {"lp_pool2d", {"strides", "paddings"}},
    {"nearest_interp", {"scale"}},
    {"pad3d", {"pad_value"}},
    {"pool2d", {"strides", "paddings"}},
    {"pool3d", {"kernel_size", "strides", "paddings"}},
    {"softplus", {"beta", "threshold"}},
    {"top_p_sampling", {"seed"}},
    {"trilinear_interp", {"scale"}},
};

static bool was_widened(const char *op, const char *attr) {
    for (size_t i = 0; i < PT_COUNT(widened); i++) {
        const char *rest = pt_starts_with(op, widened[i].op) ? op + strlen(widened[i].op) : NULL;
        for (size_t k = 0; rest && k < PT_COUNT(widened[i].attrs) && widened[i].attrs[k]; k++)
            if (pt_equal(attr, widened[i].attrs[k]) && (!*rest || pt_equal(rest, "_") || pt_equal(rest, "_grad")))
                return true;
    }
    return false;
}

pt_attr_type pt_pir_written_type(const char *op, const char *attr, pt_attr_type type) {
    static const pt_attr_type widths[][2] = {{PT_ATTR_INT, PT_ATTR_LONG},
                                             {PT_ATTR_INTS, PT_ATTR_LONGS},
                                             {PT_ATTR_FLOAT, PT_ATTR_DOUBLE},
                                             {PT_ATTR_FLOATS, PT_ATTR_DOUBLES}};
    for (size_t i = 0; i < PT_COUNT(widths); i++)
        if ((type == widths[i][0] || type == widths[i][1]) && was_widened(op, attr))
            return widths[i][pt_ends_with(op, "_grad")];
    return type;
}

static void retype_item(pt_arena *arena, json_t *typed, bool is_wide) {
    static const char *const widths[][2] = {{"0.a_i32", "0.a_i64"}, {"0.a_f32", "0.a_f64"}};
    for (size_t i = 0; i < PT_COUNT(widths); i++)
        if (pt_equal(pt_pir_tag(typed), widths[i][!is_wide]) &&
            json_string_set(json_object_get(typed, "#"), widths[i][is_wide]))
            pt_exhausted(arena);
}

void pt_pir_retype_attrs(pt_arena *arena, const char *op, json_t *attrs) {
    for (size_t i = 0; i < json_array_size(attrs); i++) {
        json_t *typed = json_object_get(json_array_get(attrs, i), "AT"), *items = json_object_get(typed, "D");
        if (!was_widened(op, pt_pir_string(json_object_get(json_array_get(attrs, i), "N"))))
            continue;
        retype_item(arena, typed, pt_ends_with(op, "_grad"));
        for (size_t k = 0; k < json_array_size(items); k++)
            retype_item(arena, json_array_get(items, k), pt_ends_with(op, "_grad"));
    }
}
