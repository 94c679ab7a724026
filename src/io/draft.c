#include "io/draft.h"

#include "io/path.h"

#include <errno.h>
#include <fcntl.h>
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

void pt_draft_discard(pt_draft *draft) {
    if (draft->descriptor >= 0)
        close(draft->descriptor);
    if (draft->is_named)
        unlink(draft->temporary);
    draft->descriptor = -1;
    draft->is_named = false;
}

static void discard(void *draft) {
    pt_draft_discard(draft);
}

/* /dev/stdout may lead to a regular file, and still must not be replaced. */
bool pt_path_is_stream(const char *path) {
    return (pt_path_exists(path) && !pt_path_is_file(path) && !pt_path_is_folder(path)) ||
           pt_starts_with(path, "/dev/std") || pt_starts_with(path, "/dev/fd/") || pt_starts_with(path, "/proc/");
}

/* Puts the file under the first free temporary name, and creates it if it is not open yet. */
static bool take_temporary_name(pt_draft *draft) {
    char *name = draft->temporary + strlen(draft->home);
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

/* Missing folders are made only at the commit, so that a failure leaves none. */
static const char *nearest_folder(pt_arena *arena, const char *resolved) {
    char *folder = pt_string(arena, resolved, strlen(resolved));
    do {
        folder[strlen(folder) - 1] = '\0';
        folder[pt_path_name(folder) - folder] = '\0';
    } while (*folder && !pt_path_exists(folder));
    return folder;
}

static void create(pt_draft *draft) {
    const char *place = pt_path_resolved(draft->arena, draft->path);
    struct stat old;
    bool replaces = stat(place, &old) == 0;
    if (!*pt_path_name(place) || (replaces && S_ISDIR(old.st_mode))) {
        errno = EISDIR;
        return;
    }
    if (!replaces && errno != ENOENT && errno != ELOOP) /* a link is replaced, wherever it leads */
        return;
    draft->home = nearest_folder(draft->arena, place);
    draft->temporary = PT_ARRAY(draft->arena, char, strlen(draft->home) + TEMPORARY_NAME_SIZE);
    memcpy(draft->temporary, draft->home, strlen(draft->home) + 1);
    if (access(DESCRIPTORS, X_OK) == 0) /* only through there can a file without a name get one */
        draft->descriptor = open(draft->home, O_WRONLY | O_TMPFILE | O_CLOEXEC, DEFFILEMODE);
    if (draft->descriptor < 0 && !take_temporary_name(draft))
        return;
    draft->content = draft->is_named ? draft->temporary : pt_format(draft->arena, DESCRIPTORS "%d", draft->descriptor);
    if (replaces)
        fchmod(draft->descriptor, old.st_mode & ACCESSPERMS);
}

pt_draft *pt_draft_new(pt_arena *arena, const char *path, pt_error *error) {
    pt_draft *draft = PT_NEW(arena, pt_draft);
    *draft = (pt_draft){.sink = {write_draft}, .arena = arena, .path = path, .descriptor = -1};
    pt_defer(arena, discard, draft);
    if (pt_path_is_stream(path))
        draft->descriptor = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    else
        create(draft);
    return draft->descriptor >= 0 || fail_with_errno(draft, error) ? draft : NULL;
}

bool pt_draft_move(pt_draft *draft, char *temporary) {
    if (draft->is_named ? rename(draft->temporary, temporary) != 0
                        : linkat(AT_FDCWD, draft->content, AT_FDCWD, temporary, AT_SYMLINK_FOLLOW) != 0)
        return false;
    draft->content = draft->temporary = temporary;
    draft->is_named = true;
    return true;
}

/* Closing reports what the file system put off, such as a full disk. */
bool pt_draft_close(pt_draft *draft, pt_error *error) {
    if (draft->descriptor < 0)
        return true;
    if (draft->content && !draft->is_named && !take_temporary_name(draft))
        return fail_with_errno(draft, error);
    int descriptor = draft->descriptor;
    draft->descriptor = -1;
    return close(descriptor) == 0 || fail_with_errno(draft, error);
}
