#include "process.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_DESCRIPTORS = 1024 };

static pthread_t main_thread;
static char temporary_prefix[sizeof "/.progtool-2147483647-"];
static volatile sig_atomic_t tolerates_interrupt, interrupted;

/* snprintf() is not safe in a signal handler. */
static void spell(char *out, unsigned number) {
    for (unsigned unit = 1000000000; unit; unit /= 10)
        if (number >= unit || unit == 1)
            *out++ = (char)('0' + number / unit % 10);
    *out = '\0';
}

static void remove_numbered_files(int folder) {
    char name[sizeof "4294967295"] = "0";
    for (unsigned next = 1; unlinkat(folder, name, 0) == 0; next++)
        spell(name, next);
}

/* The library gives a name to a file that it is writing only where it must, as on NFS, and moves the earlier ones of
 * very many into a folder. Such a file or folder is still open. */
void remove_temporary_files(void) {
    for (int descriptor = 0; *temporary_prefix && descriptor < MOST_DESCRIPTORS; descriptor++) {
        char link[sizeof "/proc/self/fd/4294967295"] = "/proc/self/fd/", path[PATH_MAX] = "";
        spell(link + strlen(link), (unsigned)descriptor);
        const char *name = readlink(link, path, sizeof path - 1) > 0 ? strrchr(path, '/') : NULL;
        if (name && strncmp(name, temporary_prefix, strlen(temporary_prefix)) == 0 && unlink(path) != 0) {
            remove_numbered_files(descriptor);
            rmdir(path);
        }
    }
}

static const char *read_hex(const char *at, uintptr_t *number) {
    for (*number = 0; (*at >= '0' && *at <= '9') || (*at >= 'a' && *at <= 'f'); at++)
        *number = *number * 16 + (uintptr_t)(*at <= '9' ? *at - '0' : *at - 'a' + 10);
    return at;
}

static bool read_line(int descriptor, char *line, size_t size) {
    size_t length = 0;
    for (char next; read(descriptor, &next, 1) == 1 && next != '\n';)
        if (length + 1 < size)
            line[length++] = next;
    line[length] = '\0';
    return length;
}

/* The path of the file that is mapped there, within `line`, or NULL. */
static const char *file_at(const void *address, char *line, size_t size) {
    int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    const char *path = NULL;
    for (uintptr_t first, end; !path && read_line(maps, line, size);) {
        read_hex(read_hex(line, &first) + 1, &end);
        if (first <= (uintptr_t)address && (uintptr_t)address < end)
            path = strchr(line, '/');
    }
    close(maps);
    return path;
}

/* Reading a mapped file beyond its present end. Other threads may follow, and wait for the first to end the process. */
static void on_bus_error(int number, siginfo_t *about, void *unused) {
    static atomic_flag is_handled = ATOMIC_FLAG_INIT;
    static char line[2 * PATH_MAX], message[sizeof line + 64];
    while (atomic_flag_test_and_set(&is_handled))
        pause();
    const char *path = about->si_code == BUS_ADRERR ? file_at(about->si_addr, line, sizeof line) : NULL;
    remove_temporary_files();
    if (path) {
        char *end = stpcpy(message, "progtool: ");
        for (; *path; path++)
            *end++ = (char)((unsigned char)*path < ' ' ? '?' : *path);
        end = stpcpy(end, ": the file shrank while it was in use\n");
        (void)!write(STDERR_FILENO, message, (size_t)(end - message));
        _exit(EXIT_FAILURE);
    }
    signal(number, SIG_DFL);
    raise(number);
}

static void on_signal(int number) {
    if (!pthread_equal(pthread_self(), main_thread)) {
        pthread_kill(main_thread, number); /* which makes signals wait while it puts files in place */
    } else if (tolerates_interrupt && !interrupted && (number == SIGINT || number == SIGTERM)) {
        interrupted = true;
    } else {
        remove_temporary_files();
        signal(number, SIG_DFL);
        raise(number);
    }
}

void handle_signals(void) {
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU};
    main_thread = pthread_self();
    snprintf(temporary_prefix, sizeof temporary_prefix, "/.progtool-%d-", (int)getpid());
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        struct sigaction before;
        if (sigaction(endings[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN) /* as under nohup */
            sigaction(endings[i], &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    }
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, NULL);
    signal(SIGXFSZ, SIG_IGN); /* so that a file beyond `ulimit -f` is an error, as a full disk is */
}

void tolerate_an_interrupt(void) {
    tolerates_interrupt = true;
}

bool was_interrupted(void) {
    return interrupted;
}
