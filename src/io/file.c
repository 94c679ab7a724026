#include "io/file.h"

#include "io/path.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 << 10, /* and no smaller file is mapped, since a process has only so many mappings */
    LONGEST_STREAM = INT32_MAX,
};

static bool fail_with_errno(pt_error *error, const char *path) {
    return pt_fail(error, "%s: %s", path, strerror(errno));
}

static void close_descriptor(void *descriptor) {
    if (*(int *)descriptor >= 0)
        close(*(int *)descriptor);
    *(int *)descriptor = -1;
}

static void unmap(void *mapping) {
    const pt_bytes *bytes = mapping;
    munmap((void *)bytes->at, bytes->count);
}

static bool read_stream(pt_arena *arena, pt_arena *scratch, int descriptor, pt_bytes *bytes) {
    pt_text text = {.arena = arena};
    char *buffer = pt_allocate(scratch, READ_SIZE, 1);
    for (ssize_t count; (count = read(descriptor, buffer, READ_SIZE)) != 0;) {
        if (count > 0 && text.count > LONGEST_STREAM) {
            errno = EFBIG;
            return false;
        }
        if (count > 0)
            pt_text_append(&text, buffer, (size_t)count);
        else if (errno != EINTR)
            return false;
    }
    *bytes = (pt_bytes){(const uint8_t *)pt_text_string(&text), text.count};
    return true;
}

static bool read_descriptor(pt_arena *arena, pt_arena *scratch, int descriptor, pt_bytes *bytes, bool *is_mapped) {
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return false;
    if (!S_ISREG(status.st_mode) || status.st_size < READ_SIZE)
        return read_stream(arena, scratch, descriptor, bytes);
    pt_bytes *mapping = PT_NEW(arena, pt_bytes);
    void *at = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (at == MAP_FAILED)
        return false;
    *bytes = *mapping = (pt_bytes){at, (size_t)status.st_size};
    pt_defer(arena, unmap, mapping);
    *is_mapped = true;
    return true;
}

bool pt_file_read(pt_arena *arena, const char *path, pt_bytes *bytes, pt_error *error) {
    bool is_mapped;
    return pt_file_map(arena, path, bytes, &is_mapped, error);
}

bool pt_file_map(pt_arena *arena, const char *path, pt_bytes *bytes, bool *is_mapped, pt_error *error) {
    *is_mapped = false;
    pt_arena *scratch = pt_arena_new(arena);
    int *descriptor = PT_NEW(scratch, int);
    *descriptor = -1;
    pt_defer(scratch, close_descriptor, descriptor);
    *descriptor = open(path, O_RDONLY | O_CLOEXEC);
    bool done = (*descriptor >= 0 && read_descriptor(arena, scratch, *descriptor, bytes, is_mapped)) ||
                fail_with_errno(error, path);
    pt_arena_free(scratch);
    return done;
}

pt_bytes pt_without_byte_order_mark(pt_bytes bytes) {
    static const uint8_t mark[] = {0xef, 0xbb, 0xbf};
    size_t skipped = pt_bytes_start_with(bytes, mark, sizeof mark) ? sizeof mark : 0;
    return (pt_bytes){bytes.at + skipped, bytes.count - skipped};
}

typedef struct text_sink {
    pt_sink sink;
    pt_text *text;
} text_sink;

static bool write_text(pt_sink *sink, const void *bytes, size_t count, pt_error *error) {
    pt_text_append(((text_sink *)sink)->text, bytes, count);
    return true;
}

pt_sink *pt_text_sink(pt_text *text) {
    return pt_duplicate(text->arena, &(text_sink){{write_text}, text}, 1, sizeof(text_sink));
}

