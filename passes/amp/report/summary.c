#include "ir/weight.h"
#include "ops/attrs.h"
#include "passes/amp/report/parts.h"

#include <stdlib.h>

enum { TYPES_SHOWN = 4, EXAMPLES = 3 };

typedef struct tally {
    const char *type;
    size_t count;
} tally;

/* The ops that stay in fp32 for one reason. */
typedef struct group {
    size_t ops, products;
    PT_VEC(tally *) types;
    const char *examples[EXAMPLES]; /* the first ops' outputs */
} group;

struct pt_amp_summary {
    const pt_amp_graph *graph;
    group kept[PT_REASON_COUNT];
    size_t candidates, lowered, products, products_lowered, refused, weights_lowered, borders_kept;
    uint64_t bytes_before;
    const pt_format_counts *formats; /* of a quantization */
};

static void count_kept(pt_arena *arena, pt_map *tallies, group *kept, pt_amp_reason reason, const pt_step *step) {
    tally **found = (tally **)pt_map_slot(arena, tallies, (int)reason, step->op->type);
    if (!*found) {
        *found = pt_duplicate(arena, &(tally){.type = step->op->type}, 1, sizeof(tally));
        PT_PUSH(arena, &kept->types, *found);
    }
    (*found)->count++;
    if (kept->ops < EXAMPLES)
        kept->examples[kept->ops] = step->outputs.count ? (*step->outputs.at[0].place)->name : step->op->type;
    kept->ops++;
}

static int by_count(const void *a, const void *b) {
    const tally *x = *(tally *const *)a, *y = *(tally *const *)b;
    return x->count != y->count ? (x->count < y->count) - (x->count > y->count) : strcmp(x->type, y->type);
}

const pt_amp_summary *pt_draft_summary(const pt_assignment *assignment) {
    const pt_amp_graph *graph = assignment->graph;
    const pt_constraints *constraints = assignment->constraints;
    pt_amp_summary *summary = PT_NEW(graph->arena, pt_amp_summary);
    summary->graph = graph;
    summary->bytes_before = pt_program_weight_bytes(graph->preparation->unfolded);
    summary->formats = graph->settings->scheme ? pt_count_formats(assignment) : NULL;
    pt_map tallies = {0};
    for (size_t index = 0; index < graph->flow.steps.count; index++) {
        const pt_amp_op *op = &graph->ops[index];
        const pt_step *step = &graph->flow.steps.at[index];
        if (!op->is_candidate)
            continue;
        bool is_product = op->is_forward && pt_op_is_product(step->op), is_low = pt_op_is_low(assignment, index);
        pt_amp_reason reason = assignment->reasons[index];
        summary->candidates++;
        summary->lowered += is_low;
        summary->products += is_product;
        summary->products_lowered += is_product && is_low;
        summary->refused += pt_is_lowered_on_request(&constraints->ops[index]) && !is_low;
        if (!is_low) {
            count_kept(graph->arena, &tallies, &summary->kept[reason], reason, step);
            summary->kept[reason].products += is_product;
        }
    }
    for (size_t id = 0; id < graph->var_count; id++) {
        bool is_low = pt_var_is_low(assignment, id);
        summary->weights_lowered += graph->vars[id].is_constant && is_low;
        summary->borders_kept +=
            pt_is_forced_low(&constraints->vars[id]) && !is_low && graph->program->vars.at[id]->dtype == PT_FP32;
    }
    for (group *kept = summary->kept; kept < summary->kept + PT_REASON_COUNT; kept++)
        if (kept->types.count)
            qsort(kept->types.at, kept->types.count, sizeof(tally *), by_count);
    return summary;
}

static void print_group(pt_text *text, pt_amp_reason reason, const group *kept) {
    pt_text_printf(text, "  %5zu  %s: ", kept->ops, pt_amp_reason_words(reason));
    for (size_t i = 0; i < PT_MIN(kept->types.count, (size_t)TYPES_SHOWN); i++) {
        pt_text_printf(text, "%s%zu ", i ? ", " : "", kept->types.at[i]->count);
        pt_text_add_shown(text, kept->types.at[i]->type);
    }
    pt_text_add(text, kept->types.count > TYPES_SHOWN ? ", ...\n" : "\n");
}

static json_t *json_of_group(pt_amp_reason reason, const group *kept) {
    json_t *types = json_array(), *examples = json_array();
    PT_EACH(each, kept->types)
        json_array_append_new(
            types, json_pack("{so,sI}", "type", pt_json_string((*each)->type), "ops", (json_int_t)(*each)->count));
    for (size_t i = 0; i < PT_MIN(kept->ops, (size_t)EXAMPLES); i++)
        json_array_append_new(examples, pt_json_string(kept->examples[i]));
    return json_pack("{ss,ss,sI,sI,so,so}", "reason", pt_amp_reason_key(reason), "why", pt_amp_reason_words(reason),
                     "ops", (json_int_t)kept->ops, "products", (json_int_t)kept->products, "types", types, "examples",
                     examples);
}

