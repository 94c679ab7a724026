/* The YAML file that Paddle's toolkits keep beside a model: how pictures are prepared, and what the outputs mean. */
#ifndef PT_IO_PICTURE_CONFIG_H
#define PT_IO_PICTURE_CONFIG_H

#include "io/yaml.h"

typedef enum pt_toolkit { PT_PADDLEX, PT_PADDLE_DETECTION, PT_PADDLE_SEG } pt_toolkit;

typedef enum pt_task {
    PT_TASK_UNKNOWN,
    PT_TASK_CLASSIFICATION,
    PT_TASK_TEXT_RECOGNITION,
    PT_TASK_TEXT_DETECTION,
    PT_TASK_DETECTION,
    PT_TASK_SEGMENTATION,
} pt_task;

typedef struct pt_config {
    const char *path;
    const pt_yaml *root, *steps;
    pt_toolkit toolkit;
    pt_task task;
    double threshold;      /* the score from which a box or a pixel of text counts */
    const pt_yaml *labels; /* a list of the classes' names, or of the characters after the blank; may be NULL */
} pt_config;

/* The path of the config beside a program, or NULL. */
const char *pt_find_config(pt_arena *arena, const char *program_path);
/* Errors start with the path. */
const pt_config *pt_config_load(pt_arena *arena, const char *path, pt_error *error);
const pt_config *pt_config_parse(pt_arena *arena, const char *path, pt_bytes bytes, pt_error *error);

#endif
