#include "io/picture/config.h"

#include "io/file.h"
#include "io/path.h"

enum { LARGEST_CONFIG = 16 << 20 };

const char *pt_find_config(pt_arena *arena, const char *program_path) {
    static const char *const names[] = {"inference.yml", "infer_cfg.yml", "deploy.yaml"};
    for (size_t i = 0; program_path && i < PT_COUNT(names); i++) {
        const char *path = pt_path_join(arena, pt_path_folder(arena, program_path), names[i]);
        if (pt_path_is_file(path))
            return path;
    }
    return NULL;
}

static void read_paddlex_task(pt_config *config) {
    const pt_yaml *after = pt_yaml_get(config->root, "PostProcess"), *top = pt_yaml_get(after, "Topk");
    const char *name = pt_yaml_text(after, "name", "");
    if (top) {
        config->task = PT_TASK_CLASSIFICATION;
        config->labels = pt_yaml_get(top, "label_list");
    } else if (pt_equal(name, "CTCLabelDecode")) {
        config->task = PT_TASK_TEXT_RECOGNITION;
        config->labels = pt_yaml_get(after, "character_dict");
    } else if (pt_equal(name, "DBPostProcess")) {
        config->task = PT_TASK_TEXT_DETECTION;
        if (!pt_yaml_number(pt_yaml_get(after, "thresh"), &config->threshold))
            config->threshold = 0.3;
    }
}

static void read_detection_task(pt_config *config) {
    config->labels = pt_yaml_get(config->root, "label_list");
    if (pt_yaml_number(pt_yaml_get(config->root, "draw_threshold"), &config->threshold))
        config->task = PT_TASK_DETECTION;
    else
        config->threshold = 0.5;
}

static bool find_steps(pt_config *config, pt_error *error) {
    const pt_yaml *root = config->root, *deploy = pt_yaml_get(root, "Deploy");
    if ((config->steps = pt_yaml_get(pt_yaml_get(root, "PreProcess"), "transform_ops"))) {
        config->toolkit = PT_PADDLEX;
        read_paddlex_task(config);
    } else if ((config->steps = pt_yaml_get(root, "Preprocess"))) {
        config->toolkit = PT_PADDLE_DETECTION;
        read_detection_task(config);
    } else if ((config->steps = pt_yaml_get(deploy, "transforms"))) {
        config->toolkit = PT_PADDLE_SEG;
        config->task = PT_TASK_SEGMENTATION;
    } else {
        return pt_fail(error, "it has no steps under PreProcess.transform_ops, Preprocess or Deploy.transforms");
    }
    return config->steps->kind == PT_YAML_LIST ||
           pt_fail(error, "line %zu: the steps are no list", config->steps->line);
}

const pt_config *pt_config_parse(pt_arena *arena, const char *path, pt_bytes bytes, pt_error *error) {
    pt_config *config = pt_duplicate(arena, &(pt_config){.path = path, .threshold = 0.5}, 1, sizeof *config);
    if (bytes.count > LARGEST_CONFIG)
        pt_error_set(error, PT_FAILED, "a config has at most %d MiB", LARGEST_CONFIG >> 20);
    else if ((config->root = pt_yaml_parse(arena, bytes, error)) && find_steps(config, error))
        return config;
    pt_error_prefix(error, "%s", path);
    return NULL;
}

const pt_config *pt_config_load(pt_arena *arena, const char *path, pt_error *error) {
    pt_bytes bytes;
    return pt_file_read(arena, path, &bytes, error) ? pt_config_parse(arena, path, bytes, error) : NULL;
}
