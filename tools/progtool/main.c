#include "base/clock.h"
#include "base/text.h"
#include "command.h"
#include "commands.gen.h"
#include "process.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_MISUSED = 2 };

#define DECLARE(name) extern const command name##_command;
COMMANDS(DECLARE)

const command *command_at(size_t index) {
#define ADDRESS(name) &name##_command,
    static const command *const commands[] = {COMMANDS(ADDRESS)};
    return index < sizeof commands / sizeof(command *) ? commands[index] : NULL;
}

static bool find_command(invocation *call, const char *name) {
    pt_suggestion meant = {.word = name};
    for (size_t i = 0; command_at(i); i++) {
        if (strcmp(command_at(i)->name, name) == 0) {
            call->command = command_at(i);
            return true;
        }
        pt_suggestion_offer(&meant, command_at(i)->name);
    }
    misused(call, "there is no command \"%s\"", name);
    pt_suggestion_hint(&meant, &call->error);
    return false;
}

typedef struct progress {
    size_t done, total; /* at the last call */
    size_t first;       /* what was done at `start`, when this stage was first seen */
    double start;
} progress;

static void show_progress(void *context, const char *stage, size_t done, size_t total) {
    progress *p = context;
    const double now = pt_seconds();
    if (done <= p->done || total != p->total)
        *p = (progress){.total = total, .first = done, .start = now};
    p->done = done;
    fprintf(stderr, ERASE_LINE "%s %zu/%zu", stage, done, total);
    if (now - p->start < 1 || done >= total)
        return;
    const long left = (long)((now - p->start) / (double)(done - p->first) * (double)(total - done)) + 1;
    fprintf(stderr, ", %ld:%02ld left", left / 60, left % 60);
}

static bool print_report(invocation *call) {
    if (!flag_value(call, "json")) {
        fputs(pt_report_text(call->report), stdout);
        return true;
    }
    const char *json = pt_report_json(call->report);
    if (!json)
        return pt_no_memory(&call->error);
    puts(json);
    return true;
}

static bool add_named_files(invocation *call) {
    const char *inputs = flag_value(call, "inputs"), *outputs = flag_value(call, "outputs");
    const char *preprocess = flag_value(call, "preprocess");
    return (!preprocess || pt_transaction_add_input(call->files, preprocess, &call->error)) &&
           (!inputs || pt_transaction_add_input(call->files, inputs, &call->error)) &&
           (!outputs || pt_transaction_add_output(call->files, outputs, &call->error));
}

static bool carry_out(invocation *call) {
    if (call->command->takes_many)
        return call->command->run(call);
    const char *in = flag_value(call, "in");
    bool stands_alone = call->command->needs_no_input && call->command->needs_no_input(call);
    if (!in && !stands_alone)
        return misused(call, "%s needs --in PATH", call->command->name);
    call->report = pt_report_new(&call->error);
    call->files = call->report ? pt_transaction_new(&call->error) : NULL;
    if (call->files && !stands_alone)
        call->model = open_model(call, in, flag_value(call, "params"));
    if (!call->files || (!call->model && !stands_alone) || !add_named_files(call))
        return false;
    bool on_terminal = isatty(STDERR_FILENO);
    progress shown = {0};
    if (on_terminal)
        pt_report_on_progress(call->report, show_progress, &shown);
    bool done = call->command->run(call);
    if (on_terminal)
        fputs(ERASE_LINE, stderr);
    return print_report(call) && done;
}

static bool asks_for_help(int count, char **words) {
    for (int i = 0; i < count; i++)
        if (strcmp(words[i], "--help") == 0 || strcmp(words[i], "-h") == 0)
            return true;
    return false;
}

static void print_version(void) {
    printf("progtool %s\n", pt_version());
}

static const struct {
    const char *flag;
    void (*print)(void);
} texts[] = {{"--version", print_version}, {"--man-page", print_man_page}, {"--completion", print_completion}};

static bool obey(invocation *call, int count, char **words) {
    if (count < 1)
        return misused(call, "no command was given");
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        if (strcmp(words[0], texts[i].flag) == 0) {
            texts[i].print();
            return true;
        }
    }
    bool starts_with_help = strcmp(words[0], "help") == 0 || asks_for_help(1, words);
    if (starts_with_help && count == 1) {
        print_overview();
        return true;
    }
    if (!find_command(call, words[starts_with_help]))
        return false;
    if (starts_with_help || asks_for_help(count, words)) {
        print_help(call->command);
        return true;
    }
    return parse_flags(call, count - 1, words + 1) && carry_out(call);
}

static int complain(const pt_error *error) {
    fprintf(stderr, "progtool: %s\n", error->message);
    if (*error->hint)
        fprintf(stderr, "  %s\n", error->hint);
    return error->status == PT_MISUSED ? EXIT_MISUSED : EXIT_FAILED;
}

int main(int argc, char **argv) {
    handle_signals();
    watch_memory();
    give_back_large_blocks();
    invocation call = {0};
    bool done = obey(&call, argc - 1, argv + 1), is_written = fflush(stdout) == 0 && !ferror(stdout);
    if (done && !is_written)
        done = failed(&call, "cannot write the report: %s", strerror(errno));
    int status = done ? EXIT_DONE : complain(&call.error);
    pt_model_free(call.model);
    pt_transaction_free(call.files);
    pt_report_free(call.report);
    free_flags(&call);
    return status;
}
