#include "process.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MOST_DESCRIPTORS = 1024 };

static pthread_t main_thread;
static char temporary_prefix[sizeof "/.progtool-2147483647-"];
static volatile sig_atomic_t tolerates_interrupt, interrupted;

/* The library gives a name to a file that it is writing only where it must, as on NFS. Such a file is still open. */
void remove_temporary_files(void) {
    for (int descriptor = 0; *temporary_prefix && descriptor < MOST_DESCRIPTORS; descriptor++) {
        char link[sizeof "/proc/self/fd/1023"] = "/proc/self/fd/", path[PATH_MAX] = "";
        char *digit = link + strlen(link);
        for (int unit = 1000; unit; unit /= 10) /* snprintf() is not safe here */
            if (descriptor >= unit || unit == 1)
                *digit++ = (char)('0' + descriptor / unit % 10);
        const char *name = readlink(link, path, sizeof path - 1) > 0 ? strrchr(path, '/') : NULL;
        if (name && strncmp(name, temporary_prefix, strlen(temporary_prefix)) == 0)
            unlink(path);
    }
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
    signal(SIGXFSZ, SIG_IGN); /* so that a file beyond `ulimit -f` is an error, as a full disk is */
}

void tolerate_an_interrupt(void) {
    tolerates_interrupt = true;
}

bool was_interrupted(void) {
    return interrupted;
}
