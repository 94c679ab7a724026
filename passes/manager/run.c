#include "passes/manager/pipeline.h"

#include "io/text.h"
#include "ops/verify.h"

const pt_option_def pt_pipeline_options[] = {
    {"verify-each", NULL, "verify the program after each pass, not only after the last"},
    {"print-each", NULL, "print the program after each pass"},
    {"timings", NULL, "report the time that each pass took"},
    {0},
};

typedef struct manager {
    pt_pass_run run; /* with the pipeline's own options */
    pt_fault_list input_errors, errors;
    double verifying_seconds;
    pt_text timings;
} manager;

static pt_fault_list find_errors(manager *m) {
    double start = pt_seconds();
    pt_fault_list errors = pt_verify(m->run.scratch, m->run.program, PT_FIND_ERRORS);
    m->verifying_seconds += pt_seconds() - start;
    return errors;
}

static bool verify_after(manager *m, const char *what) {
    m->errors = find_errors(m);
    const pt_fault *fault = pt_new_fault(m->run.scratch, m->input_errors, m->errors);
    if (!fault)
        return true;
    pt_text words = {.arena = m->run.scratch};
    pt_text_add_fault(&words, fault);
    pt_error_set(m->run.error, PT_FAILED, "%s would leave an error that the input lacks: %s", what, words.at);
    if (m->input_errors.count)
        pt_error_hint(m->run.error, "the input has other errors, which may be the cause: see `progtool check`");
    return false;
}

static void add_timing(manager *m, const char *what, double seconds) {
    pt_text_printf(&m->timings, "%10.3f ms  %s\n", seconds * 1e3, what);
}

static void print_after(const manager *m, const pt_pass *pass, json_t *entry) {
    pt_text *text = m->run.text;
    pt_text_printf(text, "# after %s\n", pass->name);
    size_t start = text->count;
    pt_text_print(m->run.program, text);
    json_object_set_new(entry, "program", pt_json_string(text->at + start));
}

static bool run_stage(manager *m, const pt_stage *stage) {
    const pt_pass *pass = stage->pass;
    json_t *entry = json_pack("{s:s,s:{}}", "name", pass->name, "report");
    if (json_array_append_new(pt_json_list(m->run.json, "passes"), entry))
        return pt_no_memory(m->run.error);
    pt_pass_run run = m->run;
    run.options = stage->options;
    run.scratch = pt_arena_new(m->run.scratch);
    run.json = json_object_get(entry, "report");

    double start = pt_seconds();
    bool done = pass->run(&run);
    pt_arena_free(run.scratch);
    double seconds = pt_seconds() - start;
    if (!done)
        return pt_failed_at(run.error, "%s", pass->name);
    if (pt_option_switch(&m->run, "timings")) {
        add_timing(m, pass->name, seconds);
        json_object_set_new(entry, "seconds", json_real(seconds));
    }
    if (pt_option_switch(&m->run, "print-each"))
        print_after(m, pass, entry);
    return true;
}

static void summarise(manager *m) {
    json_object_set_new(m->run.json, "errors_left", json_integer((json_int_t)m->errors.count));
    if (m->errors.count) {
        pt_text_add(m->run.text, "warning: the result keeps ");
        pt_text_add_count(m->run.text, m->errors.count, "error");
        pt_text_add(m->run.text, " of the input; see `progtool check`\n");
    }
    if (pt_option_switch(&m->run, "timings")) {
        add_timing(m, "(verifier)", m->verifying_seconds);
        pt_text_add(m->run.text, m->timings.at);
        json_object_set_new(m->run.json, "verifier_seconds", json_real(m->verifying_seconds));
    }
}

bool pt_pipeline_run(const pt_pipeline *pipeline, const pt_pass_run *run) {
    if (!pipeline->stages.count)
        return true;
    manager m = {.run = *run, .timings = {.arena = run->scratch}};
    m.run.options = pipeline->options;
    m.input_errors = find_errors(&m);
    bool each = pt_option_switch(&m.run, "verify-each") || pipeline->stages.count == 1;
    PT_EACH(stage, pipeline->stages)
        if (!run_stage(&m, stage) || (each && !verify_after(&m, stage->pass->name)))
            return false;
    if (!each && !verify_after(&m, "the rewrite"))
        return false;
    summarise(&m);
    return true;
}
