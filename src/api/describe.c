#include "api/api.h"

#include "ir/weight.h"
#include "ops/call.h"
#include "ops/interface.h"
#include "ops/types.h"

#include <stdlib.h>

enum { LINE_WIDTH = 100, LABEL_WIDTH = 12 };

/* How much there is of each named thing. */
typedef struct tally_row {
    const char *name, *note;
    size_t count;
    uint64_t bytes;
} tally_row;

typedef struct tally {
    pt_map index;
    PT_VEC(tally_row *) rows;
} tally;

static tally_row *tally_add(pt_arena *arena, tally *t, const char *name) {
    void **slot = pt_map_slot(arena, &t->index, 0, name);
    if (!*slot) {
        *slot = pt_duplicate(arena, &(tally_row){.name = name}, 1, sizeof(tally_row));
        PT_PUSH(arena, &t->rows, *slot);
    }
    tally_row *row = *slot;
    row->count++;
    return row;
}

static int most_first(const void *a, const void *b) {
    const tally_row *x = *(tally_row *const *)a, *y = *(tally_row *const *)b;
    return x->count != y->count ? (x->count < y->count) - (x->count > y->count) : strcmp(x->name, y->name);
}

static void tally_sort(tally *t) {
    if (t->rows.count)
        qsort((void *)t->rows.at, t->rows.count, sizeof(tally_row *), most_first);
}

static void add_label(pt_text *text, const char *label) {
    pt_text_printf(text, "%-*s", LABEL_WIDTH, label);
}

static void describe_file(pt_pass_run *run, const pt_model_files *files) {
    static const char *const formats[] = {
        [PT_FORMAT_PROGRAM_DESC] = "ProgramDesc", [PT_FORMAT_PIR] = "PIR", [PT_FORMAT_TEXT] = "text"};
    long long version = files->format == PT_FORMAT_PIR ? 0 : run->program->version; /* PIR names no release */
    add_label(run->text, "format");
    pt_text_add(run->text, formats[files->format]);
    json_object_set_new(run->json, "format", json_string(formats[files->format]));
    const char *release =
        pt_format(run->scratch, "%lld.%lld.%lld", version / 1000000, version / 1000 % 1000, version % 1000);
    if (version > 0)
        pt_text_printf(run->text, ", written by Paddle %s", release);
    json_object_set_new(run->json, "paddle_version", version > 0 ? json_string(release) : json_null());
    pt_text_add(run->text, "\n");
}

static void describe_vars(pt_pass_run *run, const char *key, pt_var_list vars) {
    json_t *list = pt_json_list(run->json, key);
    PT_EACH(var, vars) {
        pt_shape shape = pt_var_shape(*var);
        add_label(run->text, var == vars.at ? key : "");
        json_t *json = pt_describe_tensor(run->text, (*var)->name, (*var)->dtype, &shape);
        json_object_set_new(json, "lod_level", json_integer((*var)->lod_level));
        json_array_append_new(list, json);
        if ((*var)->lod_level)
            pt_text_printf(run->text, ", ragged to depth %d", (*var)->lod_level);
        pt_text_add(run->text, "\n");
    }
}

static void describe_weights(pt_pass_run *run) {
    tally types = {0};
    PT_EACH(each, run->program->vars) {
        const pt_var *var = *each;
        if (!pt_var_is_stored(var))
            continue;
        pt_shape shape = var->weight ? var->weight->shape : pt_var_shape(var);
        uint64_t elements = pt_shape_is_known(&shape) ? (uint64_t)pt_shape_count(&shape) : 0;
        tally_add(run->scratch, &types, pt_dtype_name(var->dtype))->bytes += elements * pt_dtype_size(var->dtype);
    }
    tally_sort(&types);
    json_t *json = json_object();
    json_object_set_new(run->json, "weights", json);
    json_object_set_new(run->json, "lacks_weights", json_boolean(run->program->lacks_weights));
    PT_EACH(each, types.rows) {
        const tally_row *row = *each;
        add_label(run->text, each == types.rows.at ? "weights" : "");
        pt_text_printf(run->text, "%zu in %s, ", row->count, row->name);
        pt_text_add_size(run->text, row->bytes);
        pt_text_add(run->text, run->program->lacks_weights ? " (declared; their values were not found)\n" : "\n");
        json_object_set_new(json, row->name,
                            json_pack("{s:I,s:I}", "count", (json_int_t)row->count, "bytes", (json_int_t)row->bytes));
    }
}

