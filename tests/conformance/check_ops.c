/* Checks files of cases, each case in a process of its own, so that a crash or a hang is reported like any failure. */
#include "base/text.h"
#include "conformance/print_table.h"
#include "support/op_checks.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STRESS_ROUNDS = 60, CPU_SECONDS = 5, REPORTS_PER_OP = 3 };

static const char usage[] = "usage: check_ops CASES.jsonl...\n"
                            "       check_ops --table\n";

/* What a child leaves for its parent. */
typedef struct outcome {
    op_progress progress;
    pt_error error;
} outcome;

_Noreturn static void check_and_exit(const op_case *source, outcome *shared) {
    setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS + 1});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    limit_memory();
    if (!op_case_check(source, &shared->progress, &shared->error))
        _exit(EXIT_FAILURE);
    op_case_stress(source, STRESS_ROUNDS, &shared->progress);
    _exit(EXIT_SUCCESS);
}

static bool check_apart(const op_case *source, outcome *shared) {
    *shared = (outcome){0};
    pid_t child = fork();
    int status;
    if (child == 0)
        check_and_exit(source, shared);
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return pt_fail(&shared->error, "no process could be started");
    if (WIFSIGNALED(status))
        return pt_fail(&shared->error, "%s: %s", shared->progress.step, strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) && shared->error.status == PT_OK)
        return pt_fail(&shared->error, "%s: stopped by a sanitizer", shared->progress.step);
    return WEXITSTATUS(status) == 0;
}

static void print_attr(const pt_attr *attr) {
    printf(" %s=", attr->name);
    for (size_t i = 0; i < attr->count; i++) {
        printf("%s", i ? "," : "");
        if (pt_attr_is_numeric(attr))
            printf("%g", pt_attr_double(attr, i));
        else
            printf("%s", attr->strings[i]);
    }
}

static void report(const op_case *source, const pt_error *error) {
    printf("%s (%s): %s\n   ", source->def->type, source->name, error->message);
    PT_EACH(input, source->inputs)
        printf(" %s:%s%s%s", input->slot, pt_dtype_short_name(input->value.dtype),
               pt_shape_text(&input->value.shape).text, input->value.nesting ? "+lod" : "");
    PT_EACH(attr, source->attrs)
        print_attr(attr);
    printf("\n");
    (void)fflush(stdout);
}

static bool check_all(const op_cases *cases) {
    outcome *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return false;
    int checked = 0, failed = 0, failed_of_op = 0;
    PT_EACH(each, *cases) {
        if (each > cases->at && each->def != each[-1].def)
            failed_of_op = 0;
        if (each->covered_by || failed_of_op == REPORTS_PER_OP)
            continue;
        checked++;
        if (check_apart(each, shared))
            continue;
        report(each, &shared->error);
        failed++;
        failed_of_op++;
    }
    printf("%d of %d cases failed\n", failed, checked);
    return !failed;
}

int main(int argc, char **argv) {
    if (argc == 2 && pt_equal(argv[1], "--table"))
        return print_table() ? EXIT_SUCCESS : EXIT_FAILURE;
    if (argc < 2 || argv[1][0] == '-') {
        (void)fputs(usage, stderr);
        return 2;
    }
    pt_arena *arena = pt_arena_root();
    op_cases cases = {0};
    pt_error error;
    bool ok = arena != NULL;
    for (int i = 1; ok && i < argc; i++)
        if (!op_cases_load(arena, argv[i], &cases, &error)) {
            (void)fprintf(stderr, "check_ops: %s\n", error.message);
            ok = false;
        }
    ok = ok && check_all(&cases);
    pt_arena_free(arena);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
