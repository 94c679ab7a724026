/* bench_passes chain|fan|ladder OPS: prints, as JSON, the time and memory that the AMP pipeline takes for each op. */
#include "ops/builder.h"
#include "passes/manager/pipeline.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct request {
    pt_arena *arena;
    const char *graph;
    size_t ops;
} request;

/* Mostly ops that the cut has to place, with a pinned one of each kind now and then. */
static pt_var *add_op(pt_builder *builder, size_t index, pt_var *x, pt_var *y) {
    switch (index % 8) {
    case 0: return PT_BUILD(builder, matmul_v2, PT_IN("X", x), PT_IN("Y", y));
    case 1:
    case 6: return PT_BUILD(builder, elementwise_add, PT_IN("X", x), PT_IN("Y", y));
    case 2: return PT_BUILD(builder, relu, PT_IN("X", x));
    case 3: return PT_BUILD(builder, scale, PT_IN("X", x), PT_FLOAT("scale", 0.5));
    case 4: return PT_BUILD(builder, softmax, PT_IN("X", x));
    case 5: return PT_BUILD(builder, transpose2, PT_IN("X", x), PT_INT_LIST("axis", PT_INTS(1, 0)));
    default: return PT_BUILD(builder, tanh, PT_IN("X", x));
    }
}

/* In a chain each op reads the last, in a fan all read one tensor, and in a ladder each reads the last two. */
static pt_program *build_graph(const request *r, pt_error *error) {
    pt_program *program = pt_program_new(r->arena);
    pt_builder builder = {.block = pt_block_new(program, -1), .error = error};
    pt_var *input = pt_var_new(builder.block, "x", PT_FP32, &(pt_var){.dims = PT_INTS(64, 64)});
    pt_var *last = input, *before = input;
    bool is_fan = pt_equal(r->graph, "fan"), is_ladder = pt_equal(r->graph, "ladder");
    for (size_t index = 0; index < r->ops; index++) {
        pt_var *next = add_op(&builder, index, is_fan ? input : is_ladder ? before : last, is_ladder ? last : input);
        before = last;
        last = next;
    }
    return builder.failed ? NULL : program;
}

/* The peak that getrusage() gives would start at that of the parent process. */
static double peak_bytes(void) {
    static const char key[] = "VmHWM:";
    double kilobytes = 0;
    char line[128];
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (pt_starts_with(line, key))
            kilobytes = strtod(line + strlen(key), NULL);
    if (status)
        (void)fclose(status);
    return kilobytes * 1024;
}

static bool measure(void *context, pt_error *error) {
    const request *r = context;
    double bytes = peak_bytes();
    pt_text text = {.arena = r->arena};
    pt_pass_run run = {.program = build_graph(r, error), .scratch = r->arena, .text = &text, .error = error};
    pt_pipeline pipeline;
    if (!run.program ||
        !pt_pipeline_parse(r->arena, "amp{samples=none},fix-casts,grad-casts", (pt_option_list){0}, &pipeline, error))
        return false;
    run.json = json_object();
    double start = pt_seconds();
    bool done = pt_pipeline_run(&pipeline, &run);
    double seconds = pt_seconds() - start;
    json_decref(run.json);
    if (done)
        printf("{\"microseconds\": %.2f, \"bytes\": %.0f}\n", seconds * 1e6 / (double)r->ops,
               (peak_bytes() - bytes) / (double)r->ops);
    return done;
}

int main(int argc, char **argv) {
    request r = {.graph = argc == 3 ? argv[1] : "", .ops = argc == 3 ? strtoul(argv[2], NULL, 10) : 0};
    if (!r.ops) {
        fputs("usage: bench_passes chain|fan|ladder OPS\n", stderr);
        return 2;
    }
    pt_error error = {.message = "out of memory"};
    r.arena = pt_arena_root();
    bool done = r.arena && pt_guarded(r.arena, measure, &r, &error);
    if (!done)
        fprintf(stderr, "bench_passes: %s\n", error.message);
    pt_arena_free(r.arena);
    return !done;
}
