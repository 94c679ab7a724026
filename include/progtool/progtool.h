/* progtool: reads, checks, rewrites and runs PaddlePaddle programs.
 *
 *     pt_error error;
 *     pt_model *model = pt_model_open("model.pdmodel", NULL, &error);
 *     bool done = model && pt_model_rewrite(model, "amp{dtype=bf16},fix-casts,grad-casts", NULL, NULL, &error) &&
 *                 pt_model_write(model, "low.pdmodel", NULL, &error);
 *     pt_model_free(model);
 *
 * - A function that fails returns false or NULL and fills in `error`. None prints, exits or aborts.
 * - `options` is NULL or a NULL-terminated list of "key=value", or "key" for a switch. An unknown key is an error.
 * - `report` may be NULL. Functions add to it, also when they fail.
 * - Objects are independent, so threads need no locks unless they share one. A runner shares its model.
 * - The functions that free take NULL.
 * - Later releases only add: functions, options, keys of reports and values of enums. A struct that callers allocate or
 *   step through never changes. */
#ifndef PROGTOOL_H
#define PROGTOOL_H

#include "progtool/types.h"

#ifdef __cplusplus
extern "C" {
#endif

PT_API const char *pt_version(void);

/* Reports: what was found and done, as text for people and as a JSON object whose keys last. */

typedef struct pt_report pt_report;
typedef void pt_progress_function(void *context, const char *stage, size_t done, size_t total);

PT_API pt_report *pt_report_new(pt_error *error);
PT_API void pt_report_free(pt_report *report);
/* Has long work call `function` now and then. */
PT_API void pt_report_on_progress(pt_report *report, pt_progress_function *function, void *context);
/* Both strings last until the report is next used. The second is NULL if there is no memory. */
PT_API const char *pt_report_text(const pt_report *report);
PT_API const char *pt_report_json(pt_report *report);

/* Models: a program with its weights. */

typedef struct pt_model pt_model;

/* `path` is a program file of any name, a prefix or a model folder. If `params` is NULL, the weights are looked for
 * beside the program. Their file is mapped. If it changes in place, the next call on the model fails; if it shrinks
 * during a call, the process gets SIGBUS. */
PT_API pt_model *pt_model_open(const char *path, const char *params, pt_error *error);
/* The same from the contents of a program file and of a combined parameter file, which may be NULL. Both are copied. */
PT_API pt_model *pt_model_open_memory(const void *program, size_t program_size, const void *params, size_t params_size,
                                      pt_error *error);
PT_API void pt_model_free(pt_model *model);
/* For searching folders: whether a file begins as a program does or, since it may be damaged, is named as one. */
PT_API bool pt_file_seems_program(const char *path, bool *answer, pt_error *error);

/* The program file that was read, or NULL for a model from memory. */
PT_API const char *pt_model_path(const pt_model *model);
/* The file or folder that its weights were read from, or NULL. */
PT_API const char *pt_model_params_path(const pt_model *model);
/* The program's path with a tag: "amp" turns prog.pb into prog.amp.pb. It lasts as long as the model. */
PT_API const char *pt_model_derived_path(pt_model *model, const char *tag, pt_error *error);
/* The extension picks the format: .json is PIR, .ptxt is text, .onnx is ONNX, and any other is ProgramDesc. The weights
 * go beside it as STEM.pdiparams, or into an ONNX file. If `path` is a folder or ends in a slash, the files keep their
 * names and format, and a model that was opened as a folder takes its side files along. A failure leaves earlier files
 * as they were. */
PT_API bool pt_model_write(pt_model *model, const char *path, pt_report *report, pt_error *error);
/* For before rewriting: says where the model will be written. For ONNX, passes that take a target then default to
 * onnxruntime, and `opset` is the one to write. With 0 it is 17, or the least later one that the model needs. */
PT_API bool pt_model_aim_at(pt_model *model, const char *path, int opset, pt_error *error);
/* For before long work: fails if nothing could be written there. Returns the path that the program will have, which
 * lasts as long as the model. */
PT_API const char *pt_model_check_output(pt_model *model, const char *path, pt_error *error);

/* Reports inputs, outputs, ops, weights, and the ops that cannot run. */
PT_API bool pt_model_describe(pt_model *model, pt_report *report, pt_error *error);
/* Reports the program's text form. */
PT_API bool pt_model_show(pt_model *model, const char *const *options, pt_report *report, pt_error *error);
PT_API const pt_option_def *pt_show_options(void);
/* Reports every fault, and fails if one is an error. */
PT_API bool pt_model_check(pt_model *model, const char *const *options, pt_report *report, pt_error *error);
PT_API const pt_option_def *pt_check_options(void);

/* Applies a pipeline such as "amp{dtype=bf16,keep=softmax},fix-casts". Each of `options` is one of
 * pt_rewrite_options(), or goes to every pass that has it, before those in its braces. Fails if the result has errors
 * that the input lacked. Once a pass has begun, a failure spoils the model, and all but pt_model_free() refuse it. */
PT_API bool pt_model_rewrite(pt_model *model, const char *pipeline, const char *const *options, pt_report *report,
                             pt_error *error);
PT_API const pt_option_def *pt_rewrite_options(void);

/* Passes are numbered from 0. These give NULL after the last. */
PT_API const char *pt_pass_name(size_t index);
PT_API const char *pt_pass_summary(size_t index);
PT_API const pt_option_def *pt_pass_options(size_t index);

/* Values: named tensors, contiguous and row-major. */

typedef struct pt_values pt_values;
typedef struct pt_named_tensor pt_value;

PT_API pt_values *pt_values_new(pt_error *error);
/* From an .npz, in which the offsets of a ragged `x` are the arrays `x.lod0`, `x.lod1` and so on. */
PT_API pt_values *pt_values_read(const char *path, pt_error *error);
PT_API bool pt_values_write(const pt_values *values, const char *path, pt_error *error);
PT_API void pt_values_free(pt_values *values);

/* A model's inputs from such a file, or from a JPEG, PNG or BMP picture. A picture is prepared as the YAML file
 * `preprocess` says or, if that is NULL, as the config beside the model does. */
PT_API pt_values *pt_model_read_inputs(pt_model *model, const char *path, const char *preprocess, pt_error *error);
/* The same for a file or a folder of `samples`. The inputs from NAME are written to NAME.npz in `folder`. */
PT_API bool pt_model_write_samples(pt_model *model, const char *samples, const char *preprocess, const char *folder,
                                   pt_report *report, pt_error *error);

/* Adds a copy of the data, or replaces the value of that name. */
PT_API bool pt_values_set(pt_values *values, const char *name, pt_dtype dtype, int rank, const int64_t *dims,
                          const void *data, pt_error *error);
/* Makes a value ragged, or adds an outer level to one that is. Offsets rise from 0 to the length that they divide. */
PT_API bool pt_values_nest(pt_values *values, const char *name, const int64_t *offsets, size_t count, pt_error *error);

/* These give NULL for what is absent. A value lasts until its set changes. */
PT_API const pt_value *pt_values_at(const pt_values *values, size_t index);
PT_API const pt_value *pt_values_find(const pt_values *values, const char *name);

PT_API const char *pt_value_name(const pt_value *value);
PT_API pt_dtype pt_value_dtype(const pt_value *value);
PT_API int pt_value_rank(const pt_value *value);
PT_API const int64_t *pt_value_dims(const pt_value *value);
PT_API const void *pt_value_data(const pt_value *value);
/* The offsets of a level, where 0 is the outermost, or NULL after the last. */
PT_API const int64_t *pt_value_offsets(const pt_value *value, size_t level, size_t *count);
/* For the levels that a quantizing op wrote, and NULL for any other value. */
PT_API const pt_quantization *pt_value_quantization(const pt_value *value);

/* Transactions: the files of a job of several calls. None of its outputs can replace one of its inputs, except that a
 * model may replace itself. They get their names at the commit, all or none. */

typedef struct pt_transaction pt_transaction;

PT_API pt_transaction *pt_transaction_new(pt_error *error);
/* Drops what has not been committed. After a failure, that is all that can be done. */
PT_API void pt_transaction_free(pt_transaction *transaction);
/* The model's files become inputs. From now on, what it writes and what its passes write waits for the commit, so the
 * transaction has to last as long as the model is used. */
PT_API bool pt_transaction_add_model(pt_transaction *transaction, pt_model *model, pt_error *error);
/* A file, or a folder of samples. */
PT_API bool pt_transaction_add_input(pt_transaction *transaction, const char *path, pt_error *error);
/* For before long work: fails if the file could not be written. */
PT_API bool pt_transaction_add_output(pt_transaction *transaction, const char *path, pt_error *error);
PT_API bool pt_transaction_write_values(pt_transaction *transaction, const pt_values *values, const char *path,
                                        pt_error *error);
/* Reports the models that were written. */
PT_API bool pt_transaction_commit(pt_transaction *transaction, pt_report *report, pt_error *error);

/* Runners: the interpreter. A runner keeps the persistable variables from one run to the next. */

typedef struct pt_runner pt_runner;

/* Fails, naming them all, on ops that cannot run. The model cannot be rewritten while it has runners, and goes only
 * when they are freed too. */
PT_API pt_runner *pt_runner_new(pt_model *model, pt_error *error);
PT_API void pt_runner_free(pt_runner *runner);
/* `inputs` may be NULL. The outputs belong to the runner, and last until its next run begins. */
PT_API const pt_values *pt_runner_run(pt_runner *runner, const pt_values *inputs, const char *const *options,
                                      pt_report *report, pt_error *error);
PT_API const pt_option_def *pt_run_options(void);

/* Runs both models on `inputs`, which may be NULL, and reports how far `model`'s outputs are from the reference's and
 * at which ops the two part. Fails if outputs differ in number or shape, or by more than the option `tolerance`. */
PT_API bool pt_model_compare(pt_model *reference, pt_model *model, const pt_values *inputs, const char *const *options,
                             pt_report *report, pt_error *error);
PT_API const pt_option_def *pt_compare_options(void);

#ifdef __cplusplus
}
#endif

#endif
