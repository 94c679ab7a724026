#ifndef PT_IO_ONNX_SAVE_H
#define PT_IO_ONNX_SAVE_H

#include "io/model_save.h"

/* Drafts `saving->files.program`. If the weights need a file of their own, PATH.data, `files.params` names it. */
bool pt_draft_onnx(pt_saving *saving);

#endif
