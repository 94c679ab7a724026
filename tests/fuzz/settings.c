/* The parsers of policies, back ends and pipelines, each with the passes that use its result. */
#include "fuzz/fuzz.h"

#include "passes/manager/pipeline.h"
#include "support/programs.h"

#include <sys/mman.h>
#include <unistd.h>

static void rewrite_example(pt_arena *arena, const char *pipeline) {
    pt_program *program = parse_program(arena, "input x: fp32[?, 3]; weight w: fp32[3, 3]\n"
                                               "matmul_v2(x, w) -> a; gelu(a) -> b; softmax(b) -> c; mean(c) -> y\n"
                                               "output y");
    give_random_weights(program, 1);
    try_passes(program, pipeline, &(pt_error){0});
}

/* `pipeline` has a %s for the path of a file that holds the input. */
static void rewrite_with_file(pt_arena *arena, const char *pipeline, pt_bytes input) {
    if (memchr(input.at, '/', input.count)) /* it could name any file of this machine */
        return;
    int file = memfd_create("settings", 0);
    require(write(file, input.at, input.count) == (ssize_t)input.count, &(pt_error){.message = "cannot write"});
    rewrite_example(arena, pt_format(arena, pipeline, pt_format(arena, "/proc/self/fd/%d", file)));
    close(file);
}

static void sow_policy(seed_folder *seeds) {
    add_seed(seeds, bytes_of("{\"progtool_policy\": 1, \"dtype\": \"bf16\", \"level\": \"O2\", \"io\": \"low\",\n"
                             "\"target\": \"primitive\", \"samples\": \"none\", \"store-low\": \"w\",\n"
                             "\"keep\": [\"softmax\", {\"match\": \"[ab]*\", \"why\": \"\"}], \"low\": \"gelu\"}"));
}

static void run_policy(pt_arena *arena, pt_bytes input) {
    rewrite_with_file(arena, "amp{policy=%s,samples=none}", input);
}

static void sow_backend(seed_folder *seeds) {
    add_seed_files(seeds, "targets/*.json");
}

static void run_backend(pt_arena *arena, pt_bytes input) {
    rewrite_with_file(arena, "decompose{backend=%s,samples=none}", input);
}

static void sow_pipeline(seed_folder *seeds) {
    add_seed(seeds, bytes_of("amp{dtype=bf16,level=O2,keep=\"a,b\",shape=x=2x3,tolerance=0.01},fix-casts"));
    add_seed(seeds, bytes_of("cut{input=a,output=y,shape=a=?x3}, grad{for=a,optimizer=adam,clip-norm=1.5}"));
    for (size_t i = 0; pt_pass_at(i); i++) {
        const pt_pass *pass = pt_pass_at(i);
        add_seed(seeds, bytes_of(pass->name));
        for (const pt_option_def *option = pass->options; option && option->key; option++)
            add_seed(seeds, bytes_of(pt_format(seeds->arena, "%s{%s=1}", pass->name, option->key)));
    }
}

static bool names_a_file(const pt_stage *stage) {
    for (const pt_option_def *def = stage->pass->options; def && def->key; def++)
        PT_EACH(option, stage->options)
            if (pt_equal(option->key, def->key) && def->value &&
                (strstr(def->value, "FILE") || strstr(def->value, "HTML") || strstr(def->value, "FOLDER") ||
                 strstr(def->value, "PATH")))
                return true;
    return false;
}

static void run_pipeline(pt_arena *arena, pt_bytes input) {
    const char *text = pt_string(arena, (const char *)input.at, input.count);
    pt_pipeline pipeline;
    if (!pt_pipeline_parse(arena, text, (pt_option_list){0}, &pipeline, &(pt_error){0}) || strchr(text, '/'))
        return;
    PT_EACH(stage, pipeline.stages)
        if (names_a_file(stage))
            return;
    rewrite_example(arena, text);
}

const fuzz_target policy_target = {"policy", sow_policy, run_policy, NULL};
const fuzz_target backend_target = {"backend", sow_backend, run_backend, NULL};
const fuzz_target pipeline_target = {"pipeline", sow_pipeline, run_pipeline, NULL};
