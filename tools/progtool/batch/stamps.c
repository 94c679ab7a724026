/* Reading all weights again would make resuming as slow as converting. An archive or `cp -p` can give other content the
 * same size and time of modification, but not the same inode and time of change. */
#include "batch.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

static uint64_t mixed(uint64_t sum, uint64_t number) {
    sum = (sum ^ number) * 0x9e3779b97f4a7c15;
    return sum ^ sum >> 29;
}

static double seconds_of(struct timespec time) {
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

double time_of_day(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return seconds_of(now);
}

static void add_file(stamp *s, const struct stat *status) {
    const uint64_t facts[] = {status->st_ino,          status->st_size,        status->st_mtim.tv_sec,
                              status->st_mtim.tv_nsec, status->st_ctim.tv_sec, status->st_ctim.tv_nsec};
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++)
        s->sum = mixed(s->sum, facts[i]);
    if (seconds_of(status->st_ctim) > s->newest)
        s->newest = seconds_of(status->st_ctim);
}

void add_to_stamp(const batch *b, stamp *s, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return;
    if (!S_ISDIR(status.st_mode)) {
        add_file(s, &status);
        return;
    }
    json_t *names = files_below(b, path);
    for (size_t i = 0; i < json_array_size(names); i++) {
        char *file = formatted("%s/%s", path, json_string_value(json_array_get(names, i)));
        if (stat(file, &status) == 0)
            add_file(s, &status);
        free(file);
    }
    json_decref(names);
}

uint64_t stamp_of_progtool(void) {
    FILE *file = fopen("/proc/self/exe", "re");
    uint64_t sum = 0, words[1024];
    for (size_t count; file && (count = fread(words, sizeof *words, sizeof words / sizeof *words, file));)
        for (size_t i = 0; i < count; i++)
            sum = mixed(sum, words[i]);
    if (file)
        fclose(file);
    return sum;
}