/* Adds "conv2d 53, relu 49, ..." in as many lines as it takes, and returns the same as an object. */
static json_t *describe_counts(pt_text *text, const char *label, tally *t) {
    json_t *json = json_object();
    tally_sort(t);
    size_t line_start = text->count;
    PT_EACH(row, t->rows) {
        bool first = row == t->rows.at;
        if (first || text->count - line_start + strlen((*row)->name) > LINE_WIDTH) {
            pt_text_add(text, first ? "" : ",\n");
            line_start = text->count;
            add_label(text, first ? label : "");
        } else {
            pt_text_add(text, ", ");
        }
        pt_text_add_shown(text, (*row)->name);
        pt_text_printf(text, " %zu", (*row)->count);
        json_t *key = pt_json_string((*row)->name);
        json_object_set_new(json, json_string_value(key), json_integer((json_int_t)(*row)->count));
        json_decref(key);
    }
    pt_text_add(text, t->rows.count ? "\n" : "");
    return json;
}

static void describe_unrunnable(pt_pass_run *run, tally *t) {
    json_t *list = pt_json_list(run->json, "cannot_run");
    tally_sort(t);
    PT_EACH(each, t->rows) {
        const tally_row *row = *each;
        add_label(run->text, each == t->rows.at ? "cannot run" : "");
        pt_text_add_shown(run->text, row->name);
        pt_text_printf(run->text, " %zu: %s\n", row->count, row->note);
        json_array_append_new(list, json_pack("{s:o,s:I,s:o}", "type", pt_json_string(row->name), "count",
                                              (json_int_t)row->count, "reason", pt_json_string(row->note)));
    }
}

static void describe_ops(pt_pass_run *run) {
    tally types = {0}, precisions = {0}, unrunnable = {0};
    bool trains = false;
    PT_EACH(block, run->program->blocks) {
        PT_EACH(op, (*block)->ops) {
            tally_add(run->scratch, &types, (*op)->type);
            trains |= (pt_op_role(*op) & (PT_ROLE_BACKWARD | PT_ROLE_OPTIMIZE)) != 0;
            if ((*op)->def && pt_op_precision(*op) != PT_NO_DTYPE)
                tally_add(run->scratch, &precisions, pt_dtype_name(pt_op_precision(*op)));
            pt_error why;
            if (pt_op_is_runnable(*op, &why))
                continue;
            tally_row *row = tally_add(run->scratch, &unrunnable, (*op)->type);
            row->note = row->note ? row->note : pt_format(run->scratch, "%s", why.message);
        }
    }
    size_t count = pt_program_op_count(run->program), blocks = run->program->blocks.count;
    add_label(run->text, "ops");
    pt_text_printf(run->text, "%zu in ", count);
    pt_text_add_count(run->text, blocks, "block");
    pt_text_add(run->text, trains ? ", for training\n" : "\n");
    json_object_update_new(run->json, json_pack("{s:I,s:I,s:b}", "ops", (json_int_t)count, "blocks", (json_int_t)blocks,
                                                "trains", trains));
    json_object_set_new(run->json, "op_types", describe_counts(run->text, "by type", &types));
    json_object_set_new(run->json, "op_precisions", describe_counts(run->text, "computed in", &precisions));
    describe_unrunnable(run, &unrunnable);
}

static bool describe(pt_pass_run *run, void *context) {
    const pt_model *model = context;
    describe_file(run, &model->files);
    describe_vars(run, "inputs", pt_program_inputs(run->scratch, run->program));
    describe_vars(run, "outputs", pt_program_outputs(run->scratch, run->program));
    describe_weights(run);
    describe_ops(run);
    return true;
}

bool pt_model_describe(pt_model *model, pt_report *report, pt_error *error) {
    return pt_api_do(&(pt_job){.work = describe, .context = model, .model = model, .report = report}, error);
}
