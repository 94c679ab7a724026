#include "support/command.h"

#include "base/text.h"
#include "base/vec.h"
#include "support/testing.h"

#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *take_text(pt_arena *arena, FILE *file) {
    pt_text text = {.arena = arena};
    char chunk[4096];
    assert_int_equal(fseek(file, 0, SEEK_SET), 0);
    while (!feof(file) && !ferror(file))
        pt_text_append(&text, chunk, fread(chunk, 1, sizeof chunk, file));
    fclose(file);
    return pt_text_string(&text);
}

outcome run_executable(test_folder folder, const char *path, const char *words) {
    PT_VEC(char *) arguments = {0};
    PT_PUSH(folder.arena, &arguments, pt_format(folder.arena, "%s", path));
    for (char *rest = *words ? pt_format(folder.arena, "%s", words) : NULL; rest;)
        PT_PUSH(folder.arena, &arguments, strsep(&rest, " "));
    PT_PUSH(folder.arena, &arguments, NULL);

    FILE *out = tmpfile(), *err = tmpfile();
    assert_true(out && err);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(out), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(err), STDERR_FILENO);
    posix_spawn_file_actions_addchdir_np(&actions, folder.path);
    pid_t child;
    int status;
    assert_int_equal(posix_spawn(&child, arguments.at[0], &actions, NULL, arguments.at, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    assert_int_equal(waitpid(child, &status, 0), child);
    return (outcome){WIFEXITED(status) ? WEXITSTATUS(status) : -1, take_text(folder.arena, out),
                     take_text(folder.arena, err)};
}

outcome run_progtool(test_folder folder, const char *words) {
    return run_executable(folder, BINARY_DIR "/progtool", words);
}

const char *progtool_output(test_folder folder, const char *words) {
    outcome result = run_progtool(folder, words);
    if (result.status != 0)
        fail_msg("progtool %s exits with %d: %s", words, result.status, result.err);
    return result.out;
}
