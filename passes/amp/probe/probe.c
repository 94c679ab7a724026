/* The probe: without samples, the original runs on a few inputs that are made up, and on each side of its branches. */
#include "passes/amp/probe/probe.h"

enum { MOST_FLIPPED_RUNS = 4, MOST_SAMPLES = PT_PATTERN_WHITE + 1 + MOST_FLIPPED_RUNS, LONGEST_TRAIL = 8 };
/* A run that computes more elements than this takes a good part of a second, so there are fewer. */
enum { COSTLY_RUN = 4 << 20 };
/* An output is all but zero if it stays below the first, and is below the second share of a value before it. */
static const double faint_peak = 0.1, faint_share = 0.02;

typedef struct probe {
    pt_evidence *evidence;
    pt_recorder recorder;
    const pt_amp_graph *graph;
    pt_input_guesses inputs;
    const bool *is_constant; /* by value */
    pt_sample *samples;
    size_t count;
} probe;

/* What an elementwise op or a move has made this from, if that is one value. NULL otherwise. */
static const pt_var *sole_source(const probe *p, const pt_var *var) {
    const pt_usage *usage = &p->graph->flow.vars[var->id];
    const pt_step *writer = usage->writes == 1 ? &p->graph->flow.steps.at[usage->first_write] : NULL;
    const pt_op_def *def = writer ? writer->op->def : NULL;
    if (!def || (def->values != PT_VALUES_POINTWISE && def->values != PT_VALUES_MOVES))
        return NULL;
    const pt_use *only = pt_only_data_input(writer, p->is_constant);
    return only ? *only->place : NULL;
}

/* The relative error of a sigmoid's 1e-9 is the absolute error of its argument, and tells nothing of real data. */
static pt_var *stand_in_for(const probe *p, pt_var *output) {
    const float *peaks = p->recorder.peaks;
    const pt_var *var = output;
    for (int i = 0; peaks[output->id] >= 0 && peaks[output->id] < faint_peak && var && i < LONGEST_TRAIL; i++) {
        if (peaks[var->id] >= faint_peak && peaks[var->id] * faint_share > peaks[output->id] &&
            var->block->index == 0 && p->graph->flow.vars[var->id].writes == 1)
            return p->graph->program->vars.at[var->id];
        var = sole_source(p, var);
    }
    return output;
}

/* A run that fails has shown some ranges too. */
static bool record(probe *p, pt_reference *reference) {
    pt_arena *scratch = pt_arena_new(p->recorder.arena);
    const bool has_run = pt_run_original(&p->recorder, reference, scratch);
    const bool is_added = pt_add_record(p->evidence, &p->recorder, reference);
    pt_arena_free(scratch);
    return has_run && is_added;
}

static void forget_records(probe *p) {
    pt_evidence *e = p->evidence;
    for (size_t id = 0; id < p->graph->var_count; id++)
        e->peaks[id] = -1;
    memset(p->recorder.block_ran, 0, p->graph->program->blocks.count * sizeof(bool));
    p->count = e->references.count = 0;
    e->first_failure = NULL;
    e->has_checkpoints = false;
}

static bool add_sample(probe *p, pt_pattern pattern, bool is_for_ranges, const bool *flips) {
    pt_evidence *e = p->evidence;
    pt_reference reference = {.index = p->count++, .is_for_ranges = is_for_ranges, .flips = flips};
    if (!pt_make_up_sample(p->inputs, pattern, flips, p->graph->arena, &p->samples[reference.index], e->run->error) ||
        !record(p, &reference))
        return false;
    pt_var_list stand_ins = {0};
    bool is_faint = false;
    for (size_t i = 0; i < e->output_count && !reference.is_for_ranges; i++) {
        PT_PUSH(p->graph->arena, &stand_ins, stand_in_for(p, e->fetched.at[i]));
        is_faint |= stand_ins.at[i] != e->fetched.at[i];
    }
    if (is_faint) {
        reference.stand_ins = stand_ins;
        if (!record(p, &reference))
            return false;
    }
    PT_PUSH(p->graph->arena, &e->references, reference);
    return true;
}

