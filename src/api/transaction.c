/* Which files a job reads and writes, and when those that it writes get their names. */
#include "api/api.h"

#include "io/model_save.h"
#include "io/npz.h"
#include "io/samples.h"

static bool construct_transaction(void *object, const void *arguments, pt_error *error) {
    pt_transaction *transaction = object;
    transaction->outbox = pt_outbox_new(transaction->arena);
    return true;
}

pt_transaction *pt_transaction_new(pt_error *error) {
    return pt_api_new(sizeof(pt_transaction), construct_transaction, NULL, error);
}

void pt_transaction_free(pt_transaction *transaction) {
    if (transaction)
        pt_arena_free(transaction->arena);
}

typedef struct addition {
    pt_transaction *transaction;
    const char *path;
    const pt_model *model;
    const pt_values *values;
} addition;

static bool add(bool (*work)(pt_pass_run *, void *), addition what, pt_error *error) {
    return pt_api_do(&(pt_job){.work = work, .context = &what, .arena = what.transaction->arena}, error);
}

static bool add_model(pt_pass_run *run, void *context) {
    const addition *a = context;
    return pt_model_protect(a->transaction->outbox, run->scratch, &a->model->files, run->error);
}

bool pt_transaction_add_model(pt_transaction *transaction, pt_model *model, pt_error *error) {
    model->transaction = transaction;
    return add(add_model, (addition){transaction, .model = model}, error);
}

/* A folder stands for its samples. Whoever reads them says so if it has none. */
static bool protect(const pt_pass_run *run, pt_outbox *outbox, const char *path) {
    pt_paths files;
    if (!pt_list_samples(run->scratch, path, true, &files, &(pt_error){0}))
        return true;
    PT_EACH(file, files)
        if (!pt_outbox_protect(outbox, *file, NULL, run->error))
            return false;
    return true;
}

static bool add_input(pt_pass_run *run, void *context) {
    const addition *a = context;
    return protect(run, a->transaction->outbox, a->path);
}

bool pt_transaction_add_input(pt_transaction *transaction, const char *path, pt_error *error) {
    return add(add_input, (addition){transaction, .path = path}, error);
}

static bool add_output(pt_pass_run *run, void *context) {
    const addition *a = context;
    return pt_outbox_expect(a->transaction->outbox, a->path, NULL, run->error);
}

bool pt_transaction_add_output(pt_transaction *transaction, const char *path, pt_error *error) {
    return add(add_output, (addition){transaction, .path = path}, error);
}

static bool add_values(pt_pass_run *run, void *context) {
    const addition *a = context;
    pt_bytes bytes;
    return pt_npz_print(run->scratch, a->path, a->values->tensors.at, a->values->tensors.count, &bytes, run->error) &&
           pt_outbox_put(a->transaction->outbox, a->path, bytes, run->error);
}

bool pt_transaction_write_values(pt_transaction *transaction, const pt_values *values, const char *path,
                                 pt_error *error) {
    return add(add_values, (addition){transaction, .path = path, .values = values}, error);
}

static void report_model(pt_pass_run *run, const pt_model_files *written) {
    pt_text_add(run->text, "wrote ");
    pt_text_add_shown(run->text, written->program);
    if (written->params) {
        pt_text_add(run->text, written->state ? ", " : " and ");
        pt_text_add_shown(run->text, written->params);
    }
    if (written->state) {
        pt_text_add(run->text, " and ");
        pt_text_add_shown(run->text, written->state);
    }
    pt_text_add(run->text, "\n");
    json_array_append_new(pt_json_list(run->json, "written"),
                          json_pack("{s:o,s:o?}", "program", pt_json_string(written->program), "params",
                                    written->params ? pt_json_string(written->params) : NULL));
}

static bool commit(pt_pass_run *run, void *context) {
    pt_transaction *transaction = context;
    size_t count = transaction->models.count;
    transaction->models.count = 0;
    if (!pt_outbox_commit(transaction->outbox, run->error))
        return false;
    for (size_t i = 0; i < count; i++)
        report_model(run, &transaction->models.at[i]);
    return true;
}

bool pt_transaction_commit(pt_transaction *transaction, pt_report *report, pt_error *error) {
    pt_job job = {.work = commit, .context = transaction, .arena = transaction->arena, .report = report};
    return pt_api_do(&job, error);
}

typedef struct shared_work {
    pt_transacted *work;
    pt_pass_run *run;
    pt_transaction *transaction;
    void *context;
} shared_work;

static bool do_shared_work(void *context, pt_error *error) {
    const shared_work *w = context;
    return w->work(w->run, w->transaction, w->context);
}

bool pt_transact(pt_model *model, pt_pass_run *run, pt_transacted *work, void *context) {
    if (model->transaction) { /* its arena is another tree than the model's */
        shared_work w = {work, run, model->transaction, context};
        return pt_guarded(model->transaction->arena, do_shared_work, &w, run->error);
    }
    pt_transaction own = {.arena = run->scratch, .outbox = pt_outbox_new(run->scratch)};
    return pt_model_protect(own.outbox, run->scratch, &model->files, run->error) && work(run, &own, context) &&
           commit(run, &own);
}

static bool is_output(const pt_option *option) {
    return pt_equal(option->key, "report") || pt_starts_with(option->key, "save-");
}

static bool may_be_path(const pt_option_def *def) {
    static const char *const words[] = {"FILE", "FOLDER", "PATH", "NPZ"};
    for (size_t i = 0; def && def->value && i < PT_COUNT(words); i++)
        if (strstr(def->value, words[i]))
            return true;
    return false;
}

static bool is_overridden(const pt_option *option, pt_option_list options) {
    for (const pt_option *later = option + 1; later < options.at + options.count; later++)
        if (pt_equal(later->key, option->key))
            return true;
    return false;
}

bool pt_add_option_files(const pt_pass_run *run, pt_outbox *outbox, const pt_option_def *defs, pt_option_list options) {
    PT_EACH(option, options) {
        if (is_output(option)) {
            if (!is_overridden(option, options) && !pt_outbox_expect(outbox, option->value, NULL, run->error))
                return false;
        } else if (may_be_path(pt_option_def_find(defs, option->key))) {
            option->value = pt_outbox_content(outbox, option->value);
            if (!protect(run, outbox, option->value))
                return false;
            if (pt_path_exists(option->value))
                json_array_append_new(pt_json_list(run->json, "read"), pt_json_string(option->value));
        }
    }
    return true;
}
