/* A pair of files is replaced whole or not at all, whatever fails and whichever signal comes to the command. */
#include "io/outbox.h"
#include "support/folder.h"
#include "support/testing.h"
#include "tools/progtool/process.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RENAMES = 4, NEVER = -1, WHILE_WRITING = -2, MANY = 200 };

static struct mishap {
    int moment;       /* how many renames come before it */
    int signal;       /* 0 for a failing rename */
    bool needs_names; /* the file system has no O_TMPFILE */
    int side_files;   /* how many more files come with the pair, in a new folder */
} mishap = {.moment = NEVER};

static ino_t synced_file; /* the last one that was synced */

static void *take_signal(void *unused) {
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    raise(mishap.signal);
    return NULL;
}

static void signal_another_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, take_signal, NULL);
    pthread_join(thread, NULL);
}

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker's --wrap sets these names
int __real_rename(const char *from, const char *to), __wrap_rename(const char *from, const char *to);
int __real_open64(const char *path, int flags, mode_t mode), __wrap_open64(const char *path, int flags, mode_t mode);

int __wrap_rename(const char *from, const char *to) {
    bool is_time = mishap.moment >= 0 && mishap.moment-- == 0;
    if (is_time && mishap.signal)
        signal_another_thread();
    errno = EIO;
    return is_time && !mishap.signal ? -1 : __real_rename(from, to);
}

int __wrap_fsync(int descriptor);

int __wrap_fsync(int descriptor) {
    struct stat status;
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode))
        synced_file = status.st_ino;
    return 0;
}

int __wrap_open64(const char *path, int flags, mode_t mode) {
    errno = EOPNOTSUPP;
    return mishap.needs_names && (flags & O_TMPFILE) == O_TMPFILE ? -1 : __real_open64(path, flags, mode);
}
// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)

static test_folder old_pair(pt_arena *arena) {
    test_folder folder = make_test_folder(arena);
    put_file(folder, "program", BYTES("old"));
    put_file(folder, "weights", BYTES("old"));
    return folder;
}

static bool replace_pair(test_folder folder, struct mishap planned, pt_error *error) {
    mishap = planned;
    pt_arena *arena = pt_arena_new(folder.arena);
    pt_outbox *outbox = pt_outbox_new(arena);
    bool done = pt_outbox_put(outbox, path_in(folder, "weights"), BYTES("new"), error);
    pt_draft *program = pt_outbox_draft(outbox, path_in(folder, "program"), NULL, error);
    done = done && program && program->sink.write(&program->sink, "new", 3, error);
    if (done)
        program->leads = true;
    for (int i = 0; done && i < planned.side_files; i++)
        done = pt_outbox_put(outbox, path_in(folder, pt_format(arena, "side/deeper/%d", i)), BYTES("new"), error);
    if (mishap.moment == WHILE_WRITING)
        signal_another_thread();
    done = done && pt_outbox_commit(outbox, error);
    pt_arena_free(arena);
    mishap = (struct mishap){.moment = NEVER};
    return done;
}

static test_folder after_signal(pt_arena *arena, struct mishap planned) {
    test_folder folder = old_pair(arena);
    pid_t child = fork();
    if (child == 0) {
        signal(planned.signal, SIG_DFL); /* a shell's background job ignores Ctrl-C */
        handle_signals();
        replace_pair(folder, planned, &(pt_error){0});
        _exit(EXIT_SUCCESS);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == planned.signal);
    return folder;
}

static void assert_pair(test_folder folder, pt_bytes age) {
    assert_string_equal(list_files(folder), "program weights");
    struct stat status;
    assert_true(stat(folder.path, &status) == 0 && status.st_nlink <= 2); /* it has no subfolder */
    assert_same_bytes(get_file(folder, "program"), age);
    assert_same_bytes(get_file(folder, "weights"), age);
}

static void a_failed_rename_restores_the_pair(void **state) {
    for (int needs_names = 0; needs_names < 2; needs_names++) {
        test_folder folder = old_pair(*state);
        pt_error error;
        for (int moment = 0; moment < RENAMES; moment++) {
            struct mishap failure = {.moment = moment, .needs_names = needs_names};
            assert_refused(replace_pair(folder, failure, &error), error, "Input/output error");
            assert_pair(folder, BYTES("old"));
        }
        assert_done(replace_pair(folder, (struct mishap){.moment = RENAMES, .needs_names = needs_names}, &error),
                    error);
        assert_pair(folder, BYTES("new"));
    }
}

