/* `type(inputs) -> outputs {attributes} verbatim`. */
#include "base/text.h"
#include "io/text/parser.h"
#include "ops/call.h"

enum { MOST_SLIPS = 2 }; /* letters by which a misspelt name differs */

typedef struct op_parser {
    pt_parser *p;
    pt_op *op;
    bool in_outputs;
    pt_var_list untyped; /* outputs that are declared by inference */
} op_parser;

static pt_var *parse_operand(op_parser *o, const pt_token *name) {
    pt_parser *p = o->p;
    if (o->in_outputs && pt_lexer_accept(&p->lexer, ':'))
        return pt_parse_declaration(p, name, 0);
    if (!o->in_outputs || pt_block_find(p->block, name->text) || pt_map_get(&p->undeclared, 0, name->text))
        return pt_parser_use(p, name);
    pt_var *var = pt_var_declare(p->block, &(pt_var){.name = name->text, .kind = PT_VAR_TENSOR, .dtype = PT_NO_DTYPE});
    PT_PUSH(p->lexer.arena, &o->untyped, var);
    return var;
}

static const char *slot_at(const op_parser *o, size_t position, const pt_token *at) {
    const pt_op_def *def = o->op->def;
    pt_slot_defs defs = !def ? (pt_slot_defs){0} : o->in_outputs ? def->outputs : def->inputs;
    if (position < defs.count)
        return defs.at[position].name;
    pt_lexer_fail(&o->p->lexer, at,
                  def ? "%s has no more slots, so this one needs a name"
                      : "%s is unknown, so its slots need names: X=x",
                  o->op->type);
    return "";
}

/* `name`, `[names]`, or either after `SLOT=`. */
static void parse_slot(op_parser *o) {
    pt_lexer *lexer = &o->p->lexer;
    pt_arena *arena = o->p->program->arena;
    pt_slot_list *slots = o->in_outputs ? &o->op->outputs : &o->op->inputs;
    pt_token name = lexer->token.kind == '[' ? lexer->token : pt_lexer_name(lexer, "a slot or a variable");
    bool is_named = name.kind != '[' && pt_lexer_accept(lexer, '=');
    pt_slot slot = {.name = pt_intern(o->p->program, is_named ? name.text : slot_at(o, slots->count, &name))};
    pt_var_list vars = {0};
    if ((is_named || name.kind == '[') && pt_lexer_accept(lexer, '[')) {
        for (bool first = true; pt_lexer_more(lexer, ']', &first);) {
            name = pt_lexer_name(lexer, "a variable");
            PT_PUSH(arena, &vars, parse_operand(o, &name));
        }
    } else {
        name = is_named ? pt_lexer_name(lexer, "a variable") : name;
        PT_PUSH(arena, &vars, parse_operand(o, &name));
    }
    slot.at = vars.at;
    slot.count = vars.count;
    slot.residue = pt_parse_residue(o->p);
    PT_PUSH(arena, slots, slot);
}

static void infer_untyped(const op_parser *o, const pt_token *at) {
    pt_lexer *lexer = &o->p->lexer;
    pt_error why = {.message = "its record does not tell"};
    pt_call call;
    bool inferred = pt_call_bind(&call, o->op, lexer->arena, &why);
    if (inferred) {
        call.scratch = lexer->arena;
        pt_call_describe_inputs(&call);
        inferred = pt_call_infer(&call);
    }
    PT_EACH(output, call.outputs) {
        pt_var *var = output->var;
        if (!inferred || var->id < o->untyped.at[0]->id || var->dtype != PT_NO_DTYPE || output->value->shape.rank < 0)
            continue;
        pt_var_set_dtype(var, output->value->dtype);
        pt_var_set_shape(var, &output->value->shape);
        const pt_var *rows = output->slot->lod_slot ? pt_op_input(o->op, output->slot->lod_slot) : NULL;
        var->lod_level = rows ? rows->lod_level : 0;
    }
    PT_EACH(var, o->untyped)
        if ((*var)->dtype == PT_NO_DTYPE)
            pt_lexer_fail(lexer, at, "cannot infer the type of \"%s\": %s: %s", (*var)->name, o->op->type, why.message);
}

/* Files have attributes that no record lists, so those are kept. But where one resembles an attribute that is left out,
 * the op would silently take the default. A printed op leaves none out, or else is verbatim or a gradient op. */
static void check_spelling(const op_parser *o, const pt_token *at) {
    const pt_op *op = o->op;
    pt_lexer *lexer = &o->p->lexer;
    if (!op->def || op->def->forward || op->is_verbatim)
        return;
    PT_EACH(def, op->def->attrs) {
        if (def->flags & (PT_ATTR_REQUIRED | PT_ATTR_EXTRA | PT_ATTR_CONSTANT) || pt_op_attr(op, def->fallback.name))
            continue;
        PT_EACH(attr, op->attrs) {
            pt_suggestion meant = {.word = attr->name};
            if (!pt_attr_def_find(op->def, attr->name) && !pt_starts_with(attr->name, "op_"))
                pt_suggestion_offer(&meant, def->fallback.name);
            if (meant.best && meant.distance <= MOST_SLIPS)
                pt_lexer_fail(lexer, at, "%s has no attribute \"%s\"; did you mean \"%s\"?", op->type, attr->name,
                              meant.best);
        }
    }
}

void pt_parse_op(pt_parser *p, const pt_token *type) {
    pt_lexer *lexer = &p->lexer;
    op_parser o = {.p = p, .op = pt_op_new(p->block, type->text, pt_op_def_find(type->text))};
    for (bool first = true; pt_lexer_more(lexer, ')', &first);)
        parse_slot(&o);
    o.in_outputs = true;
    for (int before = PT_TOKEN_ARROW; pt_lexer_accept(lexer, before); before = ',')
        parse_slot(&o);
    if (pt_lexer_accept(lexer, '{')) {
        for (bool first = true; pt_lexer_more(lexer, '}', &first);)
            pt_op_append_attr(o.op, pt_parse_attr(p, o.op->def));
        o.op->residue = pt_parse_residue(p);
    }
    o.op->is_verbatim = pt_lexer_accept_word(lexer, PT_VERBATIM_WORD);
    if (!lexer->failed)
        check_spelling(&o, type);
    if (o.untyped.count && !lexer->failed)
        infer_untyped(&o, type);
    pt_block_append(p->block, o.op);
}
