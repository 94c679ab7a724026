#include "io/draft.h"

#include "io/path.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define DESCRIPTORS "/proc/self/fd/"

enum { TEMPORARY_NAME_SIZE = sizeof ".progtool-2147483647-4294967295.tmp" };

static bool fail_with_errno(const pt_draft *draft, pt_error *error) {
    return pt_fail(error, "%s: %s", draft->path, strerror(errno));
}

static bool write_draft(pt_sink *sink, const void *bytes, size_t count, pt_error *error) {
    const pt_draft *draft = (pt_draft *)sink;
    for (size_t done = 0; done < count;) {
        ssize_t written = write(draft->descriptor, (const char *)bytes + done, count - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            return fail_with_errno(draft, error);
    }
    return true;
}

static void discard(void *resource) {
    pt_draft *draft = resource;
    if (draft->descriptor >= 0)
        close(draft->descriptor);
    if (draft->is_named)
        unlink(draft->temporary);
    draft->descriptor = -1;
    draft->is_named = false;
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

/* Puts the file under the first free temporary name, and creates it if it is not open yet. */
static bool take_temporary_name(pt_draft *draft) {
    char *name = draft->temporary + (pt_path_name(draft->path) - draft->path);
    unsigned attempt = 0;
    do {
        snprintf(name, TEMPORARY_NAME_SIZE, ".progtool-%d-%u.tmp", (int)getpid(), attempt++);
        if (draft->descriptor >= 0) {
            draft->is_named = linkat(AT_FDCWD, draft->content, AT_FDCWD, draft->temporary, AT_SYMLINK_FOLLOW) == 0;
        } else {
            draft->descriptor = open(draft->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
            draft->is_named = draft->descriptor >= 0;
        }
    } while (!draft->is_named && errno == EEXIST);
    return draft->is_named;
}

static void create(pt_draft *draft) {
    make_folders(draft->arena, draft->path);
    const char *folder = pt_path_folder(draft->arena, draft->path);
    draft->temporary = PT_ARRAY(draft->arena, char, strlen(folder) + TEMPORARY_NAME_SIZE);
    memcpy(draft->temporary, folder, strlen(folder) + 1);
    if (access(DESCRIPTORS, X_OK) == 0) /* only through there can a file without a name get one */
        draft->descriptor = open(*folder ? folder : ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, DEFFILEMODE);
    if (draft->descriptor < 0 && !take_temporary_name(draft))
        return;
    draft->content = draft->is_named ? draft->temporary : pt_format(draft->arena, DESCRIPTORS "%d", draft->descriptor);
    struct stat old;
    if (stat(draft->path, &old) == 0)
        fchmod(draft->descriptor, old.st_mode & ACCESSPERMS);
}

pt_draft *pt_draft_new(pt_arena *arena, const char *path, pt_error *error) {
    pt_draft *draft = PT_NEW(arena, pt_draft);
    *draft = (pt_draft){.sink = {write_draft}, .arena = arena, .path = path, .descriptor = -1};
    pt_defer(arena, discard, draft);
    if (is_stream(path))
        draft->descriptor = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    else
        create(draft);
    return draft->descriptor >= 0 || fail_with_errno(draft, error) ? draft : NULL;
}

/* Closing reports what the file system put off, such as a full disk. */
static bool finish(pt_draft *draft, pt_error *error) {
    if (draft->content && !draft->is_named && !take_temporary_name(draft))
        return fail_with_errno(draft, error);
    int descriptor = draft->descriptor;
    draft->descriptor = -1;
    return close(descriptor) == 0 || fail_with_errno(draft, error);
}

static bool publish(pt_draft *draft, pt_error *error) {
    if (draft->is_named && rename(draft->temporary, draft->path) != 0)
        return fail_with_errno(draft, error);
    draft->is_named = false;
    return true;
}

/* One of a pair. */
typedef struct replacement {
    pt_draft *draft;
    const char *backup; /* where the old file waits until both are in place; NULL if there is none */
} replacement;

static replacement replacement_by(pt_draft *draft) {
    bool replaces = draft && draft->content && pt_path_exists(draft->path);
    return (replacement){draft, replaces ? pt_format(draft->arena, "%s.%d.old", draft->path, (int)getpid()) : NULL};
}

static bool set_aside(replacement r, pt_error *error) {
    return !r.backup || rename(r.draft->path, r.backup) == 0 || fail_with_errno(r.draft, error);
}

static void settle(replacement r, bool keep_new) {
    if (r.backup && keep_new)
        unlink(r.backup);
    else if (r.backup)
        rename(r.backup, r.draft->path);
}

/* The first one's old file leaves first and its new one comes last, so even SIGKILL cannot leave a mixed pair. */
static bool publish_pair(replacement first, replacement companion, pt_error *error) {
    if (!finish(companion.draft, error))
        return false;
    bool done = set_aside(first, error) && set_aside(companion, error) && publish(companion.draft, error) &&
                publish(first.draft, error);
    if (!done && companion.draft->content && !companion.backup)
        unlink(companion.draft->path);
    settle(companion, done);
    settle(first, done);
    return done;
}

bool pt_draft_commit(pt_draft *draft, pt_draft *companion, pt_error *error) {
    replacement first = replacement_by(draft), second = replacement_by(companion); /* nothing later may allocate */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    bool done = finish(draft, error) && (companion ? publish_pair(first, second, error) : publish(draft, error));
    discard(draft);
    if (companion)
        discard(companion);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return done;
}
