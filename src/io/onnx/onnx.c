#include "io/onnx/onnx.h"

#include "io/onnx/finish.h"
#include "io/onnx/translate.h"

bool pt_has_onnx_form(const pt_op_def *def) {
    return pt_onnx_form_of(def);
}

static bool check_stateless(const pt_onnx *onnx, pt_error *error) {
    PT_EACH(update, onnx->updated)
        if (update->first->is_live)
            return pt_fail(error, "each run changes \"%s\" for the next, and ONNX keeps no state", update->name);
    return true;
}

/* Forms spell their nodes for one opset, so a later one means building again. */
pt_onnx *pt_onnx_build(pt_arena *arena, const pt_program *program, int opset, pt_error *error) {
    pt_arena *own = pt_arena_new(arena);
    pt_onnx *onnx = PT_NEW(own, pt_onnx);
    *onnx = (pt_onnx){.arena = own, .opset = opset ? opset : PT_ONNX_USUAL_OPSET};
    if (!pt_onnx_translate(onnx, program, error))
        return NULL;
    const pt_onnx_node *latest = pt_onnx_finish(onnx);
    if (!latest || latest->since <= onnx->opset)
        return check_stateless(onnx, error) ? onnx : NULL;
    int needed = latest->since;
    if (opset) {
        pt_error_set(error, PT_FAILED, "%s needs opset %d, for its %s", latest->source, needed,
                     pt_onnx_schemas[latest->op].name);
        return NULL;
    }
    pt_arena_free(own);
    return pt_onnx_build(arena, program, needed, error);
}
