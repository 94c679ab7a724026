/* The report and the saved plan of a quantization, which go by weights where those of mixed precision go by ops. */
#include "io/json.h"
#include "passes/amp/layers.h"
#include "passes/amp/report/parts.h"

static void count_weights(const pt_assignment *assignment, pt_number_format format, size_t *count, uint64_t *bytes) {
    const pt_amp_graph *graph = assignment->graph;
    for (size_t id = 0; id < graph->var_count; id++) {
        if (graph->vars[id].is_constant && assignment->vars[id] == format) {
            ++*count;
            *bytes += pt_stored_bytes(graph, graph->program->vars.at[id], format);
        }
    }
}

const pt_format_counts *pt_count_formats(const pt_assignment *assignment) {
    const pt_amp_graph *graph = assignment->graph;
    pt_format_counts *counts = PT_NEW(graph->arena, pt_format_counts);
    for (pt_number_format format = PT_FORMAT_FP32; format < PT_FORMAT_COUNT; format++)
        count_weights(assignment, format, &counts->weights[format], &counts->bytes[format]);
    PT_EACH(layer, graph->layers->all) {
        counts->layers++;
        counts->quantized += pt_var_is_low(assignment, layer->weight->id);
        counts->integer += pt_op_is_low(assignment, layer->step);
    }
    return counts;
}

void pt_report_formats(const pt_pass_run *run, const pt_amp_settings *settings, const pt_format_counts *counts) {
    const char *scheme = pt_precision_name(settings);
    pt_text_printf(run->text, "%s for %s: %zu of %zu layers have integer weights", scheme, settings->target->name,
                   counts->quantized, counts->layers);
    if (settings->scheme == PT_SCHEME_W8A8)
        pt_text_printf(run->text, ", and %zu also integer inputs", counts->integer);
    pt_text_add(run->text, "\n");
    json_t *formats = json_array();
    for (size_t rung = 0; rung <= settings->ladder.count; rung++) {
        pt_number_format format = rung < settings->ladder.count ? settings->ladder.at[rung] : PT_FORMAT_FP32;
        const char *name = pt_format_info_of(format)->name;
        if (!counts->weights[format])
            continue;
        pt_text_printf(run->text, "  %5zu  in %s: ", counts->weights[format], name);
        pt_text_add_size(run->text, counts->bytes[format]);
        pt_text_add(run->text, "\n");
        json_array_append_new(formats,
                              json_pack("{ss,sI,sI}", "format", name, "weights", (json_int_t)counts->weights[format],
                                        "bytes", (json_int_t)counts->bytes[format]));
    }
    json_object_update_new(run->json,
                           json_pack("{ss,ss,so,sI,sI,sI}", "scheme", scheme, "target", settings->target->name,
                                     "formats", formats, "layers", (json_int_t)counts->layers, "layers_quantized",
                                     (json_int_t)counts->quantized, "layers_integer", (json_int_t)counts->integer));
}

const char *pt_format_of_step(const pt_assignment *assignment, size_t step) {
    const pt_amp_graph *graph = assignment->graph;
    if (pt_op_is_low(assignment, step))
        return "its weight and its input are in 8 bits";
    PT_EACH(input, graph->flow.steps.at[step].inputs) {
        const pt_var *var = *input->place;
        pt_amp_reason reason = assignment->reasons[step];
        if (!graph->vars[var->id].is_constant || var->weight->shape.rank < 2)
            continue;
        if (reason == PT_REASON_STORAGE_ONLY)
            reason = pt_pin_of(assignment->constraints, &assignment->constraints->vars[var->id]);
        return pt_format(graph->arena, "its weight is %s%s%s", pt_format_info_of(assignment->vars[var->id])->name,
                         reason ? ": " : "", reason ? pt_amp_reason_words(reason) : "");
    }
    return NULL;
}

static void add_names(pt_text *text, pt_override override, pt_name_list names) {
    pt_text_printf(text, ",\n  \"%s\": [", pt_override_keys[override]);
    PT_EACH(name, names) {
        pt_text_add(text, name == names.at ? "\n    " : ",\n    ");
        pt_text_add_json(text, pt_json_string(*name));
    }
    pt_text_add(text, names.count ? "\n  ]" : "]");
}

/* Levels are fitted to the samples, so the plan names those. */
const char *pt_draft_format_policy(const pt_assignment *assignment) {
    const pt_amp_graph *graph = assignment->graph;
    const pt_amp_settings *settings = graph->settings;
    pt_name_list lists[PT_OVERRIDE_COUNT] = {0};
    for (size_t id = 0; id < graph->var_count; id++) {
        const pt_var *var = graph->program->vars.at[id];
        if (graph->vars[id].is_constant && graph->flow.vars[id].reads &&
            (var->weight->shape.rank >= 2 || pt_var_is_low(assignment, id)))
            PT_PUSH(graph->arena, &lists[pt_override_for(assignment->vars[id])], var->name);
    }
    PT_EACH(layer, graph->layers->all)
        if (settings->scheme == PT_SCHEME_W8A8 && !pt_op_is_low(assignment, layer->step))
            PT_PUSH(graph->arena, &lists[PT_OVERRIDE_FLOAT_INPUTS], layer->weight->name);
    pt_text text = {.arena = graph->arena};
    pt_text_add(&text, "{\n");
    pt_amp_print_settings(&text, settings);
    for (pt_override override = PT_OVERRIDE_KEEP; override < PT_OVERRIDE_COUNT; override++)
        if (lists[override].count)
            add_names(&text, override, lists[override]);
    pt_text_add(&text, "\n}\n");
    return text.at;
}
