#include "api/api.h"

#include <locale.h>

const char *pt_version(void) {
    return PROGTOOL_VERSION;
}

/* Numbers in files and reports must not follow the caller's locale. */
static bool guarded(pt_arena *arena, bool (*work)(void *context, pt_error *error), void *context, pt_error *error) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return pt_no_memory(error);
    locale_t callers = uselocale(plain);
    bool done = pt_guarded(arena, work, context, error);
    uselocale(callers);
    freelocale(plain);
    return done;
}

typedef struct attempt {
    const pt_job *job;
    pt_arena *arena;
    pt_text text;
    pt_pass_run run;
} attempt;

static bool try_job(void *context, pt_error *error) {
    attempt *a = context;
    a->run.scratch = a->text.arena = pt_arena_new(a->arena);
    a->run.options = pt_options_split(a->run.scratch, a->job->options);
    PT_EACH(option, a->run.options)
        if (!pt_option_check(a->job->option_defs, option, error))
            return false;
    return a->job->work(&a->run, a->job->context);
}

/* The report's arena is another tree than the job's, so the text is handed over under a guard of its own. */
static bool hand_over_text(void *context, pt_error *error) {
    const attempt *a = context;
    pt_text_append(&a->job->report->text, a->text.at, a->text.count);
    return true;
}

bool pt_model_is_sound(const pt_model *model, pt_error *error) {
    if (model->is_spoiled)
        return pt_misuse(error, "a failed rewrite has spoiled the model; open it again");
    return pt_model_check_unchanged(&model->files, error);
}

bool pt_api_do(const pt_job *job, pt_error *error) {
    pt_model *model = job->model;
    pt_report *report = job->report;
    if (model && !pt_model_is_sound(model, error))
        return false;
    attempt a = {.job = job, .arena = model ? model->arena : job->arena};
    a.run = (pt_pass_run){.program = model ? model->program : NULL,
                          .text = &a.text,
                          .json = report ? json_incref(report->json) : json_object(),
                          .progress = report ? report->progress : NULL,
                          .progress_context = report ? report->progress_context : NULL,
                          .error = error};
    bool done = a.run.json ? guarded(a.arena, try_job, &a, error) : pt_no_memory(error);
    if (!done && error->status == PT_FAILED && model && model->files.program)
        pt_error_prefix(error, "%s", model->files.program);
    if (model && !pt_model_check_unchanged(&model->files, error))
        done = false;
    if (report && !pt_guarded(report->arena, hand_over_text, &a, error))
        done = false;
    json_decref(a.run.json);
    if (a.run.scratch)
        pt_arena_free(a.run.scratch);
    return done;
}

typedef struct construction {
    pt_arena *arena;
    size_t size;
    pt_constructor *construct;
    const void *arguments;
    pt_arena **object;
} construction;

static bool try_construction(void *context, pt_error *error) {
    construction *c = context;
    c->object = pt_allocate(c->arena, 1, c->size);
    *c->object = c->arena;
    return c->construct(c->object, c->arguments, error);
}

void *pt_api_new(size_t size, pt_constructor *construct, const void *arguments, pt_error *error) {
    construction c = {pt_arena_root(), size, construct, arguments, NULL};
    if (!c.arena) {
        (void)pt_no_memory(error);
        return NULL;
    }
    if (guarded(c.arena, try_construction, &c, error))
        return c.object;
    pt_arena_free(c.arena);
    return NULL;
}
