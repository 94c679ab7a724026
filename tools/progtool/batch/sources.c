/* Finding the models of a batch, and naming their places in the mirrored tree. */
#include "batch.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct search {
    batch *batch;
    size_t capacity;
    char *root; /* the deepest folder that holds all that was asked for, with its last slash */
} search;

/* The same without `.`, `..` and doubled slashes, so that no name leads out of the output folder. */
static char *plain_path(const char *absolute) {
    char *plain = formatted("%s", absolute), *end = plain;
    for (size_t length; *(absolute += strspn(absolute, "/")); absolute += length) {
        length = strcspn(absolute, "/");
        if (length == 2 && strncmp(absolute, "..", 2) == 0) {
            while (end > plain && *--end != '/')
                continue;
        } else if (length != 1 || *absolute != '.') {
            *end++ = '/';
            end = mempcpy(end, absolute, length);
        }
    }
    *end = '\0';
    return plain;
}

static void widen_root(search *s, const char *path, bool is_folder) {
    char *plain = plain_path(path), *inside = formatted("%s%s", plain, is_folder ? "/" : "");
    if (!s->root)
        s->root = formatted("%s", inside);
    size_t shared = 0;
    for (size_t i = 0; s->root[i] && s->root[i] == inside[i]; i++)
        shared = inside[i] == '/' ? i + 1 : shared;
    s->root[shared] = '\0';
    free(inside);
    free(plain);
}

static bool is_in_output(const batch *b, const char *path) {
    char *real = realpath(path, NULL);
    size_t length = strlen(b->out);
    bool is_inside = real && strncmp(real, b->out, length) == 0 && (!real[length] || real[length] == '/');
    free(real);
    return is_inside;
}

static bool refuse_overlap(const batch *b, const char *path) {
    return misused(b->call, "%s is inside --out, where a batch replaces files; choose another folder", path);
}

static bool add_model(search *s, const char *path, bool was_found) {
    batch *b = s->batch;
    if (is_in_output(b, path))
        return refuse_overlap(b, path);
    if (b->model_count == s->capacity) {
        s->capacity = 2 * s->capacity + 16;
        b->models = needed(reallocarray(b->models, s->capacity, sizeof *b->models));
    }
    b->models[b->model_count++] =
        (model_entry){.source = formatted("%s", path), .name = plain_path(path), .was_found = was_found};
    return true;
}

static bool is_left_out(const batch *b, const FTSENT *folder) {
    return (folder->fts_level && folder->fts_name[0] == '.') || is_in_output(b, folder->fts_path);
}

static int compare_entries(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

json_t *files_below(const batch *b, const char *folder) {
    json_t *names = needed(json_array());
    FTS *tree = needed(fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL, compare_entries));
    for (FTSENT *entry; (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_D && is_left_out(b, entry))
            fts_set(tree, entry, FTS_SKIP);
        if (entry->fts_info != FTS_F || !entry->fts_level)
            continue;
        const char *name = entry->fts_path + strlen(folder);
        json_array_append_new(names, json_string_nocheck(name + (*name == '/')));
    }
    fts_close(tree);
    return names;
}

static bool visit(search *s, FTS *tree, FTSENT *entry) {
    bool is_program = false;
    switch (entry->fts_info) {
    case FTS_D:
        if (is_left_out(s->batch, entry))
            fts_set(tree, entry, FTS_SKIP);
        return true;
    case FTS_F:
    case FTS_SLNONE:
        if (entry->fts_name[0] != '.' && !pt_file_seems_program(entry->fts_path, &is_program, &s->batch->call->error))
            return false;
        return !is_program || add_model(s, entry->fts_path, true);
    case FTS_DNR:
    case FTS_ERR: return failed(s->batch->call, "%s: %s", entry->fts_path, strerror(entry->fts_errno));
    default: return true;
    }
}

static bool search_folder(search *s, char *folder) {
    if (is_in_output(s->batch, folder))
        return refuse_overlap(s->batch, folder);
    FTS *tree = needed(fts_open((char *[]){folder, NULL}, FTS_LOGICAL, NULL));
    bool done = true;
    for (FTSENT *entry; done && (entry = fts_read(tree));)
        done = visit(s, tree, entry);
    fts_close(tree);
    return done;
}

/* What is no folder counts as a model whatever it is, so that its job says what is wrong with it. */
static bool add_source(search *s, const char *given) {
    char *here = *given == '/' ? formatted("%s", "") : getcwd(NULL, 0);
    if (!here)
        return failed(s->batch->call, "the current folder: %s", strerror(errno));
    char *path = formatted("%s%s%s", here, *here ? "/" : "", given);
    struct stat status;
    bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    widen_root(s, path, is_folder);
    bool done = is_folder ? search_folder(s, path) : add_model(s, path, false);
    free(path);
    free(here);
    return done;
}

/* A line may come from an editor or a spreadsheet on Windows. */
static bool add_line(search *s, char *line) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    if (strncmp(line, byte_order_mark, strlen(byte_order_mark)) == 0)
        line += strlen(byte_order_mark);
    line[strcspn(line, "\r\n")] = '\0';
    bool is_blank = !line[strspn(line, " \t")];
    return is_blank || *line == '#' || add_source(s, line);
}

