/* What has been released is still there: see docs/compatibility.md. The C interface is checked by compiling. The rest
 * is listed, one fact on a line, and has to include the lines of promised/interface.txt. */
#include "api/promised/declarations.h"
#include "base/map.h"
#include "base/text.h"
#include "ops/def.h"
#include "support/command.h"
#include "support/testing.h"

#include <ctype.h>
#include <jansson.h>
#include <unistd.h>

typedef struct listing {
    test_folder folder;
    pt_text text;
    pt_map lines;
} listing;

static void add_line(listing *l, const char *line) {
    void **seen = pt_map_slot(l->text.arena, &l->lines, 0, line);
    if (!*seen)
        pt_text_printf(&l->text, "%s\n", line);
    *seen = l;
}

#define ADD(l, ...) add_line(l, pt_format((l)->text.arena, __VA_ARGS__))

/* Of a value such as "NPZ|FOLDER|none", the words in lower case are to be typed as they stand. */
static void list_option(listing *l, const char *owner, const char *key, const char *value) {
    ADD(l, "%s%s%s", owner, key, value ? " VALUE" : "");
    for (char *rest = value ? pt_format(l->text.arena, "%s", value) : NULL, *word; (word = strsep(&rest, "|"));)
        if (islower((unsigned char)*word))
            ADD(l, "%s%s %s", owner, key, word);
}

static void list_options(listing *l, const char *owner, const pt_option_def *rows) {
    for (; rows->key; rows++)
        list_option(l, owner, rows->key, rows->value);
}

/* In the help, one space stands before a flag's value, and several before its description. */
static void list_flags(listing *l, const char *command) {
    const char *owner = pt_format(l->text.arena, "command %s --", command);
    char *rest =
        pt_format(l->text.arena, "%s", progtool_output(l->folder, pt_format(l->text.arena, "help %s", command)));
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (!pt_starts_with(line, "  --"))
            continue;
        line += strlen("  --");
        const char *key = strsep(&line, " "), *value = strsep(&line, " ");
        list_option(l, owner, key, value && *value ? value : NULL);
    }
}

static void list_commands(listing *l) {
    char *rest = strstr(pt_format(l->text.arena, "%s", progtool_output(l->folder, "--help")), "commands:\n");
    assert_non_null(strsep(&rest, "\n"));
    for (char *line; pt_starts_with(line = strsep(&rest, "\n"), "  ");) {
        line += strlen("  ");
        list_flags(l, strsep(&line, " "));
    }
}

static void list_passes(listing *l) {
    for (size_t i = 0; pt_pass_name(i); i++) {
        ADD(l, "pass %s", pt_pass_name(i));
        list_options(l, pt_format(l->text.arena, "pass %s ", pt_pass_name(i)), pt_pass_options(i));
    }
    list_options(l, "autocast ", pt_autocast_options());
}

/* The parameters and the result of each pt_do_TYPE(). */
static void list_ops(listing *l) {
    for (size_t i = 0; i < pt_op_def_count; i++) {
        const pt_op_def *def = pt_op_defs[i];
        if (def->forward || def->traits & PT_TRAIT_CONTROL)
            continue;
        pt_text inputs = {.arena = l->text.arena};
        PT_EACH(slot, def->inputs)
            if (!(slot->flags & PT_SLOT_OPTIONAL))
                pt_text_printf(&inputs, " %s%s", slot->name, slot->flags & PT_SLOT_LIST ? "*" : "");
        ADD(l, "op %s%s -> %s", def->type, pt_text_string(&inputs), def->outputs.count ? def->outputs.at[0].name : "-");
    }
}

static void list_json(listing *l, const char *path, json_t *json) {
    static const char *const types[] = {
        [JSON_OBJECT] = "object", [JSON_ARRAY] = "array",  [JSON_STRING] = "string", [JSON_INTEGER] = "number",
        [JSON_REAL] = "number",   [JSON_TRUE] = "boolean", [JSON_FALSE] = "boolean", [JSON_NULL] = "null"};
    ADD(l, "json %s %s", path, types[json_typeof(json)]);
    for (size_t i = 0; i < json_array_size(json); i++) {
        json_t *item = json_array_get(json, i), *report = json_object_get(item, "report");
        list_json(l, pt_format(l->text.arena, "%s[]", path), item);
        if (report)
            list_json(l, pt_format(l->text.arena, "pass:%s", json_string_value(json_object_get(item, "name"))), report);
    }
    const char *key;
    json_t *value;
    json_object_foreach(json, key, value) {
        if (!pt_equal(key, "report"))
            list_json(l, pt_format(l->text.arena, "%s.%s", path, key), value);
    }
}