/* The earliest variable that decides this condition alone, so that all that is derived from it still agrees. */
static const pt_var *root_of(const probe *p, const pt_var *condition) {
    const pt_flow *flow = &p->graph->flow;
    for (int i = 0; i < LONGEST_TRAIL && flow->vars[condition->id].writes == 1; i++) {
        const pt_step *writer = &flow->steps.at[flow->vars[condition->id].first_write];
        if (writer->inputs.count != 1 || (*writer->inputs.at[0].place)->dtype != PT_BOOL)
            break;
        condition = *writer->inputs.at[0].place;
    }
    return condition;
}

/* Toggles the conditions of the branches that were reached and never taken. NULL if there are none. */
static const bool *next_flips(const probe *p, const bool *earlier) {
    const pt_amp_graph *graph = p->graph;
    bool *flips = NULL;
    PT_EACH(step, graph->flow.steps) {
        const pt_block *body = pt_op_sub_block(step->op);
        const pt_var *condition = body && body->ops.count ? pt_op_input(step->op, "Cond") : NULL;
        if (!condition || !condition->block || !graph->ops[step - graph->flow.steps.at].is_forward ||
            p->recorder.block_ran[body->index] || !p->recorder.block_ran[step->op->block->index])
            continue;
        if (!flips)
            flips = earlier ? pt_duplicate(graph->arena, earlier, graph->var_count, sizeof(bool))
                            : PT_ARRAY(graph->arena, bool, graph->var_count);
        uint32_t root = root_of(p, condition)->id;
        flips[root] = !earlier || !earlier[root];
    }
    return flips;
}

static bool add_first_sample(probe *p) {
    pt_evidence *e = p->evidence;
    pt_find_ranges(e, p->inputs);
    if (add_sample(p, PT_PATTERN_NOISE, false, NULL) && !e->first_failure)
        return true;
    pt_error first = *e->run->error;
    if (!pt_find_better_sizes(&p->recorder, p->inputs)) {
        *e->run->error = first;
        return e->references.count > 0;
    }
    forget_records(p);
    pt_find_ranges(e, p->inputs);
    return add_sample(p, PT_PATTERN_NOISE, false, NULL);
}

/* A plain picture shows overflows that no other does, but all its pixels round alike, so its error is not typical. */
static void add_pictures(probe *p) {
    bool is_costly = p->recorder.elements > COSTLY_RUN;
    add_sample(p, PT_PATTERN_DARK_TEXT, false, NULL);
    add_sample(p, PT_PATTERN_LIGHT_TEXT, is_costly, NULL);
    if (!is_costly)
        add_sample(p, PT_PATTERN_SQUARES, false, NULL);
    add_sample(p, PT_PATTERN_BLACK, true, NULL);
    add_sample(p, PT_PATTERN_WHITE, true, NULL);
}

static bool run_probe(probe *p, pt_arena *arena) {
    pt_evidence *e = p->evidence;
    if (!pt_start_recorder(&p->recorder, e, arena, pt_clone_to_run(p->graph, arena)))
        return false;
    p->is_constant = pt_find_constants(p->recorder.arena, &p->graph->flow);
    p->samples = PT_ARRAY(p->graph->arena, pt_sample, MOST_SAMPLES);
    e->samples = pt_samples_of(p->graph->arena, p->samples, MOST_SAMPLES);
    pt_guess_sizes(p->inputs);
    if (!add_first_sample(p))
        return false;
    bool has_picture = false;
    PT_EACH(input, p->inputs)
        has_picture |= input->channel_axis > 0;
    if (has_picture)
        add_pictures(p);
    else
        add_sample(p, PT_PATTERN_POSITIVE, false, NULL);
    const bool *flips = NULL;
    for (int i = 0; i < MOST_FLIPPED_RUNS && (flips = next_flips(p, flips)); i++)
        add_sample(p, PT_PATTERN_NOISE, false, flips);
    return true;
}

/* Nobody asked for the probe, so where it cannot run at all the pass goes on without it. */
bool pt_probe(pt_evidence *e) {
    probe p = {e, .graph = e->graph};
    if (!pt_guess_inputs(e, &p.inputs))
        return false;
    if (e->graph->program->lacks_weights) {
        e->unchecked = "the program cannot run without its weights";
        return true;
    }
    pt_arena *arena = pt_arena_new(e->graph->arena);
    if (!run_probe(&p, arena))
        e->unchecked = pt_format(e->graph->arena, "it does not run on made-up inputs (give --samples or --shape): %s",
                                 e->run->error->message);
    pt_arena_free(arena);
    return true;
}
