#include "kernels/absorb.h"

#include "kernels/convert.h"

static bool take_operand(pt_act *act, const pt_chain_input *in, int64_t elements, int64_t columns, pt_arena *arena) {
    if (!in->data || in->repeats != 1 || in->span != elements)
        return false;
    if (in->count == 1) {
        act->constant = (float)pt_load_double(in->dtype, in->data, 0);
        return true;
    }
    act->operand = in->data;
    act->has_rows = in->count != columns;
    if (act->has_rows || in->dtype == PT_FP32)
        return in->dtype == PT_FP32 && (!act->has_rows || in->count == elements);
    float *widened = PT_ARRAY(arena, float, columns);
    pt_convert_here(PT_FP32, widened, in->dtype, in->data, columns);
    act->operand = widened;
    return true;
}

bool pt_absorb_link(pt_chain *chain, pt_epilogue *epilogue, pt_arena *arena) {
    const int index = chain->first + 1;
    if (index == chain->length || chain->links[chain->first].peak || chain->links[chain->first].last_reader != index)
        return false;
    pt_chain_link *last = &chain->links[chain->first], *link = &chain->links[index];
    const pt_recipe *recipe = &link->recipe;
    const int swap = recipe->commutes && link->in[1].link == chain->first;
    int count = epilogue->count;
    if (link->in[swap].link != chain->first || (link->loop && !recipe->count) || count + recipe->count >= PT_MOST_ACTS)
        return false;
    if (last->dtype != PT_FP32)
        epilogue->acts[count++] = (pt_act){.action = last->dtype == PT_FP16 ? PT_ROUND_TO_FP16 : PT_ROUND_TO_BF16};
    for (const struct pt_recipe_act *next = recipe->acts; next < recipe->acts + recipe->count; next++) {
        pt_act *act = &epilogue->acts[count++];
        *act = (pt_act){next->action, .constant = next->constant};
        if (next->input && !take_operand(act, &link->in[next->input - swap], chain->elements, epilogue->columns, arena))
            return false;
    }
    epilogue->count = count;
    *link = (pt_chain_link){.in = {last->in[0], last->in[1], last->in[2]},
                            .dtype = link->dtype,
                            .last_reader = link->last_reader,
                            .peak = link->peak};
    chain->first = index;
    return true;
}
