/* From a picture to a program's inputs, as the program's toolkit would do it. */
#ifndef PT_IO_PICTURE_PREPARE_H
#define PT_IO_PICTURE_PREPARE_H

#include "io/picture/config.h"
#include "io/picture/picture.h"
#include "ir/program.h"
#include "ir/tensor.h"

/* Appends a value for each of `inputs`: the picture, and facts about it such as `im_shape` and `scale_factor`. They
 * last as long as `arena`. The picture is spoilt. If `config` is NULL, this fails with a hint on how to write one. */
bool pt_prepare_picture(pt_arena *arena, const pt_config *config, pt_picture picture, pt_var_list inputs,
                        pt_named_tensors *feeds, pt_view *view, pt_error *error);

#endif
