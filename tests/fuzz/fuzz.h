/* The libFuzzer targets, which share one program. docs/testing.md tells how to run them. */
#ifndef PT_TESTS_FUZZ_H
#define PT_TESTS_FUZZ_H

#include "base/rng.h"
#include "io/model_files.h"
#include "ir/tensor.h"

#define PICK(rng, array) ((array)[pt_rng_below(rng, PT_COUNT(array))])

/* Where a target puts valid inputs for the fuzzer to start from. */
typedef struct seed_folder {
    pt_arena *arena;
    const char *path;
    size_t count;
} seed_folder;

typedef struct fuzz_target {
    const char *name;
    void (*sow)(seed_folder *seeds);
    void (*run)(pt_arena *arena, pt_bytes input); /* may exhaust the arena */
    /* Gives a variant of the input. Without it, libFuzzer changes bytes. */
    pt_bytes (*mutate)(pt_arena *arena, pt_bytes input, pt_rng *rng);
} fuzz_target;

extern const fuzz_target program_desc_target, pir_target, text_target, weights_target, checkpoint_target, npz_target,
    policy_target, backend_target, pipeline_target, programs_target, pictures_target;

/* Aborts with the error's message unless `holds`. */
void require(bool holds, const pt_error *error);
pt_bytes bytes_of(const char *text);

void add_seed(seed_folder *seeds, pt_bytes bytes);
/* The repository's files that match a glob. */
void add_seed_files(seed_folder *seeds, const char *pattern);
/* The example programs, and one for each recorded case of an op. Some have its gradient, and some have weights. */
void add_seed_programs(seed_folder *seeds, pt_file_format format);

pt_bytes mutate_words(pt_arena *arena, pt_bytes input, pt_rng *rng);

#endif
