#include "io/text.h"

#include "io/complete.h"
#include "io/text/printer.h"
#include "ops/attrs.h"
#include "ops/interface.h"
#include "ops/mirror.h"

#include <inttypes.h>

/* In the brief form, where each variable is declared. */
typedef enum placement { UNUSED, BEFORE_THE_OPS, AT_FIRST_WRITE, PRINTED } placement;

typedef struct printer {
    pt_text *text;
    placement *placements; /* by id; NULL in the full form */
    bool is_job;
} printer;

static bool is_brief(const printer *p) {
    return p->placements != NULL;
}

static void print_residue(const printer *p, const pt_bytes *residue) {
    pt_print_residue(p->text, is_brief(p) ? NULL : residue);
}

static void print_type(pt_text *text, const pt_var *var) {
    const pt_spelling *kind = pt_var_kind_spellings;
    while (kind->word && kind->value != (int)var->kind)
        kind++;
    if (!kind->word)
        pt_text_printf(text, " kind%d", (int)var->kind);
    else if (var->kind != PT_VAR_TENSOR || var->dtype == PT_NO_DTYPE)
        pt_text_printf(text, " %s", kind->word);
    if (var->dtype == PT_NO_DTYPE)
        return;
    if (pt_dtype_parse(pt_dtype_short_name(var->dtype)) == var->dtype)
        pt_text_printf(text, " %s[", pt_dtype_short_name(var->dtype));
    else
        pt_text_printf(text, " dtype%d[", (int)var->dtype);
    PT_EACH(dim, var->dims)
        pt_text_printf(text, *dim == PT_UNKNOWN ? "%s?" : "%s%" PRId64, dim == var->dims.at ? "" : ", ", *dim);
    pt_text_add(text, "]");
}

static void print_declaration(const printer *p, const pt_var *var, unsigned implied_flags) {
    unsigned shown = is_brief(p) ? var->flags & PT_PERSISTABLE & ~implied_flags : var->flags | var->stated;
    pt_print_name(p->text, var->name);
    pt_text_add(p->text, ":");
    print_type(p->text, var);
    if (var->lod_level || shown & PT_LOD_LEVEL)
        pt_text_printf(p->text, " lod=%d", var->lod_level);
    for (const pt_spelling *flag = pt_var_flag_spellings; flag->word; flag++)
        if (shown & (unsigned)flag->value)
            pt_text_printf(p->text, var->flags & flag->value ? " %s" : " !%s", flag->word);
    print_residue(p, var->residue);
}

static void print_operand(const printer *p, const pt_var *var) {
    if (is_brief(p) && p->placements[var->id] == AT_FIRST_WRITE) {
        p->placements[var->id] = PRINTED;
        print_declaration(p, var, 0);
    } else {
        pt_print_name(p->text, var->name);
    }
}

static void print_slot(const printer *p, const pt_slot *slot, bool with_name) {
    if (with_name) {
        pt_print_name(p->text, slot->name);
        pt_text_add(p->text, "=");
    }
    pt_text_add(p->text, slot->count == 1 ? "" : "[");
    for (size_t i = 0; i < slot->count; i++) {
        pt_text_add(p->text, i ? ", " : "");
        print_operand(p, slot->at[i]);
    }
    pt_text_add(p->text, slot->count == 1 ? "" : "]");
    print_residue(p, slot->residue);
}

/* The brief form has no empty slots, and has no names on the record's first slots as far as they are all filled. */
static void print_slots(const printer *p, const pt_slot_list *slots, pt_slot_defs defs, const char *before) {
    pt_slot_defs unnamed = {defs.at, 0};
    for (; is_brief(p) && unnamed.count < defs.count; unnamed.count++, before = ", ") {
        const pt_slot *slot = pt_slots_find(slots, defs.at[unnamed.count].name);
        if (!slot || !slot->count)
            break;
        pt_text_add(p->text, before);
        print_slot(p, slot, false);
    }
    PT_EACH(slot, *slots) {
        if (is_brief(p) && (!slot->count || pt_slot_def_find(unnamed, slot->name)))
            continue;
        pt_text_add(p->text, before);
        print_slot(p, slot, true);
        before = ", ";
    }
}

