#include "passes/manager/pipeline.h"

#include "passes.gen.h"

#define DECLARE(name) extern const pt_pass pt_pass_##name;
PT_PASSES(DECLARE)

const pt_pass *pt_pass_at(size_t index) {
#define ADDRESS(name) &pt_pass_##name,
    static const pt_pass *const passes[] = {PT_PASSES(ADDRESS) NULL};
    return index < PT_COUNT(passes) ? passes[index] : NULL;
}

#define SPACES " \t\r\n"

typedef struct parser {
    pt_arena *arena;
    const char *text, *at;
    pt_error *error;
} parser;

static bool accept(parser *p, char mark) {
    p->at += strspn(p->at, SPACES);
    bool found = *p->at == mark;
    p->at += found && mark;
    return found;
}

static bool expected(const parser *p, const char *what) {
    pt_error_set(p->error, PT_MISUSED, "column %td of the pipeline \"%s\": expected %s", p->at - p->text + 1, p->text,
                 what);
    pt_error_hint(p->error, "a pipeline reads like amp{dtype=bf16,level=O2},fix-casts");
    return false;
}

static const char *take_until(parser *p, const char *ends) {
    size_t length = strcspn(p->at, ends);
    p->at += length;
    return pt_string(p->arena, p->at - length, length);
}

static const char *take_word(parser *p, const char *ends) {
    p->at += strspn(p->at, SPACES);
    return take_until(p, ends);
}

static bool parse_option(parser *p, pt_option *option) {
    *option = (pt_option){take_word(p, SPACES "=,{}"), ""};
    if (!*option->key)
        return expected(p, "an option");
    if (!accept(p, '='))
        return true;
    bool quoted = accept(p, '"');
    option->value = take_until(p, quoted ? "\"" : SPACES ",}");
    return !quoted || accept(p, '"') || expected(p, "a closing quote");
}

static const pt_pass *find_pass(const char *name, pt_error *error) {
    pt_suggestion suggestion = {.word = name};
    for (size_t i = 0; pt_pass_at(i); i++) {
        if (pt_equal(pt_pass_at(i)->name, name))
            return pt_pass_at(i);
        pt_suggestion_offer(&suggestion, pt_pass_at(i)->name);
    }
    pt_error_set(error, PT_MISUSED, "there is no pass \"%s\"", name);
    pt_error_hint(error, "`progtool opt --help` lists the passes");
    pt_suggestion_hint(&suggestion, error);
    return NULL;
}

static bool parse_stage(parser *p, pt_option_list shared, pt_stage *stage) {
    const char *name = take_word(p, SPACES "=,{}");
    if (!*name)
        return expected(p, "a pass");
    *stage = (pt_stage){.pass = find_pass(name, p->error)};
    if (!stage->pass)
        return false;
    PT_EACH(option, shared)
        if (pt_option_def_find(stage->pass->options, option->key))
            PT_PUSH(p->arena, &stage->options, *option);
    if (accept(p, '{') && !accept(p, '}')) {
        do {
            pt_option option;
            if (!parse_option(p, &option))
                return false;
            PT_PUSH(p->arena, &stage->options, option);
        } while (accept(p, ','));
        if (!accept(p, '}'))
            return expected(p, "a comma or a closing brace");
    }
    PT_EACH(option, stage->options)
        if (!pt_option_check(stage->pass->options, option, p->error))
            return pt_failed_at(p->error, "%s", name);
    return true;
}

/* Keeps an option that is the pipeline's own, and refuses one that is nobody's. */
static bool place_shared(pt_arena *arena, pt_pipeline *pipeline, const pt_option *option, pt_error *error) {
    pt_suggestion suggestion = {.word = option->key};
    PT_EACH(stage, pipeline->stages) {
        if (pt_option_def_find(stage->pass->options, option->key))
            return true;
        pt_option_defs_offer(stage->pass->options, &suggestion);
    }
    PT_PUSH(arena, &pipeline->options, *option);
    if (pt_option_check(pt_pipeline_options, option, error))
        return true;
    pt_suggestion_hint(&suggestion, error);
    return false;
}

bool pt_pipeline_parse(pt_arena *arena, const char *text, pt_option_list shared, pt_pipeline *pipeline,
                       pt_error *error) {
    parser p = {arena, text, text, error};
    *pipeline = (pt_pipeline){0};
    while (!accept(&p, '\0')) {
        if (pipeline->stages.count && !accept(&p, ','))
            return expected(&p, "a comma");
        pt_stage stage;
        if (!parse_stage(&p, shared, &stage))
            return false;
        PT_PUSH(arena, &pipeline->stages, stage);
    }
    PT_EACH(option, shared)
        if (!place_shared(arena, pipeline, option, error))
            return false;
    return true;
}