static void set_count(json_t *json, const char *key, uint64_t count) {
    json_object_set_new(json, key, json_integer((json_int_t)count));
}

static void report_target(const pt_pass_run *run, const pt_amp_graph *graph) {
    const pt_target *target = graph->settings->target;
    pt_text_add(run->text, "the result is for ");
    pt_text_add_shown(run->text, *target->about ? target->about : target->name);
    pt_text_add(run->text, target->advice ? "; " : "");
    pt_text_add_shown(run->text, target->advice ? target->advice : "");
    pt_text_add(run->text, "\n");
    if (graph->preparation->was_other_type)
        pt_amp_note(run, "the program was in %s 16-bit type, and was first widened to fp32",
                    graph->settings->scheme ? "a" : "the other");
    if (graph->preparation->folded)
        pt_amp_note(run, "batch norms were first folded into their convolutions (%zu)", graph->preparation->folded);
    set_count(run->json, "batch_norms_folded", graph->preparation->folded);
}

static void report_weights(const pt_pass_run *run, const pt_amp_summary *summary) {
    uint64_t bytes_after = pt_program_weight_bytes(run->program);
    if (summary->bytes_before) {
        pt_text_add(run->text, "weights: ");
        pt_text_add_size(run->text, summary->bytes_before);
        pt_text_add(run->text, " -> ");
        pt_text_add_size(run->text, bytes_after);
        pt_text_printf(run->text, " (%.0f%%)\n", 100.0 * (double)bytes_after / (double)summary->bytes_before);
    }
    set_count(run->json, "weights_lowered", summary->weights_lowered);
    set_count(run->json, "weight_bytes_before", summary->bytes_before);
    set_count(run->json, "weight_bytes_after", bytes_after);
}

static void report_totals(const pt_pass_run *run, const pt_amp_summary *summary, size_t casts_added) {
    const pt_amp_settings *settings = summary->graph->settings;
    const char *dtype = pt_format_info_of(settings->format)->name;
    const char *level = pt_choice_name(run->scratch, PT_AMP_LEVELS, (int)settings->level);
    const char *target = settings->target->name;
    pt_text_printf(run->text, "%s %s for %s: %zu of %zu products and %zu of %zu fp32 ops lowered, ", dtype, level,
                   target, summary->products_lowered, summary->products, summary->lowered, summary->candidates);
    pt_text_add_count(run->text, casts_added, "cast");
    pt_text_add(run->text, " added\n");
    json_object_update_new(run->json, json_pack("{ss,ss,ss}", "dtype", dtype, "level", level, "target", target));
    set_count(run->json, "products", summary->products);
    set_count(run->json, "products_lowered", summary->products_lowered);
    set_count(run->json, "ops", summary->candidates);
    set_count(run->json, "ops_lowered", summary->lowered);
    set_count(run->json, "casts_added", casts_added);
    report_weights(run, summary);
}

static void note_shortfalls(const pt_pass_run *run, const pt_amp_summary *summary) {
    if (run->program->lacks_weights)
        pt_amp_note(run, "there are no weights here, so their ranges are unchecked, and they are cast in the program");
    if (summary->refused)
        pt_amp_note(run, "%zu of the ops that --low names cannot run in 16 bits", summary->refused);
    if (summary->borders_kept)
        pt_amp_note(run, "%zu of the variables that were to be 16-bit cannot do without fp32", summary->borders_kept);
    if (!summary->lowered && !summary->weights_lowered)
        pt_amp_note(run, summary->candidates ? "nothing was lowered" : "nothing was lowered: no op computes in fp32");
}

static void report_quantization(const pt_pass_run *run, const pt_amp_summary *summary) {
    pt_report_formats(run, summary->graph->settings, summary->formats);
    report_weights(run, summary);
    if (summary->kept[PT_REASON_ALREADY_MIXED].ops)
        pt_amp_note(run, "the program is quantized already, so the error from its original cannot be told");
    if (!summary->weights_lowered)
        pt_amp_note(run, "nothing was quantized");
}

void pt_report_summary(const pt_pass_run *run, const pt_amp_summary *summary, size_t casts_added) {
    report_target(run, summary->graph);
    if (summary->formats) {
        report_quantization(run, summary);
        return;
    }
    report_totals(run, summary, casts_added);
    json_t *groups = json_array();
    json_object_set_new(run->json, "kept", groups);
    if (summary->lowered < summary->candidates)
        pt_text_add(run->text, "kept in fp32:\n");
    for (int reason = 0; reason < PT_REASON_COUNT; reason++) {
        if (summary->kept[reason].ops) {
            print_group(run->text, (pt_amp_reason)reason, &summary->kept[reason]);
            json_array_append_new(groups, json_of_group((pt_amp_reason)reason, &summary->kept[reason]));
        }
    }
    note_shortfalls(run, summary);
}
