/* `fuzz --target=NAME [--sow=FOLDER] ...`. libFuzzer takes the rest, and ignores flags with two hyphens. */
#include "fuzz/fuzz.h"

#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>

PT_API int LLVMFuzzerInitialize(const int *count, char ***words);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
PT_API size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

static const fuzz_target *const targets[] = {&program_desc_target, &pir_target,      &text_target,    &weights_target,
                                             &checkpoint_target,   &npz_target,      &policy_target,  &backend_target,
                                             &pipeline_target,     &programs_target, &pictures_target};
static const fuzz_target *chosen;

void require(bool holds, const pt_error *error) {
    if (holds)
        return;
    fprintf(stderr, "ERROR: %s\n", error->message);
    abort();
}

pt_bytes bytes_of(const char *text) {
    return (pt_bytes){(const uint8_t *)text, strlen(text)};
}

static const char *flag_value(int count, char **words, const char *prefix) {
    for (int i = 1; i < count; i++)
        if (pt_starts_with(words[i], prefix))
            return words[i] + strlen(prefix);
    return NULL;
}

int LLVMFuzzerInitialize(const int *count, char ***words) {
    const char *name = flag_value(*count, *words, "--target="), *folder = flag_value(*count, *words, "--sow=");
    for (size_t i = 0; i < PT_COUNT(targets) && name; i++)
        if (pt_equal(targets[i]->name, name))
            chosen = targets[i];
    if (!chosen) {
        for (size_t i = 0; i < PT_COUNT(targets); i++)
            puts(targets[i]->name);
        exit(name != NULL);
    }
    if (folder) {
        seed_folder seeds = {pt_arena_root(), folder, 0};
        chosen->sow(&seeds);
        pt_arena_free(seeds.arena);
        exit(seeds.count == 0);
    }
    return 0;
}

typedef struct trial {
    pt_arena *arena;
    pt_bytes input;
} trial;

static bool run_trial(void *context, pt_error *error) {
    const trial *t = context;
    chosen->run(t->arena, t->input);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    trial t = {pt_arena_root(), {data, size}};
    pt_guarded(t.arena, run_trial, &t, &(pt_error){0});
    pt_arena_free(t.arena);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    pt_rng rng = {seed};
    if (!chosen->mutate || pt_rng_below(&rng, 8) == 0)
        return LLVMFuzzerMutate(data, size, room);
    pt_arena *arena = pt_arena_root();
    pt_bytes variant = chosen->mutate(arena, (pt_bytes){data, size}, &rng);
    size = PT_MIN(variant.count, room);
    memmove(data, variant.at, size);
    pt_arena_free(arena);
    return size;
}
