/* The steps by which toolkits prepare a picture. Each toolkit has a file with a table of its own, because steps of the
 * same name differ between them. */
#ifndef PT_IO_PICTURE_STEPS_H
#define PT_IO_PICTURE_STEPS_H

#include "io/picture/config.h"
#include "io/picture/picture.h"

typedef struct pt_preparation {
    pt_arena *arena;
    const pt_config *config;
    const pt_yaml *arguments; /* of the present step; may be NULL */
    pt_picture picture;       /* its channels stay last until the end */
    bool wants_channels_first;
    double resized_height, resized_width, fy, fx; /* as the last resizing left them */
    pt_error *error;
} pt_preparation;

typedef struct pt_picture_step {
    const char *name;
    const char *keys;                 /* those that it may have, each followed by a space; NULL if they do not matter */
    bool (*apply)(pt_preparation *p); /* NULL for a step that does nothing to the picture */
} pt_picture_step;

/* Each ends with a NULL name. */
extern const pt_picture_step pt_paddlex_steps[], pt_detection_steps[], pt_segmentation_steps[];

/* Arguments. Those that take a pointer leave the value alone if the key is absent. One number stands for all `count`.
 */
bool pt_step_numbers(const pt_preparation *p, const char *key, size_t count, double *numbers);
/* Whole numbers from 1 up. A size that is 0 beforehand is required. */
bool pt_step_sizes(const pt_preparation *p, const char *key, size_t count, double *sizes);
/* By OpenCV's number or name. */
bool pt_step_sampling(const pt_preparation *p, const char *key, pt_sampling *sampling);
bool pt_step_switch(const pt_preparation *p, const char *key, bool fallback);
/* Fails unless the argument is absent or has this value, in any case. */
bool pt_step_expect(const pt_preparation *p, const char *key, const char *value);

/* What steps are made of. */
bool pt_step_resize(pt_preparation *p, pt_resizing how);
/* Keeps the part of that size from (top, left) on, and fills what lies beyond the picture. */
bool pt_step_window(pt_preparation *p, double top, double left, double height, double width, const double *fill);
/* (x * scale - mean) / std for each channel, which makes the picture one of floats. */
bool pt_step_normalize(pt_preparation *p, double scale, const double *mean, const double *std);
void pt_step_swap_red_and_blue(pt_preparation *p);

#define PT_TRIPLE(value) ((const double[]){value, value, value})

#endif
