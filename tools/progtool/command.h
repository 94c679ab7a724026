/* A command is one file `commands/NAME.c` that defines `NAME_command`. The build lists them. */
#ifndef PROGTOOL_COMMAND_H
#define PROGTOOL_COMMAND_H

#include "base/error.h"
#include "progtool/progtool.h"

#define ERASE_LINE "\r\033[K"
#define AMP_PIPELINE "amp,fix-casts,grad-casts"
#define PREPROCESS_FLAG \
    { "preprocess", "FILE", "YAML that says how to prepare pictures (default: the config beside the model)" }

#define OPSET_FLAG \
    { "opset", "N", "for ONNX, from 13 to 21 (default: 17, or the least later one that the model needs)" }

typedef struct command command;

typedef struct flag {
    const char *key, *value; /* a switch has the value "" */
} flag;

typedef struct invocation {
    const command *command;
    flag *flags; /* those that the command reads itself, and then an empty one */
    size_t flag_count;
    char **options; /* the others, as the library takes them */
    size_t option_count;
    pt_model *model;
    pt_transaction *files; /* it has the model, and what --inputs and --outputs name */
    pt_report *report;
    pt_error error;
} invocation;

struct command {
    const char *name, *summary;
    const char *example;                   /* the words after its name */
    const char *passes;                    /* if not NULL the command rewrites, and these passes' options are flags */
    const pt_option_def *flags;            /* for flag_value(); may be NULL */
    const pt_option_def *(*options)(void); /* flags that go to the library; may be NULL */
    const char *const *operands;           /* the flags, up to a NULL, that bare words stand for in turn; may be NULL */
    bool takes_many; /* it has no common flags, opens models and reports by itself, and every bare word is an --in */
    bool (*run)(invocation *call);
    bool (*needs_no_input)(const invocation *call); /* may be NULL */
    void (*add_help)(void);                         /* may be NULL */
};

/* In the order of their names, and NULL after the last. */
const command *command_at(size_t index);

/* The last value given, or NULL. */
const char *flag_value(const invocation *call, const char *key);
const char *const *library_options(const invocation *call);
/* Sets an error of usage, with a pointer to the help, and is false. */
bool misused(invocation *call, const char *format, ...) PT_PRINTF(2);
/* Sets an error of the input or the system, and is false. */
#define failed(call, ...) pt_fail(&(call)->error, __VA_ARGS__)

/* What --inputs names, or an empty set. */
pt_values *read_inputs(invocation *call);
/* A program without ops, on which a pass shows only what its options do. */
pt_model *open_empty_model(pt_error *error);

/* Opens a model whose files are inputs of the command. */
pt_model *open_model(invocation *call, const char *path, const char *params);
/* Reads --opset, or gives 0 without it. */
bool read_opset(invocation *call, int *opset);
bool is_onnx_path(const char *path);
/* Where the model is to go: to --out, or beside the input with this tag. NULL if it could not be written there. If
 * `program` is not NULL it gets the program's path, which differs for a folder. */
const char *model_output(invocation *call, const char *tag, const char **program);
/* Gives their names to all files that the command has written. */
bool commit(invocation *call);

/* Applies a pipeline and writes the result to --out, or beside the input under the command's name. */
bool rewrite_with(invocation *call, const char *pipeline);
/* The `run` of a command that is only its passes. */
bool rewrite(invocation *call);

/* For main(). */

typedef struct flag_table {
    const pt_option_def *rows; /* NULL after the last table */
    bool is_for_library;
} flag_table;

flag_table flag_table_at(const command *c, size_t index);
bool parse_flags(invocation *call, int count, char **words);
void free_flags(invocation *call);

void print_overview(void);
void print_help(const command *c);
void print_options(const pt_option_def *rows, const char *before, char between);
void print_man_page(void);
void print_completion(void);

#endif