static void an_interrupt_leaves_one_pair_and_nothing_else(void **state) {
    for (int needs_names = 0; needs_names < 2; needs_names++) {
        assert_pair(after_signal(*state, (struct mishap){WHILE_WRITING, SIGINT, needs_names, MANY}), BYTES("old"));
        for (int moment = 0; moment < RENAMES; moment++)
            assert_pair(after_signal(*state, (struct mishap){moment, SIGTERM, needs_names, 0}), BYTES("new"));
    }
}

static void a_kill_leaves_the_old_pair_or_no_program(void **state) {
    for (int moment = 0; moment < RENAMES; moment++) {
        test_folder folder = after_signal(*state, (struct mishap){.moment = moment, .signal = SIGKILL});
        if (access(path_in(folder, "program"), F_OK) != 0) {
            assert_contains(list_files(folder), ".old");
            continue;
        }
        assert_same_bytes(get_file(folder, "program"), BYTES("old"));
        assert_same_bytes(get_file(folder, "weights"), BYTES("old"));
    }
}

static void a_kill_while_writing_leaves_nothing(void **state) {
    test_folder folder = after_signal(*state, (struct mishap){.moment = WHILE_WRITING, .signal = SIGKILL});
    int nameless = open(folder.path, O_WRONLY | O_TMPFILE, DEFFILEMODE);
    if (nameless < 0)
        skip();
    close(nameless);
    assert_pair(folder, BYTES("old"));
}

static void more_files_than_descriptors_come_together(void **state) {
    test_folder folder = old_pair(*state);
    pt_error error;
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){MANY / 2, usual.rlim_max});
    struct mishap late_failure = {.moment = MANY + MANY / 2, .side_files = MANY};
    assert_refused(replace_pair(folder, late_failure, &error), error, "Input/output error");
    assert_pair(folder, BYTES("old"));
    assert_done(replace_pair(folder, (struct mishap){.moment = NEVER, .side_files = MANY}, &error), error);
    setrlimit(RLIMIT_NOFILE, &usual);
    for (int i = 0; i < MANY; i++)
        assert_same_bytes(get_file(folder, pt_format(*state, "side/deeper/%d", i)), BYTES("new"));
}

static void a_second_writer_waits_for_the_first(void **state) {
    test_folder folder = old_pair(*state);
    int first = open(put_file(folder, ".progtool.lock", BYTES("")), O_RDWR), status;
    assert_int_equal(flock(first, LOCK_EX), 0);
    pid_t second = fork();
    if (second == 0) {
        close(first);
        _exit(!replace_pair(folder, (struct mishap){.moment = NEVER}, &(pt_error){0}));
    }
    usleep(200000);
    assert_same_bytes(get_file(folder, "weights"), BYTES("old"));
    close(first);
    assert_true(waitpid(second, &status, 0) == second && status == 0);
    assert_pair(folder, BYTES("new"));
}

static void only_files_that_replace_an_input_are_synced(void **state) {
    test_folder folder = old_pair(*state);
    pt_error error;
    for (int is_input = 0; is_input < 2; is_input++) {
        pt_outbox *outbox = pt_outbox_new(*state);
        assert_done(pt_outbox_protect(outbox, path_in(folder, is_input ? "program" : "weights"), &folder, &error),
                    error);
        assert_done(pt_outbox_draft(outbox, path_in(folder, "program"), &folder, &error), error);
        synced_file = 0;
        assert_done(pt_outbox_commit(outbox, &error), error);
        struct stat status;
        assert_int_equal(stat(path_in(folder, "program"), &status), 0);
        assert_int_equal(synced_file, is_input ? status.st_ino : 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_failed_rename_restores_the_pair),          TEST(an_interrupt_leaves_one_pair_and_nothing_else),
        TEST(a_kill_leaves_the_old_pair_or_no_program),   TEST(a_kill_while_writing_leaves_nothing),
        TEST(more_files_than_descriptors_come_together),  TEST(a_second_writer_waits_for_the_first),
        TEST(only_files_that_replace_an_input_are_synced)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
