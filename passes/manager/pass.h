/* A pass is one file `passes/NAME.c`, or one folder `passes/NAME/`, that defines `pt_pass_NAME`. The build lists them.
 */
#ifndef PT_PASSES_PASS_H
#define PT_PASSES_PASS_H

#include "base/clock.h"
#include "base/text.h"
#include "ir/program.h"

#include <jansson.h>

typedef struct pt_option {
    const char *key, *value;
} pt_option;

/* In the order given; a key may repeat. */
typedef PT_VEC(pt_option) pt_option_list;
typedef PT_VEC(const char *) pt_name_list;

typedef struct pt_pass_run {
    pt_program *program;
    pt_option_list options; /* only keys that the pass lists */
    pt_arena *scratch;      /* freed after the pass */
    pt_text *text;          /* the report for people, in whole lines */
    json_t *json;           /* and for programs: an object, whose keys are a lasting interface */
    void (*progress)(void *context, const char *stage, size_t done, size_t total); /* may be NULL */
    void *progress_context;
    const char *program_path; /* of the file that the program came from, or NULL */
    struct pt_outbox *outbox; /* for pt_pass_write(); may be NULL */
    pt_error *error;
} pt_pass_run;

typedef struct pt_pass {
    const char *name; /* with hyphens */
    const char *summary;
    const pt_option_def *options; /* ends with a NULL key; may be NULL */
    bool (*run)(pt_pass_run *run);
} pt_pass;

/* The last value given, or `fallback`. */
const char *pt_option_text(const pt_pass_run *run, const char *key, const char *fallback);
bool pt_option_switch(const pt_pass_run *run, const char *key);
/* These leave `*value` alone if the option is absent, and fail as misuse on a bad one. `choices` is "A|B|C", any case.
 */
bool pt_option_choice(const pt_pass_run *run, const char *key, const char *choices, int *value);
bool pt_option_number(const pt_pass_run *run, const char *key, double *value);
bool pt_option_integer(const pt_pass_run *run, const char *key, int64_t least, int64_t most, int64_t *value);
/* Every value given for a key that may repeat. */
pt_name_list pt_option_all(const pt_pass_run *run, const char *key);
/* Reads "1x3x?x224", or nothing for a scalar. */
bool pt_parse_shape(const char *text, pt_shape *shape);
/* A variable of block 0 that an option names, or NULL with the error set. */
pt_var *pt_named_var(const pt_pass_run *run, const char *name);

/* The file gets its name only if the whole job succeeds. Its option has to be `report` or `save-...`. */
bool pt_pass_write(const pt_pass_run *run, const char *path, const char *text);
void pt_pass_progress(const pt_pass_run *run, const char *stage, size_t done, size_t total);
/* For a shell: "progtool", the words up to a NULL, and the run's options as flags. */
const char *pt_command_line(const pt_pass_run *run, const char *const *words);
/* Adds "1 cast" or "2 casts". */
void pt_text_add_count(pt_text *text, size_t count, const char *noun);
/* A JSON string of any bytes: those that are not UTF-8 become U+FFFD. */
json_t *pt_json_string(const char *text);
/* A JSON number, or null for an infinity or NaN. */
json_t *pt_json_number(double number);
/* The array under that key, which is made if it is missing. */
json_t *pt_json_list(json_t *object, const char *key);

#endif
