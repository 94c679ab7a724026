/* Protocol 4, which is Paddle's default, without the frames and the memo that it allows. */
#include "io/checkpoint/checkpoint.h"

#include "base/utf8.h"
#include "io/checkpoint/arrays.h"
#include "io/params.h"
#include "io/weights.h"
#include "ops/def.h"

enum { PROTOCOL = 4 };

bool pt_program_trains(const pt_program *program) {
    PT_EACH(block, program->blocks)
        PT_EACH(op, (*block)->ops)
            if (pt_op_has(*op, PT_TRAIT_OPTIMIZER))
                return true;
    return false;
}

static bool is_utf8(const char *text) {
    for (size_t left = strlen(text), length; left; text += length, left -= length)
        if (!(length = pt_utf8_length(text, left)))
            return false;
    return true;
}

static bool flush(pt_text *pickle, pt_sink *sink, pt_error *error) {
    size_t count = pickle->count;
    pickle->count = 0;
    return sink->write(sink, pickle->at, count, error);
}

static bool begin_entry(pt_text *pickle, const pt_var *var, pt_error *error) {
    if (!var->weight)
        return pt_fail(error, "it has no value to write");
    if (var->weight->lod_levels)
        return pt_fail(error, "a checkpoint cannot hold its LoD");
    if (!is_utf8(var->name))
        return pt_fail(error, "Python cannot load a name that is not UTF-8");
    pt_pickle_add_text(pickle, var->name);
    return pt_weight_check_declaration(var, var->weight, error) && pt_pickle_begin_array(pickle, var->weight, error);
}

static bool write_dict(pt_arena *scratch, const pt_program *program, unsigned parts, pt_sink *sink, pt_error *error) {
    pt_text pickle = {.arena = scratch};
    pt_text_printf(&pickle, "%c%c%c", PT_OPCODE_PROTO, PROTOCOL, PT_OPCODE_EMPTY_DICT);
    pt_var_list vars = pt_stored_vars(scratch, program);
    PT_EACH(var, vars) {
        if (!(parts & 1U << pt_checkpoint_part_of(*var)))
            continue;
        if (!begin_entry(&pickle, *var, error))
            return pt_failed_at(error, "weight \"%s\"", (*var)->name);
        if (!flush(&pickle, sink, error) || !pt_weight_write_elements(scratch, (*var)->weight, sink, error))
            return false;
        pt_pickle_end_array(&pickle);
        pt_text_printf(&pickle, "%c", PT_OPCODE_SETITEM);
    }
    pt_text_printf(&pickle, "%c", PT_OPCODE_STOP);
    return flush(&pickle, sink, error);
}

bool pt_checkpoint_write(const pt_program *program, unsigned parts, pt_sink *sink, pt_error *error) {
    pt_arena *scratch = pt_arena_new(program->arena);
    bool done = write_dict(scratch, program, parts, sink, error);
    pt_arena_free(scratch);
    return done;
}
