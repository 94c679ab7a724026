#include "passes/fuse/sizes.h"

#include "ir/weight.h"
#include "kernels/convert.h"
#include "passes/fuse/trace.h"

typedef struct history {
    const pt_traced *first, *latest;
} history;

struct pt_sizes {
    const pt_outline *outline;
    pt_arena *arena;
    pt_map histories; /* by id, which serves as the scope */
    pt_tracing tracing;
};

bool pt_size_covers(pt_size a, pt_size b) {
    if (!pt_size_is_free(a) && a.number != 1)
        return true;
    for (int i = 0; i < b.source_count; i++)
        if (!pt_size_has_source(a, b.sources[i]))
            return false;
    return pt_size_is_free(b) || b.number == 1;
}

static pt_traced *declared_value(pt_sizes *sizes, const pt_var *var) {
    pt_shape shape = pt_var_shape(var);
    pt_traced *made = PT_NEW(sizes->arena, pt_traced);
    *made = (pt_traced){.rank = shape.rank, .dims = PT_ARRAY(sizes->arena, pt_size, PT_MAX(shape.rank, 0))};
    for (int axis = 0; axis < shape.rank; axis++)
        made->dims[axis] =
            shape.dims[axis] < 0 ? pt_new_source(&sizes->tracing) : (pt_size){.number = shape.dims[axis]};
    return made;
}

/* Folding constants leaves parts of shapes in weights. */
static void read_small_weight(pt_sizes *sizes, const pt_var *var, pt_traced *v) {
    int64_t count = pt_traced_count(v), stored[PT_MOST_TRACED_ELEMENTS];
    if (!var->weight || !pt_dtype_is_integer(var->weight->dtype) || pt_uses_of(sizes->outline, var)->usage.writes ||
        count < 0 || count > PT_MOST_TRACED_ELEMENTS || count != pt_shape_count(&var->weight->shape))
        return;
    pt_weight_read(var->weight, 0, count, stored);
    v->elements = PT_ARRAY(sizes->arena, pt_size, count);
    for (int64_t i = 0; i < count; i++)
        v->elements[i].number = pt_load_integer(var->weight->dtype, stored, i);
}

static history *history_of(pt_sizes *sizes, const pt_var *var) {
    void **slot = pt_map_slot(sizes->arena, &sizes->histories, (int)var->id, "");
    return *slot = *slot ? *slot : PT_NEW(sizes->arena, history);
}

static void note_write(pt_sizes *sizes, const pt_var *var, const pt_traced *v) {
    history *h = history_of(sizes, var);
    *h = (history){h->first ? h->first : v, v};
}

static const history *read_history(pt_sizes *sizes, const pt_var *var) {
    const history *h = history_of(sizes, var);
    if (!h->first) {
        pt_traced *v = declared_value(sizes, var);
        read_small_weight(sizes, var, v);
        note_write(sizes, var, v);
    }
    return h;
}

static void trace_item(pt_sizes *sizes, const pt_item *item) {
    pt_arena *scratch = sizes->tracing.scratch;
    PT_EACH(var, item->reads)
        read_history(sizes, *var);
    PT_VEC(const pt_traced *) inputs = {0};
    pt_call call;
    bool is_plain = !item->is_compound && !item->has_effect && pt_call_bind(&call, item->op, scratch, &(pt_error){0});
    for (size_t i = 0; is_plain && i < call.inputs.count; i++)
        PT_PUSH(scratch, &inputs, read_history(sizes, call.inputs.at[i].var)->latest);
    size_t count = is_plain ? call.outputs.count : item->writes.count;
    pt_traced **results = PT_ARRAY(scratch, pt_traced *, count);
    for (size_t i = 0; i < count; i++) {
        const pt_var *var = is_plain ? call.outputs.at[i].var : item->writes.at[i];
        note_write(sizes, var, results[i] = declared_value(sizes, var));
    }
    if (is_plain)
        pt_trace_op(&sizes->tracing, item, inputs.at, inputs.count, results, count);
}

pt_sizes *pt_sizes_of(const pt_outline *outline) {
    pt_arena *arena = outline->arena, *work = pt_arena_new(arena);
    pt_evaluator evaluator = {.op_arena = pt_arena_new(work), .pool = pt_pool_new(work)};
    pt_sizes *sizes = PT_NEW(arena, pt_sizes);
    *sizes = (pt_sizes){outline, arena, .tracing = {arena, pt_arena_new(work), .evaluator = &evaluator}};
    PT_EACH(item, outline->items) {
        trace_item(sizes, item);
        pt_arena_clear(sizes->tracing.scratch);
    }
    pt_arena_free(work);
    sizes->tracing = (pt_tracing){.source_count = sizes->tracing.source_count};
    return sizes;
}

pt_size pt_size_at(pt_sizes *sizes, const pt_var *var, int axis) {
    const pt_traced *v = read_history(sizes, var)->first;
    return v->rank < 0          ? pt_new_source(&sizes->tracing)
           : v->rank + axis < 0 ? (pt_size){.number = 1}
                                : v->dims[v->rank + axis];
}

bool pt_shapes_match(pt_sizes *sizes, const pt_var *a, const pt_var *b) {
    for (int axis = -(int)a->dims.count; axis < 0; axis++)
        if (!pt_sizes_match(pt_size_at(sizes, a, axis), pt_size_at(sizes, b, axis)))
            return false;
    return a->dims.count == b->dims.count;
}
