/* The reader and writer of Paddle's pickles. */
#include "fuzz/fuzz.h"

#include "io/checkpoint/checkpoint.h"
#include "support/programs.h"

static void sow(seed_folder *seeds) {
    add_seed_files(seeds, "tests/io/checkpoints/*.pdparams");
}

static bool parse(pt_arena *arena, pt_bytes pickle, pt_program **program, pt_error *error) {
    *program = parse_program(arena, "weight w: fp32[?, ?] is_parameter; weight b: fp32[?] is_parameter");
    return pt_checkpoint_parse(*program, (pt_bytes[]){pickle, {0}}, error);
}

/* Whatever is read can be written, and reads back. */
static void run(pt_arena *arena, pt_bytes input) {
    pt_error error;
    pt_program *program;
    if (!parse(arena, input, &program, &error))
        return;
    pt_text written = {.arena = arena};
    require(pt_checkpoint_write(program, ~0U, pt_text_sink(&written), &error), &error);
    require(parse(arena, (pt_bytes){(const uint8_t *)written.at, written.count}, &program, &error), &error);
}

const fuzz_target checkpoint_target = {"checkpoint", sow, run, NULL};
