#include "batch.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void *needed(void *allocation) {
    if (!allocation) {
        fputs("progtool: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return allocation;
}

char *formatted(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return needed(length < 0 ? NULL : text);
}

json_t *string_of(const char *bytes) {
    json_t *string = json_string(bytes);
    if (string)
        return string;
    char *escaped = needed(calloc(strlen(bytes) + 1, sizeof "\\xNN")), *end = escaped;
    for (const unsigned char *at = (const unsigned char *)bytes; *at; at++)
        end += sprintf(end, *at < 0x80 ? "%c" : "\\x%02x", *at);
    string = json_string(escaped);
    free(escaped);
    return needed(string);
}

const char *field(const json_t *object, const char *key) {
    const char *value = json_string_value(json_object_get(object, key));
    return value ? value : "";
}

bool has_status(const json_t *record, const char *status) {
    return strcmp(field(record, "status"), status) == 0;
}

const char *extension_of(const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path, *dot = strrchr(name, '.');
    return dot && dot > name ? dot : name + strlen(name);
}

char *folder_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return formatted("%.*s", slash ? (int)(slash + 1 - path) : 0, path);
}

void make_folders_for(const char *path) {
    char *folder = formatted("%s", path);
    for (char *slash = folder; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(folder, 0777); /* if it fails, so will what needs the folder */
        *slash = '/';
    }
    free(folder);
}

bool replace_file(invocation *call, const char *path, void (*print)(FILE *, const void *), const void *content) {
    char *temporary = formatted("%s.%ld.tmp", path, (long)getpid());
    make_folders_for(path);
    FILE *file = fopen(temporary, "we");
    bool done = file;
    if (file) {
        print(file, content);
        done = !ferror(file);
        done = fclose(file) == 0 && done && rename(temporary, path) == 0;
    }
    if (!done) {
        (void)failed(call, "%s: %s", path, strerror(errno));
        unlink(temporary);
    }
    free(temporary);
    return done;
}
