#include "io/pir/common.h"

#include "io/pir/pir.h"

static const struct {
    const char *tag, *name;
} elements[] = {
    {"0.t_f32", "float32"},
    {"0.t_i64", "int64"},
    {"0.t_i32", "int32"},
    {"0.t_bool", "bool"},
    {"0.t_f16", "float16"},
    {"0.t_bf16", "bfloat16"},
    {"0.t_f64", "float64"},
    {"0.t_i8", "int8"},
    {"0.t_ui8", "uint8"},
    {"0.t_i16", "int16"},
    {"0.t_c64", "complex64"},
    {"0.t_c128", "complex128"},
    {"0.t_f8e4m3fn", "float8_e4m3fn"},
    {"0.t_f8e5m2", "float8_e5m2"},
};

const char *pt_pir_element_tag(pt_dtype dtype) {
    for (size_t i = 0; i < PT_COUNT(elements); i++)
        if (pt_equal(elements[i].name, pt_dtype_name(dtype)))
            return elements[i].tag;
    return NULL;
}

pt_dtype pt_pir_element_dtype(const char *tag) {
    for (size_t i = 0; i < PT_COUNT(elements); i++)
        if (pt_equal(elements[i].tag, tag))
            return pt_dtype_parse(elements[i].name);
    return PT_NO_DTYPE;
}

typedef struct capture_walk {
    pt_arena *arena;   /* for what is found */
    pt_arena *scratch; /* for the rest, which each enclosing block would otherwise keep a copy of */
    const pt_block *outermost;
    pt_map seen_reads, seen_writes, seen_blocks;
    pt_pir_captures found;
} capture_walk;

static bool first_sight(pt_arena *arena, pt_map *seen, int id) {
    void **slot = pt_map_slot(arena, seen, id, "");
    bool first = !*slot;
    *slot = seen;
    return first;
}

/* Blocks come after their parents, so whatever is visible and declared earlier is outside. */
static void capture(capture_walk *walk, pt_map *seen, pt_var_list *list, pt_var *const *vars, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (vars[i]->block && vars[i]->block->index < walk->outermost->index &&
            first_sight(walk->scratch, seen, (int)vars[i]->id))
            PT_PUSH(walk->arena, list, vars[i]);
}

pt_pir_captures pt_pir_captures_of(pt_arena *arena, const pt_block *block) {
    capture_walk walk = {.arena = arena, .scratch = pt_arena_new(arena), .outermost = block};
    PT_VEC(const pt_block *) pending = {0};
    PT_PUSH(walk.scratch, &pending, block);
    while (pending.count) {
        const pt_block *next = pending.at[--pending.count];
        PT_EACH(op, next->ops) {
            const pt_block *inner = pt_op_sub_block(*op);
            if (inner && first_sight(walk.scratch, &walk.seen_blocks, inner->index))
                PT_PUSH(walk.scratch, &pending, inner);
            PT_EACH(slot, (*op)->inputs)
                capture(&walk, &walk.seen_reads, &walk.found.read, slot->at, slot->count);
            PT_EACH(attr, (*op)->attrs)
                if (pt_attr_holds_vars(attr))
                    capture(&walk, &walk.seen_reads, &walk.found.read, attr->vars, attr->count);
            PT_EACH(slot, (*op)->outputs)
                capture(&walk, &walk.seen_writes, &walk.found.written, slot->at, slot->count);
        }
    }
    pt_arena_free(walk.scratch);
    return walk.found;
}

void pt_pir_refuse(pt_pir_refusals *refusals, const char *op_type, const char *reason) {
    void **seen = pt_map_slot(refusals->arena, &refusals->seen, 0, op_type);
    if (*seen)
        return;
    *seen = refusals;
    refusals->list.arena = refusals->arena;
    pt_text_printf(&refusals->list, "%s%s", refusals->list.count ? ", " : "", op_type);
    if (reason)
        pt_text_printf(&refusals->list, " (%s)", reason);
}

bool pt_pir_report_refusals(const pt_pir_refusals *refusals, const char *format, pt_error *error) {
    return !refusals->list.count || pt_fail(error, "%s cannot express %s: %s", format,
                                            refusals->seen.count == 1 ? "this op" : "these ops", refusals->list.at);
}

bool pt_pir_check_translated(const pt_program *program, pt_error *error) {
    pt_pir_refusals refusals = {.arena = pt_arena_new(program->arena)};
    PT_EACH(block, program->blocks) {
        PT_EACH(op, (*block)->ops) {
            if ((*op)->def || !pt_starts_with((*op)->type, PT_PIR_OPAQUE_PREFIX))
                continue;
            const pt_attr *reason = pt_op_attr(*op, PT_PIR_OPAQUE_REASON);
            bool has_reason = reason && reason->type == PT_ATTR_STRING && reason->count;
            pt_pir_refuse(&refusals, (*op)->type, has_reason ? reason->strings[0] : NULL);
        }
    }
    bool done = pt_pir_report_refusals(&refusals, "ProgramDesc", error);
    if (!done)
        pt_error_hint(error, "write .json instead");
    pt_arena_free(refusals.arena);
    return done;
}
