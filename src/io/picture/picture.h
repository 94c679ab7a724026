/* Pictures of three channels, read and resized as OpenCV does it, since Paddle's toolkits use that. */
#ifndef PT_IO_PICTURE_H
#define PT_IO_PICTURE_H

#include "base/arena.h"

enum { PT_CHANNELS = 3 };

/* The limit for any picture, as it is stored and after each step. */
#define PT_MOST_PIXELS ((int64_t)1 << 27)

/* Rows of pixels, as `bytes` or as `values`. The other is NULL. */
typedef struct pt_picture {
    int64_t height, width;
    uint8_t *bytes;
    float *values;
} pt_picture;

static inline float pt_picture_at(const pt_picture *picture, int64_t index) {
    return picture->bytes ? (float)picture->bytes[index] : picture->values[index];
}

/* A black one. Fails beyond the limit, or without a pixel. */
bool pt_picture_new(pt_arena *arena, double height, double width, bool of_bytes, pt_picture *out, pt_error *error);

/* Whether the bytes begin as a picture does, even one of a kind that cannot be decoded. */
bool pt_is_picture(pt_bytes bytes);
/* From JPEG, PNG or BMP to upright RGB bytes. Alpha is dropped. */
bool pt_picture_decode(pt_arena *arena, pt_bytes bytes, pt_picture *out, pt_error *error);

/* Of RGB bytes. */
pt_bytes pt_picture_as_jpeg(pt_arena *arena, const pt_picture *picture);

/* How a program's results lie over the picture that it was given. All zero if it was given none. */
typedef struct pt_view {
    double fed_height, fed_width;           /* of the padded input, as multiples of the picture's */
    double height_in_boxes, width_in_boxes; /* of the picture, in the units of a detector's boxes */
} pt_view;

/* Numbered as in OpenCV. */
typedef enum pt_sampling { PT_NEAREST, PT_LINEAR, PT_CUBIC, PT_AREA, PT_LANCZOS } pt_sampling;

typedef struct pt_resizing {
    double height, width; /* whole numbers */
    pt_sampling sampling;
    double fy, fx; /* the factors to sample by; 0 for the new size over the old */
} pt_resizing;

/* Replaces the picture. Bytes are rounded to bytes again. */
bool pt_picture_resize(pt_arena *arena, pt_picture *picture, pt_resizing how, pt_error *error);

#endif