static bool affects_results(const pt_op *op, const pt_attr *attr) {
    const pt_attr_def *def = pt_attr_def_find(op->def, attr->name);
    if (attr != pt_op_attr(op, attr->name))
        return false;
    if (pt_equal(attr->name, "op_role"))
        return pt_op_role(op) != PT_ROLE_FORWARD;
    if (op->def)
        return def ? def->flags & PT_ATTR_REQUIRED || !pt_attr_is_default(op, def) : attr->type == PT_ATTR_BLOCK;
    return !pt_attr_is_annotation(attr);
}

static void print_op(const printer *p, const pt_op *op) {
    static const pt_op_def no_record;
    const pt_op_def *def = op->def ? op->def : &no_record;
    pt_print_name(p->text, op->type);
    pt_text_add(p->text, "(");
    print_slots(p, &op->inputs, def->inputs, "");
    pt_text_add(p->text, ")");
    print_slots(p, &op->outputs, def->outputs, " -> ");
    size_t printed = 0;
    PT_EACH(attr, op->attrs) {
        if (is_brief(p) && !affects_results(op, attr))
            continue;
        pt_text_add(p->text, printed++ ? ", " : " {");
        pt_print_attr(p->text, attr, op->def);
    }
    pt_text_add(p->text, printed ? "}" : op->residue && !is_brief(p) ? " {}" : "");
    print_residue(p, op->residue);
    if (op->is_verbatim && !is_brief(p) && (!pt_op_is_complete(op) || (p->is_job && pt_op_lacks_role(op))))
        pt_text_add(p->text, " " PT_VERBATIM_WORD);
}

static bool is_port(const pt_op *op) {
    return op->block->index == 0 && pt_op_has(op, PT_TRAIT_FEED | PT_TRAIT_FETCH);
}

static void print_block_heading(const printer *p, const pt_block *block) {
    pt_text_printf(p->text, "\nblock %d", block->index);
    if (block->index || block->parent_index != -1)
        pt_text_printf(p->text, " parent=%d", block->parent_index);
    if (block->forward_index != -1 || (block->states_forward_index && !is_brief(p)))
        pt_text_printf(p->text, " forward=%d", block->forward_index);
    print_residue(p, block->residue);
    pt_text_add(p->text, "\n");
}

static void print_block_body(const printer *p, const pt_block *block) {
    PT_EACH(var, block->vars) {
        if (is_brief(p) && p->placements[(*var)->id] != BEFORE_THE_OPS)
            continue;
        pt_text_add(p->text, is_brief(p) && pt_var_is_stored(*var) ? "weight " : "var ");
        print_declaration(p, *var, pt_var_is_stored(*var) ? PT_PERSISTABLE : 0);
        pt_text_add(p->text, "\n");
    }
    PT_EACH(op, block->ops) {
        if (is_brief(p) && is_port(*op))
            continue;
        print_op(p, *op);
        pt_text_add(p->text, "\n");
    }
}

static void print_heading(const printer *p, const pt_program *program) {
    enum { VERSIONS_A_LINE = 5 };
    pt_text *text = p->text;
    pt_text_printf(text, "progtool %d\n", PT_TEXT_VERSION);
    if (program->has_version && !is_brief(p))
        pt_text_printf(text, "version %" PRId64 "\n", program->version);
    if (program->has_op_versions && !is_brief(p)) {
        pt_text_add(text, "op_versions {");
        for (size_t i = 0; i < program->op_versions.count; i++) {
            pt_text_add(text, i % VERSIONS_A_LINE ? " " : "\n  ");
            pt_print_name(text, program->op_versions.at[i].op_type);
            pt_text_printf(text, "=%d,", program->op_versions.at[i].version);
        }
        pt_text_add(text, "\n}\n");
    }
    if (program->residue && !is_brief(p)) {
        pt_text_add(text, "residue ");
        pt_print_string(text, (const char *)program->residue->at, program->residue->count);
        pt_text_add(text, "\n");
    }
}

