#include "ops/verify/verifier.h"

static const pt_rule bad_operands = {"bad-operands", true, NULL};
static const pt_rule unknown_op = {"unknown-op", false, NULL};

void pt_verifier_note(pt_verifier *v, const pt_rule *rule, const pt_var *var, const char *format, ...) {
    if (!rule->is_error && !v->finds_oddities)
        return;
    pt_error words;
    va_list arguments;
    va_start(arguments, format);
    pt_error_vset(&words, PT_FAILED, format, arguments);
    va_end(arguments);
    const void *outside_ops = var ? (const void *)var : v->block;
    PT_PUSH(v->arena, &v->faults,
            (pt_fault){.rule = rule,
                       .block = v->block->index,
                       .op_index = v->op_index,
                       .op_type = v->op ? v->op->type : NULL,
                       .variable = var ? var->name : NULL,
                       .message = pt_string(v->arena, words.message, strlen(words.message)),
                       .culprit = v->op ? v->op : outside_ops});
}

static void verify_call(pt_verifier *v) {
    pt_call call;
    pt_error error;
    if (!v->op->def) {
        pt_verifier_note(v, &unknown_op, NULL, "this op is unknown, so it is kept as it is and not checked");
    } else if (!pt_call_bind(&call, v->op, v->op_arena, &error)) {
        pt_verifier_note(v, &bad_operands, NULL, "%s", error.message);
    } else {
        call.scratch = v->op_arena;
        pt_verify_shapes(v, &call);
        pt_verify_types(v, &call);
        if (v->finds_oddities)
            pt_verify_spelling(v);
    }
    pt_arena_clear(v->op_arena);
}

pt_fault_list pt_verify(pt_arena *arena, const pt_program *program, pt_verify_depth depth) {
    pt_verifier v = {.program = program,
                     .arena = arena,
                     .scratch = pt_arena_new(arena),
                     .finds_oddities = depth == PT_FIND_ODDITIES_TOO};
    v.op_arena = pt_arena_new(v.scratch);
    pt_verify_gather_facts(&v);
    PT_EACH(block, program->blocks) {
        v.block = *block;
        for (v.op_index = 0; v.op_index < v.block->ops.count; v.op_index++) {
            v.op = v.block->ops.at[v.op_index];
            verify_call(&v);
            pt_verify_uses(&v);
        }
        v.op = NULL;
        pt_verify_block(&v);
    }
    pt_verify_mirror(&v);
    pt_arena_free(v.scratch);
    return v.faults;
}

static size_t *counter(pt_arena *arena, pt_map *counts, const pt_fault *fault) {
    void **slot = pt_map_slot(arena, counts, 0, pt_format(arena, "%s %p", fault->rule->name, fault->culprit));
    *slot = *slot ? *slot : PT_NEW(arena, size_t);
    return *slot;
}

const pt_fault *pt_new_fault(pt_arena *arena, pt_fault_list before, pt_fault_list after) {
    pt_map counts = {0};
    PT_EACH(fault, before)
        ++*counter(arena, &counts, fault);
    PT_EACH(fault, after) {
        size_t *left = counter(arena, &counts, fault);
        if (!*left)
            return fault;
        --*left;
    }
    return NULL;
}

void pt_text_add_fault(pt_text *text, const pt_fault *fault) {
    pt_text_printf(text, "block %d", fault->block);
    if (fault->op_type) {
        pt_text_printf(text, ", op %zu (", fault->op_index);
        pt_text_add_shown(text, fault->op_type);
        pt_text_add(text, ")");
    }
    pt_text_printf(text, ": %s", fault->message);
}
