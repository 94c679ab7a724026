#ifdef ONEDNN_FOLDER

#include "kernels/onednn.h"

#include "base/pages.h"
#include "base/text.h"
#include "kernels/isa.h"
#include "kernels/onednn_library.h"
#include "kernels/parallel.h"

#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 64 };
/* oneDNN's kernels keep sizes and offsets in bytes in 32 bits. */
enum { MOST_ELEMENTS = INT32_MAX / sizeof(float) };

struct pt_onednn {
    pt_dnnl dnnl;
    pt_arena *arena;
    void *scratchpad; /* for all layers */
    size_t scratchpad_bytes;
};

/* An implementation and its code. */
typedef struct kernel {
    dnnl_primitive_desc_t choice;
    dnnl_primitive_t primitive;
} kernel;

struct pt_onednn_layer {
    pt_onednn *onednn;
    pt_dnnl_problem problem;
    int threads;
    kernel kernel;
    void *packed;
};

static bool processor_has_bf16(void) {
#ifdef __x86_64__
    /* oneDNN uses AMX only where this is present too. */
    return pt_best_isa() == PT_ISA_AVX512 && __builtin_cpu_supports("avx512bf16");
#else
    return false;
#endif
}

static dnnl_data_type_t type_of(pt_dtype dtype) {
    switch (dtype) {
    case PT_FP32: return dnnl_f32;
    case PT_BF16: return dnnl_bf16;
    default: return dnnl_data_type_undef;
    }
}

bool pt_onednn_is_wanted(pt_dtype dtype) {
    const char *setting = getenv("PROGTOOL_ONEDNN");
    if (setting && pt_equal(setting, "never"))
        return false;
    if (setting && pt_equal(setting, "always"))
        return type_of(dtype) != dnnl_data_type_undef;
    return dtype == PT_BF16 && processor_has_bf16();
}

static void close_onednn(void *resource) {
    pt_onednn *onednn = resource;
    pt_dnnl_close(&onednn->dnnl);
    free(onednn->scratchpad);
}

pt_onednn *pt_onednn_open(pt_arena *arena) {
    pt_onednn *onednn = PT_NEW(arena, pt_onednn);
    onednn->arena = arena;
    pt_defer(arena, close_onednn, onednn);
    return pt_dnnl_open(&onednn->dnnl) ? onednn : NULL;
}

static void *allocate(size_t bytes) {
    void *memory = aligned_alloc(ALIGNMENT, (bytes / ALIGNMENT + 1) * ALIGNMENT);
    if (memory)
        pt_prefer_huge_pages(memory, bytes);
    return memory;
}

static void drop_kernel(const pt_dnnl *dnnl, kernel dropped) {
    if (dropped.primitive)
        dnnl->primitive_destroy(dropped.primitive);
    if (dropped.choice)
        dnnl->primitive_desc_destroy(dropped.choice);
}

static pt_dnnl_layout layout_of(const pt_dnnl *dnnl, kernel k, int role) {
    return dnnl->primitive_desc_query_md(k.choice, dnnl_query_exec_arg_md, role);
}

static bool reserve_scratchpad(pt_onednn *onednn, size_t bytes) {
    if (bytes <= onednn->scratchpad_bytes)
        return true;
    free(onednn->scratchpad);
    onednn->scratchpad = allocate(bytes);
    onednn->scratchpad_bytes = onednn->scratchpad ? bytes : 0;
    return onednn->scratchpad;
}

/* A reorder has no weight. */
static bool execute(pt_onednn *onednn, kernel k, const void *source, const void *weight, void *result) {
    const pt_dnnl *dnnl = &onednn->dnnl;
    size_t scratchpad_bytes = dnnl->memory_desc_get_size(layout_of(dnnl, k, DNNL_ARG_SCRATCHPAD));
    if (!reserve_scratchpad(onednn, scratchpad_bytes))
        return false;
    const struct {
        int role;
        const void *data;
    } arrays[] = {{DNNL_ARG_SRC, source},
                  {DNNL_ARG_WEIGHTS, weight},
                  {DNNL_ARG_DST, result},
                  {DNNL_ARG_SCRATCHPAD, scratchpad_bytes ? onednn->scratchpad : NULL}};
    dnnl_exec_arg_t arguments[PT_COUNT(arrays)];
    int count = 0;
    bool done = true;
    for (size_t i = 0; done && i < PT_COUNT(arrays); i++) {
        if (!arrays[i].data)
            continue;
        arguments[count].arg = arrays[i].role;
        done = dnnl->memory_create(&arguments[count].memory, layout_of(dnnl, k, arrays[i].role), dnnl->engine,
                                   (void *)arrays[i].data) == dnnl_success;
        count += done;
    }
    done = done && dnnl->primitive_execute(k.primitive, dnnl->stream, count, arguments) == dnnl_success &&
           dnnl->stream_wait(dnnl->stream) == dnnl_success;
    while (count)
        dnnl->memory_destroy(arguments[--count].memory);
    return done;
}