static void list_reports(listing *l) {
    static const char *const jobs[][2] = {
        {"info", "info --in digits/model"},
        {"info", "info --in faulty.ptxt"},
        {"check", "check --in faulty.ptxt"},
        {"print", "print --in digits/model"},
        {"run", "run --in digits/model --inputs digits/inputs.npz --profile --repeat 2"},
        {"rewrite",
         "amp --in digits/model --samples digits/inputs.npz --out models/low.pdmodel --timings --print-each"},
        {"compare", "compare digits/model models/low --inputs digits/inputs.npz --tolerance 1e-9"},
        {"rewrite", "widen --in models/low --out out.pdmodel"},
        {"rewrite", "fix --in faulty.ptxt"},
        {"rewrite", "cut --in digits/model --output hidden --out out.pdmodel"},
        {"rewrite", "decompose --in digits/model --samples digits/inputs.npz --out out.pdmodel"},
        {"rewrite", "opt --in digits/model --passes fold-constants,fold-batch-norm,merge-repeats,dead-code,fuse "
                    "--out out.pdmodel"},
        {"train", "train --in digits/network.ptxt --startup digits/startup.ptxt --steps 0 --out start.pdmodel"},
        {"rewrite", "grad --in start --loss loss --optimizer adam --out job.pdmodel"},
        {"rewrite", "amp --in job --level O2 --startup digits/startup.ptxt"},
        {"train", "train --in job --inputs digits/train.npz --loss loss"},
        {"batch", "batch models digits/model.pdmodel --out converted --jobs 1"},
    };
    assert_int_equal(symlink(SOURCE_DIR "/examples/digits", path_in(l->folder, "digits")), 0);
    put_file(l->folder, "models/empty.pdmodel", BYTES(""));
    put_file(l->folder, "faulty.ptxt",
             BYTES("progtool 1; input h: fp16[2]; cast(h) -> y {in_dtype=fp32, out_dtype=fp32}; unknown(); output y"));
    for (size_t i = 0; i < PT_COUNT(jobs); i++) {
        outcome result = run_progtool(l->folder, pt_format(l->text.arena, "%s --json", jobs[i][1]));
        json_t *report = json_loads(result.out, 0, NULL);
        if (!report)
            fail_msg("%s gives no JSON: %s", jobs[i][1], result.err);
        else
            list_json(l, jobs[i][0], report);
        json_decref(report);
    }
}

static char *text_in(test_folder folder, const char *name) {
    pt_bytes bytes = get_file(folder, name);
    return pt_string(folder.arena, (const char *)bytes.at, bytes.count);
}

static void list_columns(listing *l) {
    char *rows = text_in(l->folder, "converted/results.csv"), *heading = strsep(&rows, "\r");
    for (int column = 1; heading; column++)
        ADD(l, "csv %d %s", column, strsep(&heading, ","));
}

static void nothing_promised_is_gone(void **state) {
    listing l = {.folder = make_test_folder(*state), .text.arena = *state};
    list_commands(&l);
    list_passes(&l);
    list_reports(&l);
    list_columns(&l);
    list_ops(&l);
    put_file((test_folder){*state, BINARY_DIR "/tests"}, "interface.txt",
             (pt_bytes){(const uint8_t *)l.text.at, l.text.count});

    char *rest = text_in((test_folder){*state, SOURCE_DIR "/tests/api/promised"}, "interface.txt");
    size_t kept = 0, gone = 0;
    for (const char *line; (line = strsep(&rest, "\n")) && *line;) {
        if (pt_map_get(&l.lines, 0, line)) {
            kept++;
        } else {
            print_error("gone or changed: %s\n", line);
            gone++;
        }
    }
    assert_true(kept && !gone);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(nothing_promised_is_gone)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