static void note_uses(placement *placements, const pt_op *op, pt_var *const *vars, size_t count, bool are_written) {
    for (size_t i = 0; i < count; i++) {
        bool is_local = vars[i]->block == op->block && !pt_var_is(vars[i], PT_PERSISTABLE);
        if (placements[vars[i]->id] == UNUSED)
            placements[vars[i]->id] = are_written && is_local ? AT_FIRST_WRITE : BEFORE_THE_OPS;
    }
}

static void place_declarations(placement *placements, const pt_program *program, bool with_ports) {
    PT_EACH(block, program->blocks) {
        PT_EACH(each, (*block)->ops) {
            const pt_op *op = *each;
            if (is_port(op) && !with_ports)
                continue;
            PT_EACH(slot, op->inputs)
                note_uses(placements, op, slot->at, slot->count, false);
            PT_EACH(attr, op->attrs)
                if (pt_attr_holds_vars(attr))
                    note_uses(placements, op, attr->vars, attr->count, false);
            PT_EACH(slot, op->outputs)
                note_uses(placements, op, slot->at, slot->count, true);
        }
    }
}

static void print_undeclared(pt_text *text, const pt_program *program, const placement *placements) {
    PT_EACH(var, program->vars) {
        if ((*var)->block || placements[(*var)->id] == UNUSED || pt_var_is_placeholder(*var))
            continue;
        pt_text_add(text, "undeclared ");
        pt_print_name(text, (*var)->name);
        pt_text_add(text, "\n");
    }
}

void pt_text_print(const pt_program *program, pt_text *text) {
    pt_arena *scratch = pt_arena_new(text->arena);
    placement *placements = PT_ARRAY(scratch, placement, program->vars.count);
    printer p = {.text = text, .is_job = pt_program_has_backward(program)};
    place_declarations(placements, program, true);
    print_heading(&p, program);
    print_undeclared(text, program, placements);
    PT_EACH(block, program->blocks) {
        print_block_heading(&p, *block);
        print_block_body(&p, *block);
    }
    pt_arena_free(scratch);
}

static bool has_feed_ops(const pt_program *program) {
    PT_EACH(op, program->blocks.at[0]->ops)
        if (pt_op_has(*op, PT_TRAIT_FEED))
            return true;
    return false;
}

void pt_text_print_brief(const pt_program *program, pt_text *text) {
    pt_arena *scratch = pt_arena_new(text->arena);
    printer p = {.text = text, .placements = PT_ARRAY(scratch, placement, program->vars.count)};
    pt_var_list inputs = has_feed_ops(program) ? pt_program_inputs(scratch, program) : (pt_var_list){0};
    pt_var_list outputs = pt_program_outputs(scratch, program);
    print_heading(&p, program);
    PT_EACH(var, inputs) {
        p.placements[(*var)->id] = PRINTED;
        pt_text_add(text, "input ");
        print_declaration(&p, *var, 0);
        pt_text_add(text, "\n");
    }
    place_declarations(p.placements, program, false);
    PT_EACH(var, outputs)
        p.placements[(*var)->id] = PT_MAX(p.placements[(*var)->id], BEFORE_THE_OPS);
    print_undeclared(text, program, p.placements);
    print_block_body(&p, program->blocks.at[0]);
    PT_EACH(var, outputs) {
        pt_text_add(text, "output ");
        pt_print_name(text, (*var)->name);
        pt_text_add(text, "\n");
    }
    for (size_t i = 1; i < program->blocks.count; i++) {
        print_block_heading(&p, program->blocks.at[i]);
        print_block_body(&p, program->blocks.at[i]);
    }
    pt_arena_free(scratch);
}