static bool reorder(pt_onednn *onednn, pt_dnnl_layout from, const void *source, pt_dnnl_layout to, void *result) {
    const pt_dnnl *dnnl = &onednn->dnnl;
    kernel k = {0};
    bool done = dnnl->reorder_primitive_desc_create(&k.choice, from, dnnl->engine, to, dnnl->engine,
                                                    dnnl->attributes) == dnnl_success &&
                dnnl->primitive_create(&k.primitive, k.choice) == dnnl_success &&
                execute(onednn, k, source, NULL, result);
    drop_kernel(dnnl, k);
    return done;
}

static bool is_in_range(const pt_dnnl_array *array) {
    int64_t count = 1;
    for (int64_t axis = 0; axis < array->rank; axis++)
        count = pt_dim_mul(count, array->dims[axis]);
    return array->type != dnnl_data_type_undef && count > 0 && count <= MOST_ELEMENTS;
}

/* oneDNN's reference implementations, such as "ref:any" and "gemm:ref", are far slower than our own kernels. */
static bool is_fast(const pt_dnnl *dnnl, dnnl_primitive_desc_t choice) {
    const char *name;
    return dnnl->primitive_desc_query(choice, dnnl_query_impl_info_str, 0, &name) == dnnl_success &&
           !strstr(name, "ref");
}

static bool make_kernel(const pt_dnnl *dnnl, const pt_dnnl_problem *problem, kernel *made) {
    if (!is_in_range(&problem->source) || !is_in_range(&problem->weight) || !is_in_range(&problem->result))
        return false;
    made->choice = pt_dnnl_choose(dnnl, problem);
    return made->choice && is_fast(dnnl, made->choice) &&
           dnnl->primitive_create(&made->primitive, made->choice) == dnnl_success;
}

static bool pack(pt_onednn_layer *layer, pt_dnnl_layout from, const void *weight, pt_dnnl_layout to) {
    void *packed = allocate(layer->onednn->dnnl.memory_desc_get_size(to));
    if (!packed || !reorder(layer->onednn, from, weight, to, packed)) {
        free(packed);
        return false;
    }
    free(layer->packed);
    layer->packed = packed;
    return true;
}

/* Suits the layer to a problem and to the thread count, or leaves it as it was. `weight` may be its own packed one. */
static bool prepare(pt_onednn_layer *layer, const pt_dnnl_problem *problem, pt_dnnl_layout layout, const void *weight) {
    const pt_dnnl *dnnl = &layer->onednn->dnnl;
    kernel fresh = {0};
    bool ready = make_kernel(dnnl, problem, &fresh);
    if (ready) {
        pt_dnnl_layout preferred = layout_of(dnnl, fresh, DNNL_ARG_WEIGHTS);
        ready = (weight == layer->packed && dnnl->memory_desc_equal(layout, preferred)) ||
                pack(layer, layout, weight, preferred);
    }
    drop_kernel(dnnl, ready ? layer->kernel : fresh);
    if (ready) {
        layer->kernel = fresh;
        layer->problem = *problem;
        layer->threads = pt_thread_count();
    }
    return ready;
}

static void free_layer(void *resource) {
    pt_onednn_layer *layer = resource;
    drop_kernel(&layer->onednn->dnnl, layer->kernel);
    free(layer->packed);
}

static pt_onednn_layer *make_layer(pt_onednn *onednn, const pt_dnnl_problem *problem, const void *weight) {
    pt_arena *arena = pt_arena_new(onednn->arena);
    pt_onednn_layer *layer = PT_NEW(arena, pt_onednn_layer);
    layer->onednn = onednn;
    pt_defer(arena, free_layer, layer);
    dnnl_memory_desc_t storage = {0};
    pt_dnnl_layout plain = pt_dnnl_describe(&onednn->dnnl, &problem->weight, &storage);
    bool ready = plain && prepare(layer, problem, plain, weight);
    pt_dnnl_forget(&onednn->dnnl, &storage);
    if (!ready)
        pt_arena_free(arena);
    return ready ? layer : NULL;
}