static bool write_draft(pt_sink *sink, const void *bytes, size_t count, pt_error *error) {
    const pt_draft *draft = (pt_draft *)sink;
    for (size_t done = 0; done < count;) {
        ssize_t written = write(draft->descriptor, (const char *)bytes + done, count - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            return fail_with_errno(error, draft->path);
    }
    return true;
}

static void discard_draft(void *resource) {
    pt_draft *draft = resource;
    close_descriptor(&draft->descriptor);
    if (draft->temporary)
        unlink(draft->temporary);
}

/* A failure shows when the file is created. */
static void make_folders(pt_arena *arena, const char *path) {
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        mkdir(pt_string(arena, path, (size_t)(slash - path)), ACCESSPERMS);
}

/* /dev/stdout may lead to a regular file, and still must not be replaced. */
static bool is_stream(const char *path) {
    return (pt_path_exists(path) && !pt_path_is_file(path)) || pt_starts_with(path, "/dev/std") ||
           pt_starts_with(path, "/dev/fd/") || pt_starts_with(path, "/proc/");
}

static void create_temporary(pt_draft *draft) {
    make_folders(draft->arena, draft->path);
    const char *folder = pt_path_folder(draft->arena, draft->path), *name;
    unsigned attempt = 0;
    do {
        name = pt_format(draft->arena, "%s.progtool-%d-%u.tmp", folder, (int)getpid(), attempt++);
        draft->descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
    } while (draft->descriptor < 0 && errno == EEXIST);
    if (draft->descriptor < 0)
        return;
    draft->temporary = name;
    struct stat old;
    if (stat(draft->path, &old) == 0)
        fchmod(draft->descriptor, old.st_mode & ACCESSPERMS);
}

pt_draft *pt_draft_new(pt_arena *arena, const char *path, pt_error *error) {
    pt_draft *draft = PT_NEW(arena, pt_draft);
    *draft = (pt_draft){.sink = {write_draft}, .arena = arena, .path = path, .descriptor = -1};
    pt_defer(arena, discard_draft, draft);
    if (is_stream(path))
        draft->descriptor = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    else
        create_temporary(draft);
    return draft->descriptor >= 0 || fail_with_errno(error, path) ? draft : NULL;
}

/* Closing reports what the file system put off, such as a full disk. */
static bool close_draft(pt_draft *draft, pt_error *error) {
    int descriptor = draft->descriptor;
    draft->descriptor = -1;
    return close(descriptor) == 0 || fail_with_errno(error, draft->path);
}

static bool publish(pt_draft *draft, pt_error *error) {
    if (draft->temporary && rename(draft->temporary, draft->path) != 0)
        return fail_with_errno(error, draft->path);
    draft->temporary = NULL;
    return true;
}

/* Where the file that a draft replaces waits until both of a pair are in place; NULL if there is no such file. */
static const char *backup_path(const pt_draft *draft) {
    if (!draft->temporary || !pt_path_exists(draft->path))
        return NULL;
    return pt_format(draft->arena, "%s.%d.old", draft->path, (int)getpid());
}

static bool set_aside(const pt_draft *draft, const char *backup, pt_error *error) {
    return !backup || rename(draft->path, backup) == 0 || fail_with_errno(error, draft->path);
}

static void settle(const pt_draft *draft, const char *backup, bool keep_new) {
    if (backup && keep_new)
        unlink(backup);
    else if (backup)
        rename(backup, draft->path);
}

/* The draft's old file leaves first and its new one comes last, so even SIGKILL cannot leave a mixed pair. */
static bool publish_pair(pt_draft *draft, pt_draft *companion, pt_error *error) {
    const char *backup = backup_path(draft), *companion_backup = backup_path(companion);
    bool companion_is_new = companion->temporary && !companion_backup;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    bool done = set_aside(draft, backup, error) && set_aside(companion, companion_backup, error) &&
                publish(companion, error) && publish(draft, error);
    if (!done && companion_is_new)
        unlink(companion->path);
    settle(companion, companion_backup, done);
    settle(draft, backup, done);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return done;
}

bool pt_draft_commit(pt_draft *draft, pt_draft *companion, pt_error *error) {
    if (!close_draft(draft, error))
        return false;
    return companion ? close_draft(companion, error) && publish_pair(draft, companion, error) : publish(draft, error);
}

bool pt_file_write(pt_arena *scratch, const char *path, pt_bytes bytes, pt_error *error) {
    pt_arena *arena = pt_arena_new(scratch);
    pt_draft *draft = pt_draft_new(arena, path, error);
    bool done = draft && write_draft(&draft->sink, bytes.at, bytes.count, error) && pt_draft_commit(draft, NULL, error);
    pt_arena_free(arena);
    return done;
}
