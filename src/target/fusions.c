/* Reading what a target says of its own optimizer. */
#include "target/reader.h"

static bool read_chain(const pt_target_reader *r, json_t *value, void *into) {
    pt_harmful_fusion *fusion = into;
    for (size_t i = 0; i < json_array_size(value); i++) {
        pt_op_def_list link;
        if (!pt_target_read_ops(r, json_array_get(value, i), &link))
            return false;
        PT_PUSH(r->target->arena, &fusion->chain, link);
    }
    return fusion->chain.count <= PT_LONGEST_CHAIN || pt_fail(r->error, "it has over %d links", PT_LONGEST_CHAIN);
}

static bool read_types(const pt_target_reader *r, json_t *value, void *into) {
    return pt_target_read_dtypes(r, value, &((pt_harmful_fusion *)into)->dtypes);
}

static bool read_hidden(const pt_target_reader *r, json_t *value, void *into) {
    return pt_target_read_string(r, value, &((pt_harmful_fusion *)into)->hidden);
}

static bool read_raised(const pt_target_reader *r, json_t *value, void *into) {
    return pt_target_read_string(r, value, &((pt_harmful_fusion *)into)->raised);
}

bool pt_target_read_fusions(const pt_target_reader *reader, json_t *value, void *into) {
    static const pt_target_key keys[] = {{"chain", read_chain},  {"types", read_types},          {"hide", read_hidden},
                                         {"raise", read_raised}, {"why", pt_target_read_remark}, {0}};
    if (!json_is_array(value))
        return pt_fail(reader->error, "it should be a list of fusions");
    for (size_t i = 0; i < json_array_size(value); i++) {
        pt_harmful_fusion fusion = {0};
        if (!pt_target_read_object(reader, json_array_get(value, i), keys, "a fusion", &fusion))
            return pt_failed_at(reader->error, "fusion %zu", i + 1);
        if (!fusion.chain.count || !fusion.hidden == !fusion.raised)
            return pt_fail(reader->error, "fusion %zu needs a \"chain\", and either \"hide\" or \"raise\"", i + 1);
        PT_PUSH(reader->target->arena, &reader->target->fusions, fusion);
    }
    return true;
}
