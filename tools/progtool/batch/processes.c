/* Running each job in its own process, within limits.
 *
 * Memory is watched from outside. A limit on address space would count mapped weights and reserved buffers, and makes
 * OpenBLAS retry for ever. */
#include "base/clock.h"
#include "batch.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

typedef struct worker {
    job *job; /* NULL while it is idle */
    pid_t process;
    FILE *out, *err;
    double start;
    char *stopped; /* why it was killed, if it was */
} worker;

/* A new image, because OpenMP does not survive a fork and reads its number of threads only when it loads. */
static _Noreturn void become_worker(const batch *b, const worker *w, pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    dup2(fileno(w->out), STDOUT_FILENO);
    dup2(fileno(w->err), STDERR_FILENO);
    if (b->processes > 1)
        setenv("OMP_NUM_THREADS", "1", false);
    char *output = output_path(b, w->job);
    execl("/proc/self/exe", "progtool", "batch", "--alone", "--in", w->job->model->source, "--out",
          w->job->model->has_folder ? folder_of(output) : output, "--dtype", w->job->dtype, "--passes", b->pipeline,
          b->opset ? "--opset" : NULL, flag_value(b->call, "opset"), (char *)NULL);
    perror("cannot start");
    _exit(EXIT_FAILURE);
}

static void release(worker *w) {
    if (w->out)
        fclose(w->out);
    if (w->err)
        fclose(w->err);
    free(w->stopped);
    *w = (worker){0};
}

static bool start(const batch *b, worker *w, job *j) {
    forget_job(b, j);
    pid_t parent = getpid();
    *w = (worker){.job = j, .out = tmpfile(), .err = tmpfile(), .start = pt_seconds()};
    w->process = w->out && w->err ? fork() : -1;
    if (w->process == 0)
        become_worker(b, w, parent);
    if (w->process > 0)
        return true;
    (void)failed(b->call, "cannot start a job: %s", strerror(errno));
    release(w);
    return false;
}

/* What is resident and belongs to no file. */
static long megabytes_of(pid_t process) {
    char *path = formatted("/proc/%ld/status", (long)process), line[256];
    FILE *file = fopen(path, "re");
    long kilobytes = 0;
    free(path);
    if (!file)
        return 0;
    while (fgets(line, sizeof line, file))
        if (strncmp(line, "RssAnon:", strlen("RssAnon:")) == 0)
            kilobytes = strtol(line + strlen("RssAnon:"), NULL, 10);
    fclose(file);
    return kilobytes / 1024;
}

static void enforce_limits(const batch *b, worker *w) {
    if (w->stopped)
        return;
    if (pt_seconds() - w->start > (double)b->seconds)
        w->stopped = formatted("it took more than the %ld s that --timeout allows", b->seconds);
    else if (megabytes_of(w->process) > b->megabytes)
        w->stopped = formatted("it needed more than the %ld MiB that --memory allows", b->megabytes);
    if (w->stopped)
        kill(w->process, SIGKILL);
}

static json_t *outcome_of_worker(const worker *w, int status) {
    if (w->stopped)
        return failure(w->stopped);
    json_t *outcome = WIFEXITED(status) && fseek(w->out, 0, SEEK_SET) == 0 ? json_loadf(w->out, 0, NULL) : NULL;
    if (outcome)
        return outcome;
    char words[256];
    if (fseek(w->err, 0, SEEK_SET) != 0 || !fgets(words, sizeof words, w->err))
        snprintf(words, sizeof words, "%s", WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "no message");
    char *reason = formatted("its process ended without a result: %.*s", (int)strcspn(words, "\n"), words);
    outcome = failure(reason);
    free(reason);
    return outcome;
}

static bool finish(const batch *b, worker *w, int status) {
    job *j = w->job;
    json_t *outcome = outcome_of_worker(w, status);
    json_object_set_new(outcome, "seconds", json_real(pt_seconds() - w->start));
    release(w);
    if (has_status(outcome, FAILED))
        forget_job(b, j);
    j->record = make_record(b, j, outcome);
    return save_record(b, j);
}

/* Returns when a process ends, or when it is time to look at the limits again. */
static void wait_briefly(void) {
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
}

static void interrupt_wait(int signal) {}

static bool attend(const batch *b, worker *w) {
    int status;
    if (waitpid(w->process, &status, WNOHANG) == w->process)
        return finish(b, w, status);
    enforce_limits(b, w);
    return true;
}

static job *next_job(const batch *b, size_t *next) {
    while (*next < b->job_count && b->jobs[*next].record)
        ++*next;
    return *next < b->job_count ? &b->jobs[(*next)++] : NULL;
}

bool run_jobs(batch *b) {
    worker *workers = needed(calloc((size_t)b->processes, sizeof *workers)), *end = workers + b->processes;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = interrupt_wait, .sa_flags = SA_RESTART}, NULL);
    bool is_well = true, on_terminal = isatty(STDERR_FILENO);
    for (size_t next = 0, busy = 1; busy;) {
        busy = 0;
        for (worker *w = workers; w < end; w++) {
            if (w->job && !attend(b, w))
                is_well = false;
            job *j = is_well && !w->job ? next_job(b, &next) : NULL;
            if (j)
                is_well = start(b, w, j);
            busy += w->job != NULL;
        }
        if (on_terminal)
            fprintf(stderr, busy ? ERASE_LINE "converting %zu/%zu" : ERASE_LINE, next - busy, b->job_count);
        if (busy)
            wait_briefly();
    }
    free(workers);
    return is_well;
}
