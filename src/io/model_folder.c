#include "io/model_folder.h"

#include "io/content.h"
#include "io/layout.h"
#include "io/params.h"
#include "io/path.h"
#include "io/picture/config.h"

/* The path of the weights from their program's folder, which is empty for that folder itself. */
static const char *params_name(pt_arena *arena, const pt_model_files *source) {
    const char *usual = pt_path_name(pt_params_path(arena, source->program));
    if (!source->params)
        return usual;
    const char *home = pt_path_folder(arena, pt_path_resolved(arena, source->program));
    bool is_folder = pt_path_is_folder(source->params);
    const char *params = pt_path_resolved(arena, is_folder ? pt_path_join(arena, source->params, "") : source->params);
    return pt_starts_with(params, home) ? params + strlen(home) : usual;
}

pt_model_files pt_folder_model_files(pt_arena *arena, const pt_model_files *source, const char *folder) {
    return (pt_model_files){.program = pt_path_join(arena, folder, pt_path_name(source->program)),
                            .params = pt_path_join(arena, folder, params_name(arena, source)),
                            .format = source->format};
}

static bool is_program(pt_arena *scratch, const char *path) {
    return pt_content_is_program(pt_content_of_file(scratch, path));
}

static bool copy_file(const pt_saving *s, const char *from, const char *to) {
    if (pt_outbox_has(s->outbox, to) || pt_path_leads_to(from, to))
        return true;
    pt_arena *arena = pt_arena_new(s->scratch);
    pt_bytes bytes;
    bool done = pt_file_read(arena, from, &bytes, s->error) && pt_outbox_put(s->outbox, to, bytes, s->error);
    pt_arena_free(arena);
    return done;
}

static bool holds_a_program(pt_arena *arena, const char *folder) {
    pt_paths files = pt_files_below(arena, folder);
    PT_EACH(file, files)
        if (is_program(arena, *file))
            return true;
    return false;
}

/* A folder that holds a program is another model, and one that holds the output would be copied into itself. */
static bool copy_subfolder(const pt_saving *s, const char *from, const char *folder) {
    const char *place = pt_path_resolved(s->scratch, pt_path_join(s->scratch, from, ""));
    const char *to = pt_path_join(s->scratch, folder, pt_path_name(from));
    if (pt_starts_with(pt_path_resolved(s->scratch, s->files.program), place) || holds_a_program(s->scratch, from) ||
        (s->files.params && pt_equal(pt_path_join(s->scratch, to, ""), s->files.params)))
        return true;
    pt_paths files = pt_files_below(s->scratch, from);
    PT_EACH(file, files)
        if (!copy_file(s, *file, pt_join(s->scratch, to, *file + strlen(from), "")))
            return false;
    return true;
}

/* Paddle 3's toolkits may ship a model in both formats, with one file of weights. */
static bool is_twin(const pt_saving *s, const char *path) {
    return pt_equal(pt_params_path(s->scratch, pt_path_name(path)),
                    pt_params_path(s->scratch, pt_path_name(s->source->program))) &&
           is_program(s->scratch, path);
}

static bool write_twin(const pt_saving *s, const char *from, const char *to) {
    if (pt_outbox_has(s->outbox, to))
        return true;
    pt_file_format format = pt_format_of_content(pt_content_of_file(s->scratch, from));
    if (pt_draft_program(s, to, format))
        return true;
    pt_error_hint(s->error, "name %s as the input, to write that program alone", s->source->program);
    return false;
}

static bool has_same_weight_names(const pt_saving *s) {
    pt_var_list now = pt_stored_vars(s->scratch, s->program);
    size_t same = 0;
    while (same < now.count && same < s->source->weight_names.count &&
           pt_equal(now.at[same]->name, s->source->weight_names.at[same]))
        same++;
    return same == now.count && same == s->source->weight_names.count;
}

/* Weights that the program no longer has are left behind. So is a list of other weights than its own, on which
 * paddle.jit.load() would fail. */
static bool is_outdated(const pt_saving *s, const pt_map *old_weights, const char *name) {
    const char *usual = pt_params_path(s->scratch, pt_path_name(s->source->program));
    return pt_equal(name, usual) || pt_map_get(old_weights, 0, name) ||
           (pt_equal(name, pt_join(s->scratch, usual, ".info", "")) && !has_same_weight_names(s));
}

static bool carry_side_files(const pt_saving *s, const char *folder) {
    pt_map old_weights = {0};
    PT_EACH(name, s->source->weight_names)
        *pt_map_slot(s->scratch, &old_weights, 0, *name) = (void *)*name;
    pt_paths files = pt_folder_files(s->scratch, s->source->folder);
    PT_EACH(file, files) {
        const char *name = pt_path_name(*file), *to = pt_path_join(s->scratch, folder, name);
        if (is_twin(s, *file) ? !write_twin(s, *file, to)
                              : !is_outdated(s, &old_weights, name) && !copy_file(s, *file, to))
            return false;
    }
    pt_paths folders = pt_subfolders(s->scratch, s->source->folder);
    PT_EACH(subfolder, folders)
        if (!copy_subfolder(s, *subfolder, folder))
            return false;
    return true;
}

/* Toolkits look for fixed names, so a file of an earlier model could win over the new one. */
static bool check_no_rival(const pt_saving *s, const char *folder) {
    const char *usual = pt_params_path(s->scratch, s->files.program);
    pt_paths files = pt_folder_files(s->scratch, folder);
    PT_EACH(file, files) {
        bool is_rival = is_twin(s, *file) || (pt_equal(*file, usual) && s->files.params) ||
                        (pt_is_usual_program_name(pt_path_name(*file)) && is_program(s->scratch, *file));
        const char *original =
            s->source->folder ? pt_path_join(s->scratch, s->source->folder, pt_path_name(*file)) : "";
        if (!is_rival || pt_outbox_has(s->outbox, *file) || pt_path_leads_to(original, *file))
            continue;
        pt_error_set(s->error, PT_FAILED, "%s: it would stay beside %s, and might be loaded in the new model's place",
                     *file, pt_path_name(s->files.program));
        pt_error_hint(s->error, "remove it, or give another folder");
        return false;
    }
    return true;
}

/* What lies beside a program that was named as a file may be anything, so only its config goes along. */
static bool carry_config(const pt_saving *s, const char *folder) {
    const char *config = pt_find_config(s->scratch, s->source->program);
    return !config || copy_file(s, config, pt_path_join(s->scratch, folder, pt_path_name(config)));
}

bool pt_complete_folder(const pt_saving *saving, const char *folder) {
    return (saving->source->folder ? carry_side_files(saving, folder) : carry_config(saving, folder)) &&
           check_no_rival(saving, folder);
}
