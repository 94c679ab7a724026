/* For through_pir.py: writes case N of a file as N.json, and that read back as N.pdmodel, or else N.refused.
 * With its backward pass it is N-backward. */
#include "api/paddle2.h"
#include "io/file.h"
#include "io/model_files.h"
#include "support/op_pir.h"

#include <stdio.h>
#include <stdlib.h>

static bool write_case(pt_arena *arena, const op_case *source, bool backward, const char *stem, pt_error *error) {
    pt_bytes json;
    pt_error refusal;
    if (!op_case_print_pir(source, backward, &json, &refusal))
        return pt_file_write(arena, pt_format(arena, "%s.refused", stem),
                             (pt_bytes){(const uint8_t *)refusal.message, strlen(refusal.message)}, error);
    const pt_program *back = pt_model_parse(arena, json, NULL, error);
    if (!back || !pt_file_write(arena, pt_format(arena, "%s.json", stem), json, error))
        return false;
    if ((back = pt_program_for_paddle2(arena, back, &refusal))) /* some ops have no way back */
        pt_model_save(back, pt_format(arena, "%s.pdmodel", stem), NULL, &refusal);
    return true;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        (void)fputs("usage: write_pir CASES.jsonl FOLDER\n", stderr);
        return 2;
    }
    pt_arena *arena = pt_arena_root();
    op_cases cases = {0};
    pt_error error = {.message = "out of memory"};
    bool done = arena && op_cases_load(arena, argv[1], &cases, &error);
    for (size_t i = 0; done && i < cases.count; i++) {
        const op_case *each = &cases.at[i];
        const char *stem = pt_format(arena, "%s/%zu", argv[2], i);
        done =
            each->covered_by ||
            (write_case(arena, each, false, stem, &error) &&
             (!each->has_gradient || write_case(arena, each, true, pt_format(arena, "%s-backward", stem), &error))) ||
            pt_failed_at(&error, "%s", each->name);
    }
    if (!done)
        (void)fprintf(stderr, "write_pir: %s\n", error.message);
    pt_arena_free(arena);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
