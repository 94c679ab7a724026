#include "inspect/thumbnail.h"

#include "io/file.h"

#include <math.h>

enum { LONGEST_SIDE = 640 };

static void add_base64(pt_text *text, pt_bytes bytes) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < bytes.count; at += 3) {
        uint32_t bits = 0;
        for (size_t i = at; i < at + 3; i++)
            bits = bits << 8 | (i < bytes.count ? bytes.at[i] : 0);
        for (size_t i = 0; i < 4; i++)
            pt_text_append(text, at + i <= bytes.count ? &digits[bits >> (18 - 6 * i) & 63] : "=", 1);
    }
}

bool pt_add_thumbnail(pt_arena *scratch, json_t *object, const pt_sample *sample, pt_error *error) {
    const pt_view *view = &sample->view;
    pt_bytes bytes;
    pt_picture picture;
    if (!view->fed_height)
        return true;
    if (!pt_file_read(scratch, sample->name, &bytes, error) || !pt_picture_decode(scratch, bytes, &picture, error))
        return false;
    const double factor = fmin(1, LONGEST_SIDE / (double)PT_MAX(picture.height, picture.width));
    const pt_resizing smaller = {ceil((double)picture.height * factor), ceil((double)picture.width * factor),
                                 .sampling = PT_AREA};
    if (!pt_picture_resize(scratch, &picture, smaller, error))
        return false;
    pt_text url = {.arena = scratch};
    pt_text_add(&url, "data:image/jpeg;base64,");
    add_base64(&url, pt_picture_as_jpeg(scratch, &picture));
    json_object_set_new(object, "picture",
                        json_pack("{s:s,s:[I,I],s:[f,f],s:[f,f]}", "url", url.at, "size", (json_int_t)picture.width,
                                  (json_int_t)picture.height, "fed", view->fed_width, view->fed_height, "inBoxUnits",
                                  view->width_in_boxes, view->height_in_boxes));
    return true;
}
