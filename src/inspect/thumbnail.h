#ifndef PT_INSPECT_THUMBNAIL_H
#define PT_INSPECT_THUMBNAIL_H

#include "measure/samples.h"

#include <jansson.h>

/* If the sample is a picture, gives the object a `picture`: a small copy as `url`, and the extents of its view. */
bool pt_add_thumbnail(pt_arena *scratch, json_t *object, const pt_sample *sample, pt_error *error);

#endif
