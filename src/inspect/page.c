/* The page is page/page.html with the style, the script and the data put in. The script draws all of it, and only ever
 * sets names as text. */
#include "inspect/page.h"

#include "io/file.h"
#include "io/json.h"
#include "ir/weight.h"

static const unsigned char html_source[] = {
#include "embedded/page.html.inc"
};
static const unsigned char style_source[] = {
#include "embedded/page.css.inc"
};
static const unsigned char samples_source[] = {
#include "embedded/samples.js.inc"
};
static const unsigned char script_source[] = {
#include "embedded/page.js.inc"
};

/* A JSON string that cannot end the script element around it. */
static void add_string(pt_text *json, const char *string) {
    pt_text_add(json, "\"");
    for (const unsigned char *at = (const unsigned char *)string; *at; at++) {
        if (*at < ' ' || strchr("\"\\<>&", *at))
            pt_text_printf(json, "\\u%04x", *at);
        else
            pt_text_append(json, at, 1);
    }
    pt_text_add(json, "\"");
}

static void add_member(pt_text *json, const char *key, const char *string) {
    pt_text_printf(json, ",\"%s\":", key);
    add_string(json, string);
}

/* JSON has no infinity, but a number too large for a double is read as one. */
static void add_number(pt_text *json, const char *key, double value) {
    if (isfinite(value))
        pt_text_printf(json, ",\"%s\":%.6g", key, value);
    else
        pt_text_printf(json, ",\"%s\":1e999", key);
}

/* Each is [name, type and shape], and for an input that an op wrote, that op's step. */
static void add_operands(pt_text *json, const pt_graph *graph, pt_uses uses, bool are_inputs) {
    pt_text_printf(json, ",\"%s\":[", are_inputs ? "inputs" : "outputs");
    PT_EACH(use, uses) {
        const pt_var *var = *use->place;
        pt_shape shape = pt_var_shape(var);
        pt_text_add(json, use == uses.at ? "[" : ",[");
        add_string(json, var->name);
        pt_text_printf(json, ",\"%s %s\"", pt_dtype_short_name(var->dtype), pt_shape_text(&shape).text);
        if (are_inputs && pt_graph_writer(graph, use) != PT_NO_STEP)
            pt_text_printf(json, ",%u", pt_graph_writer(graph, use));
        pt_text_add(json, "]");
    }
    pt_text_add(json, "]");
}

static void add_findings(pt_text *json, const pt_op_findings *found) {
    if (found->extent.least <= found->extent.most) {
        add_number(json, "least", found->extent.least);
        add_number(json, "most", found->extent.most);
        add_number(json, "smallest", found->extent.smallest);
    }
    if (!found->is_paired)
        return;
    add_number(json, "error", found->error);
    add_number(json, "inherited", found->inherited);
    if (found->losses.overflows)
        add_number(json, "overflows", (double)found->losses.overflows);
    if (found->losses.underflows)
        add_number(json, "underflows", (double)found->losses.underflows);
}

static void add_op(pt_text *json, const pt_page *page, size_t index) {
    const pt_node *node = &page->graph->at[index];
    pt_text_printf(json, "{\"block\":%d,\"place\":%zu", node->step->op->block->index, node->place);
    add_member(json, "type", node->step->op->type);
    add_member(json, "kind", pt_node_kind(node));
    add_member(json, "name", node->name ? node->name->name : "");
    add_operands(json, page->graph, node->step->inputs, true);
    add_operands(json, page->graph, node->step->outputs, false);
    if (page->reasons && page->reasons[index])
        add_member(json, "reason", page->reasons[index]);
    if (page->findings)
        add_findings(json, &page->findings[index]);
    pt_text_add(json, "}");
}

static void add_sample(pt_text *json, const pt_survey *survey, const pt_sample_findings *sample) {
    const pt_task_metric *metric = pt_leading_metric(survey);
    pt_text words = {.arena = json->arena};
    if (metric)
        pt_text_add_tally(&words, metric, sample->tally);
    pt_text_printf(json, "{\"differs\":%s", sample->is_broken || sample->tally.amount > 0 ? "true" : "false");
    add_member(json, "name", sample->name);
    add_member(json, "answers", sample->is_broken ? "NaN or infinities differ" : pt_text_string(&words));
    add_number(json, "error", sample->error);
    pt_text_add(json, "}");
}

static void add_survey(pt_text *json, const pt_survey *survey) {
    pt_text_add(json, ",\"samples\":[");
    PT_EACH(sample, survey->samples) {
        pt_text_add(json, sample == survey->samples.at ? "\n" : ",\n");
        add_sample(json, survey, sample);
    }
    pt_text_add(json, "],\"exhibits\":");
    for (const char *at = survey->exhibits ? pt_json_print(json->arena, survey->exhibits, JSON_COMPACT) : "[]"; *at;
         at++)
        pt_text_append(json, *at == '<' ? "\\u003c" : at, *at == '<' ? strlen("\\u003c") : 1);
}

static void add_opening(pt_text *json, const pt_page *page) {
    const char *const members[][2] = {{"title", page->title},
                                      {"summary", page->summary},
                                      {"command", page->command},
                                      {"verdict", page->verdict},
                                      {"sizes", page->sizes}};
    for (size_t i = 0; i < PT_COUNT(members); i++)
        add_member(json, members[i][0], members[i][1] ? members[i][1] : "");
    pt_text_printf(json, ",\"failed\":%s", page->has_failed ? "true" : "false");
    if (page->survey)
        add_survey(json, page->survey);
}

static void add_data(pt_text *json, const pt_page *page) {
    pt_text_printf(json, "{\"measured\":%s", page->findings ? "true" : "false");
    add_opening(json, page);
    pt_text_add(json, ",\"ops\":[");
    for (size_t i = 0; i < page->graph->count; i++) {
        pt_text_add(json, i ? ",\n" : "\n");
        add_op(json, page, i);
    }
    pt_text_add(json, "]}");
}

void pt_text_add_weight_sizes(pt_text *text, const pt_program *before, const pt_program *after) {
    const uint64_t old = pt_program_weight_bytes(before), now = pt_program_weight_bytes(after);
    if (!old)
        return;
    pt_text_add(text, "Weights: ");
    pt_text_add_size(text, old);
    pt_text_add(text, " before and ");
    pt_text_add_size(text, now);
    pt_text_printf(text, " after (%.0f%%).", 100 * (double)now / (double)old);
}

/* Adds the template up to its next mark, and returns what follows that. */
static const char *add_until(pt_text *html, const char *rest, const char *mark) {
    const char *found = strstr(rest, mark);
    pt_text_append(html, rest, (size_t)(found - rest));
    return found + strlen(mark);
}

void pt_page_print(const pt_page *page, pt_text *html) {
    const char *rest = add_until(html, (const char *)html_source, "/*STYLE*/");
    pt_text_add(html, (const char *)style_source);
    rest = add_until(html, rest, "/*DATA*/");
    add_data(html, page);
    rest = add_until(html, rest, "/*SCRIPT*/");
    pt_text_add(html, (const char *)script_source);
    pt_text_add(html, (const char *)samples_source);
    pt_text_add(html, rest);
}

bool pt_page_write(pt_arena *scratch, const pt_page *page, const char *path, pt_error *error) {
    pt_text html = {.arena = pt_arena_new(scratch)};
    pt_page_print(page, &html);
    bool done = pt_file_write(html.arena, path, (pt_bytes){(const uint8_t *)html.at, html.count}, error);
    pt_arena_free(html.arena);
    return done;
}
