/* opgen OUTPUT_DIR KEYS.ops FAMILY.ops... */
#include "opgen.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct arguments {
    op_table table;
    int count;
    char **at;
} arguments;

_Noreturn void reject(const char *place, const char *format, ...) {
    va_list rest;
    va_start(rest, format);
    fprintf(stderr, "%s: error: ", place);
    vfprintf(stderr, format, rest);
    fputc('\n', stderr);
    va_end(rest);
    _Exit(1);
}

static bool holds(const char *path, const pt_text *text) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return false;
    char *old = pt_allocate(text->arena, text->count + 1, 1);
    bool same = fread(old, 1, text->count + 1, file) == text->count && strcmp(old, pt_text_string(text)) == 0;
    fclose(file);
    return same;
}

/* An unchanged file keeps its date, so that editing one table recompiles one family. */
static void save(const char *folder, const char *name, pt_text *text) {
    const char *path = pt_format(text->arena, "%s/%s", folder, name);
    if (!holds(path, text)) {
        FILE *file = fopen(path, "wb");
        if (!file || fputs(pt_text_string(text), file) < 0 || fclose(file) != 0)
            reject(path, "cannot write");
    }
    *text = (pt_text){.arena = text->arena};
}

static bool generate(void *context, pt_error *error) {
    static const struct {
        const char *name;
        void (*write)(const op_table *, pt_text *);
    } summaries[] = {{"ops/keys.gen.h", write_keys},
                     {"ops/all.gen.h", write_declarations},
                     {"ops/members.gen.h", write_members},
                     {"ops/pir.gen.c", write_pir},
                     {"ops/registry.gen.c", write_registry},
                     {"progtool/ops.h", write_builder},
                     {"io/onnx/forms.gen.h", write_onnx_header},
                     {"io/onnx/forms.gen.c", write_onnx},
                     {"op-reference.md", write_reference}};
    arguments *given = context;
    op_table *all = &given->table;
    read_keys(all, given->at[2]);
    for (int i = 3; i < given->count; i++)
        read_family(all, given->at[i]);

    pt_text text = {.arena = all->arena};
    PT_EACH(each, all->families) {
        resolve_family(all, each);
        write_family(all, each, &text);
        save(given->at[1], pt_format(all->arena, "ops/%s.gen.h", each->name), &text);
    }
    for (size_t i = 0; i < PT_COUNT(summaries); i++) {
        summaries[i].write(all, &text);
        save(given->at[1], summaries[i].name, &text);
    }
    return true;
}

int main(int argc, char **argv) {
    if (argc < 4)
        reject("opgen", "usage: opgen OUTPUT_DIR KEYS.ops FAMILY.ops...");
    arguments given = {{.arena = pt_arena_root()}, argc, argv};
    pt_error error;
    if (!given.table.arena || !pt_guarded(given.table.arena, generate, &given, &error))
        reject("opgen", "out of memory");
    pt_arena_free(given.table.arena);
    return 0;
}
