/* Programs for tests, written in the text form (docs/text-form.md). Each function fails the test on an error.
 *
 *     pt_program *program = parse_program(*state, "input x: fp32[2, 3]; weight w: fp32[3, 4]\n"
 *                                                 "matmul_v2(x, w) -> y; output y");
 *     give_random_weights(program, 1);
 *     apply_passes(program, "amp{dtype=bf16}");
 *     assert_contains(program_text(program), "weight w: bf16[3, 4]");
 *     const pt_tensor *y = run_program(program, random_inputs(program, 2), "y");
 */
#ifndef PT_TESTS_PROGRAMS_H
#define PT_TESTS_PROGRAMS_H

#include "ir/op.h"
#include "ir/tensor.h"
#include "support/testing.h"

#define VALUES(...) ((pt_floats){(const double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double)})
#define NO_INPUTS ((pt_named_tensors){0})

/* The heading "progtool 1" may be left out. The program lacks its weights until each has been given one. */
pt_program *parse_program(pt_arena *arena, const char *text);
/* The brief form, without its heading. */
const char *program_text(const pt_program *program);
/* A variable of any block. */
pt_var *find_var(const pt_program *program, const char *name);
size_t count_ops(const pt_program *program, const char *type);

/* One value fills the whole weight. */
void give_weight(pt_program *program, const char *name, pt_floats values);
/* To each stored variable that has none: floats from 0.25 to 1 if its name holds "variance", and else from -1 to 1. */
void give_random_weights(pt_program *program, uint64_t seed);

/* Runs a pipeline, verifying after each pass. Returns its report or, from the second, NULL with the error set. */
const char *apply_passes(pt_program *program, const char *pipeline);
const char *try_passes(pt_program *program, const char *pipeline, pt_error *error);
/* One line for each error that the verifier finds, so "" for a sound program. */
const char *program_errors(const pt_program *program);

/* A value for each input: floats from -1 to 1, other types 0 or 1. An unknown size is 2. */
pt_named_tensors random_inputs(const pt_program *program, uint64_t seed);
/* Adds or replaces an input, in its declared type. A first size that is unknown follows from the number of values. */
void set_input(pt_named_tensors *inputs, const pt_program *program, const char *name, pt_floats values);
/* The value of a variable, or of the first output if `fetch` is NULL. It lasts as long as the program. */
const pt_tensor *run_program(pt_program *program, pt_named_tensors inputs, const char *fetch);
/* Why the program does not run, or "(no error)". */
const char *run_error(pt_program *program, pt_named_tensors inputs);

double element_at(const pt_tensor *tensor, int64_t index);
/* The L2 norm of the difference over that of `expected`; infinite if the shapes differ or a result is NaN. */
double relative_error(const pt_tensor *got, const pt_tensor *expected);

#endif
