#include "support/recorded.h"

#include "support/testing.h"

#include <glob.h>

op_cases recorded_cases(pt_arena *arena) {
    op_cases cases = {0};
    pt_error error;
    glob_t files;
    assert_int_equal(glob(SOURCE_DIR "/tests/ops/cases/*.jsonl", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        assert_done(op_cases_load(arena, files.gl_pathv[i], &cases, &error), error);
    globfree(&files);
    return cases;
}
