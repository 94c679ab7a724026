#include "io/onnx/save.h"

#include "io/onnx/onnx.h"

static const pt_onnx *build(const pt_saving *s) {
    if (s->program->lacks_weights) {
        pt_error_set(s->error, PT_FAILED, "ONNX holds the weights, and the program came without them");
        pt_error_hint(s->error, "name them with --params");
        return NULL;
    }
    const pt_program *program = s->for_onnx ? s->for_onnx(s->scratch, s->program, s->error) : s->program;
    return program ? pt_onnx_build(s->scratch, program, s->opset, s->error) : NULL;
}

bool pt_draft_onnx(pt_saving *s) {
    const char *path = s->files.program;
    const pt_onnx *onnx = build(s);
    if (!onnx)
        return pt_failed_at(s->error, "%s", path);
    s->files.params = pt_onnx_needs_data_file(onnx) ? pt_join(s->scratch, path, ".data", "") : NULL;
    if (s->files.params && pt_path_is_stream(path))
        return pt_fail(s->error, "%s: a model of over 2 GB is two files, so it cannot go to a stream", path);
    pt_draft *model = pt_outbox_draft(s->outbox, path, &s->source->program, s->error), *data = NULL;
    if (!model || (s->files.params && !(data = pt_outbox_draft(s->outbox, s->files.params, NULL, s->error))))
        return false;
    model->leads = true;
    return pt_onnx_print(onnx, &model->sink, data ? &data->sink : NULL, data ? pt_path_name(data->path) : NULL,
                         s->error);
}