static bool run_layer(pt_onednn_layer *layer, const pt_dnnl_problem *problem, const void *source, float *result) {
    if (memcmp(&problem->weight, &layer->problem.weight, sizeof problem->weight) != 0)
        return false;
    bool is_ready = layer->threads == pt_thread_count() && memcmp(problem, &layer->problem, sizeof *problem) == 0;
    if (!is_ready &&
        !prepare(layer, problem, layout_of(&layer->onednn->dnnl, layer->kernel, DNNL_ARG_WEIGHTS), layer->packed))
        return false;
    return execute(layer->onednn, layer->kernel, source, layer->packed, result);
}

static pt_dnnl_problem pose_product(const pt_onednn_product *p) {
    dnnl_data_type_t type = type_of(p->dtype);
    return (pt_dnnl_problem){.source = {{p->rows, p->depth}, 2, type, dnnl_ab},
                             .weight = {{p->depth, p->columns}, 2, type, p->transposed ? dnnl_ba : dnnl_ab},
                             .result = {{p->rows, p->columns}, 2, dnnl_f32, dnnl_ab}};
}

pt_onednn_layer *pt_onednn_product_layer(pt_onednn *onednn, const pt_onednn_product *product, const void *weight) {
    pt_dnnl_problem problem = pose_product(product);
    return make_layer(onednn, &problem, weight);
}

bool pt_onednn_multiply(pt_onednn_layer *layer, const pt_onednn_product *product, const void *a, float *out) {
    pt_dnnl_problem problem = pose_product(product);
    return run_layer(layer, &problem, a, out);
}

/* No model needs a window that lies wholly in the padding, or steps that overflow oneDNN's offsets. */
static bool is_ordinary(const pt_window_axis *axis) {
    int64_t span = pt_dim_mul(axis->taps - 1, axis->dilation);
    return PT_MIN(axis->padding, axis->padding_after) >= 0 && PT_MAX(axis->padding, axis->padding_after) <= span &&
           PT_MAX(span, PT_MAX(axis->stride, axis->dilation)) <= INT16_MAX;
}

static bool pose_convolution(const pt_onednn_convolution *c, pt_dnnl_problem *problem) {
    const pt_window_axis *depth = &c->window.axes[PT_DEPTH];
    const pt_window_axis *y = &c->window.axes[PT_HEIGHT], *x = &c->window.axes[PT_WIDTH];
    if (depth->elements != 1 || depth->taps != 1 || depth->positions != 1 || depth->padding || !is_ordinary(y) ||
        !is_ordinary(x))
        return false;
    dnnl_data_type_t type = type_of(c->dtype);
    *problem = (pt_dnnl_problem){
        .source = {{c->batch, c->groups * c->channels, y->elements, x->elements}, 4, type, dnnl_nhwc},
        .weight = {{c->features, c->channels, y->taps, x->taps}, 4, type, dnnl_oihw},
        .result = {{c->batch, c->groups * c->features, y->positions, x->positions}, 4, dnnl_f32, dnnl_nhwc},
        .strides = {y->stride, x->stride},
        .gaps = {y->dilation - 1, x->dilation - 1},
        .padding = {y->padding, x->padding},
        .padding_after = {y->padding_after, x->padding_after}};
    if (c->groups != 1)
        problem->weight = (pt_dnnl_array){{c->groups, c->features, c->channels, y->taps, x->taps}, 5, type, dnnl_goihw};
    return true;
}

pt_onednn_layer *pt_onednn_convolution_layer(pt_onednn *onednn, const pt_onednn_convolution *conv, const void *filter) {
    pt_dnnl_problem problem;
    return pose_convolution(conv, &problem) ? make_layer(onednn, &problem, filter) : NULL;
}

bool pt_onednn_convolve(pt_onednn_layer *layer, const pt_onednn_convolution *conv, const void *image, float *out) {
    pt_dnnl_problem problem;
    return pose_convolution(conv, &problem) && run_layer(layer, &problem, image, out);
}

#endif