static bool add_list(search *s, const char *path) {
    FILE *list = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!list)
        return failed(s->batch->call, "%s: %s", path, strerror(errno));
    char *line = NULL;
    bool done = true;
    for (size_t size = 0; done && getline(&line, &size, list) >= 0;)
        done = add_line(s, line);
    if (done && ferror(list))
        done = failed(s->batch->call, "%s: %s", path, strerror(errno));
    free(line);
    if (list != stdin)
        fclose(list);
    return done;
}

/* Orders by the name without its extension first, which brings together the programs that would share weights. */
static int compare_stems(const model_entry *a, const model_entry *b) {
    size_t length_a = extension_of(a->name) - a->name, length_b = extension_of(b->name) - b->name;
    int order = memcmp(a->name, b->name, length_a < length_b ? length_a : length_b);
    return order ? order : (length_a > length_b) - (length_a < length_b);
}

static int compare_models(const void *first, const void *second) {
    const model_entry *a = first, *b = second;
    int order = compare_stems(a, b);
    return order ? order : strcmp(a->name, b->name);
}

static void sort_and_name(batch *b, size_t root_length) {
    qsort(b->models, b->model_count, sizeof *b->models, compare_models);
    size_t kept = 0;
    for (model_entry *m = b->models; m < b->models + b->model_count; m++) {
        memmove(m->name, m->name + root_length, strlen(m->name + root_length) + 1);
        if (kept && strcmp(b->models[kept - 1].name, m->name) == 0) {
            free(m->name);
            free(m->source);
        } else {
            b->models[kept++] = *m;
        }
    }
    b->model_count = kept;
}

static bool has_usual_stem(const model_entry *m) {
    static const char *const stems[] = {"model", "inference", "__model__"};
    const char *name = strrchr(m->source, '/') + 1;
    for (size_t i = 0; i < sizeof stems / sizeof *stems; i++)
        if (strncmp(name, stems[i], strlen(stems[i])) == 0 && name + strlen(stems[i]) == extension_of(name))
            return true;
    return false;
}

static bool is_twin(const model_entry *json, const model_entry *m) {
    return !compare_stems(json, m) && strcmp(extension_of(json->name), ".json") == 0 &&
           strcmp(extension_of(m->name), ".pdmodel") == 0;
}

/* A folder is a model's own if the program has a toolkit's name, and no other lies in or below it. A .json beside its
 * .pdmodel is the same model, and the job of that writes both. */
static bool owns_folder(const batch *b, size_t index) {
    const model_entry *m = &b->models[index];
    size_t first = index - (index && is_twin(m - 1, m));
    char *folder = folder_of(m->name);
    bool is_alone = !(first && strncmp(b->models[first - 1].name, folder, strlen(folder)) == 0) &&
                    !(index + 1 < b->model_count && strncmp(m[1].name, folder, strlen(folder)) == 0);
    free(folder);
    return is_alone && m->was_found && has_usual_stem(m);
}

static void find_model_folders(batch *b) {
    size_t kept = 0;
    for (size_t i = 0; i < b->model_count; i++)
        b->models[i].has_folder = owns_folder(b, i);
    for (model_entry *m = b->models, *end = m + b->model_count; m < end; m++) {
        if (m + 1 < end && m[1].has_folder && is_twin(m, m + 1)) {
            free(m->name);
            free(m->source);
        } else {
            m->has_folder &= !b->writes_onnx; /* its side files are of no use to an ONNX runtime */
            b->models[kept++] = *m;
        }
    }
    b->model_count = kept;
}

/* Weights go to STEM.pdiparams, so programs with one stem each get a folder. Paddle loads no bare `__model__` with such
 * weights, so a name without an extension gets one, unless the folder keeps its names. */
static void choose_targets(batch *b) {
    for (size_t i = 0; i < b->model_count; i++) {
        model_entry *m = &b->models[i];
        bool shares_stem = (i && !compare_stems(m - 1, m)) || (i + 1 < b->model_count && !compare_stems(m, m + 1));
        const char *extension = b->writes_onnx                            ? ".onnx"
                                : *extension_of(m->name) || m->has_folder ? extension_of(m->name)
                                                                          : ".pdmodel";
        m->target = shares_stem ? formatted("%s/model%s", m->name, extension)
                                : formatted("%.*s%s", (int)(extension_of(m->name) - m->name), m->name, extension);
    }
}

bool find_models(batch *b) {
    search s = {.batch = b};
    bool done = true;
    for (const flag *given = b->call->flags; done && given->key; given++) {
        if (strcmp(given->key, "in") == 0)
            done = add_source(&s, given->value);
        else if (strcmp(given->key, "list") == 0)
            done = add_list(&s, given->value);
    }
    if (done && s.root && b->model_count) {
        sort_and_name(b, strlen(s.root));
        find_model_folders(b);
        choose_targets(b);
    }
    free(s.root);
    return done && (b->model_count || failed(b->call, "no program was found"));
}
