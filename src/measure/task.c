#include "measure/task.h"

const pt_task_metric *pt_task_metric_at(int index) {
    static const pt_task_metric *const metrics[] = {NULL,         &pt_task_top1,  &pt_task_kl,
                                                    &pt_task_ctc, &pt_task_boxes, &pt_task_mask};
    return metrics[index];
}

void pt_text_add_tally(pt_text *text, const pt_task_metric *metric, pt_tally tally) {
    if (metric->changes)
        pt_text_printf(text, "%.0f of %.0f %s (%s %.2g)", tally.amount, tally.count, metric->changes, metric->name,
                       pt_disagreement(tally));
    else
        pt_text_printf(text, "%s %.1e, as a mean over %.0f rows", metric->name, pt_disagreement(tally), tally.count);
}

json_t *pt_json_of_tally(const pt_task_metric *metric, pt_tally tally) {
    return json_pack("{s:s,s:o?,s:I}", "metric", metric->name, "disagreement", json_real(pt_disagreement(tally)),
                     "count", (json_int_t)tally.count);
}

const char *pt_label_name(pt_arena *arena, const pt_yaml *labels, int64_t label) {
    bool is_named = labels && labels->kind == PT_YAML_LIST && label >= 0 && (size_t)label < labels->items.count;
    return is_named ? labels->items.at[label]->text : pt_format(arena, "%lld", (long long)label);
}
