#include "io/replace.h"

#include "base/map.h"
#include "io/path.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

typedef struct replacement {
    pt_draft *draft;
    const char *backup; /* where the old file waits until all are in place */
    bool is_set_aside, is_published;
} replacement;

typedef struct folder {
    const char *path;
    bool is_made;
} folder;

typedef struct lock {
    const char *path;
    int descriptor;
} lock;

/* Worked out beforehand, because nothing may allocate once the first file has moved. */
typedef struct plan {
    PT_VEC(replacement) files; /* those that lead come first */
    PT_VEC(folder) folders;    /* on the way to any file; each after its parent */
    PT_VEC(lock) locks;
    pt_map seen;
    bool syncs;
} plan;

static bool fail_with_errno(const char *path, pt_error *error) {
    return pt_fail(error, "%s: %s", path, strerror(errno));
}

static bool is_new(pt_arena *arena, plan *p, const char *path) {
    void **seen = pt_map_slot(arena, &p->seen, 0, path);
    bool was_absent = !*seen;
    *seen = p;
    return was_absent;
}

static void add_file(pt_arena *arena, plan *p, pt_draft *draft) {
    const char *path = draft->path;
    PT_PUSH(arena, &p->files, (replacement){draft, .backup = pt_format(arena, "%s.%d.old", path, (int)getpid())});
    if (!draft->content)
        return;
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        const char *on_the_way = pt_string(arena, path, (size_t)(slash + 1 - path));
        if (!pt_path_exists(on_the_way) && is_new(arena, p, on_the_way))
            PT_PUSH(arena, &p->folders, (folder){.path = on_the_way});
    }
    const char *lock_path = pt_join(arena, pt_path_folder(arena, pt_path_resolved(arena, path)), ".progtool.lock", "");
    if (draft->leads && is_new(arena, p, lock_path))
        PT_PUSH(arena, &p->locks, (lock){lock_path, -1});
}

static bool sync_path(const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    bool done = descriptor >= 0 && (fsync(descriptor) == 0 || errno == EINVAL); /* some file systems cannot */
    if (descriptor >= 0)
        close(descriptor);
    return done;
}

/* False if another writer has it. Where no lock is to be had at all, the writing goes on without. A holder removes the
 * file before it lets go, so a lock counts only while the file still has its name. */
static bool try_lock(lock *l) {
    int descriptor = open(l->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, DEFFILEMODE);
    if (descriptor < 0) /* it may be another user's */
        descriptor = open(l->path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (descriptor < 0)
        return true;
    struct stat held, named;
    bool is_busy = flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (is_busy || fstat(descriptor, &held) != 0 || stat(l->path, &named) != 0 || held.st_ino != named.st_ino) {
        close(descriptor);
        return false;
    }
    l->descriptor = descriptor;
    return true;
}

static void unlock(plan *p) {
    PT_EACH(l, p->locks) {
        if (l->descriptor < 0)
            continue;
        unlink(l->path);
        close(l->descriptor);
        l->descriptor = -1;
    }
}

/* Returns with all locks, and with signals held back. Whoever waits holds no lock, so two cannot wait for each other.
 */
static void begin(plan *p, sigset_t *before) {
    sigset_t all;
    sigfillset(&all);
    for (;;) {
        pthread_sigmask(SIG_BLOCK, &all, before);
        PT_EACH(f, p->folders) /* a failure shows when a file moves there */
            f->is_made |= mkdir(f->path, ACCESSPERMS) == 0;
        bool has_all = true;
        PT_EACH(l, p->locks)
            has_all = has_all && try_lock(l);
        if (has_all)
            return;
        unlock(p);
        pthread_sigmask(SIG_SETMASK, before, NULL);
        nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
    }
}

/* A program's old file leaves first and its new one comes last, so even SIGKILL cannot leave a mixed pair. */
static bool move_files(plan *p, pt_error *error) {
    PT_EACH(r, p->files)
        if (!pt_draft_close(r->draft, error))
            return false;
    PT_EACH(r, p->files) {
        if (!r->draft->content || p->files.count == 1)
            continue;
        r->is_set_aside = rename(r->draft->path, r->backup) == 0;
        if (!r->is_set_aside && errno != ENOENT)
            return fail_with_errno(r->draft->path, error);
    }
    for (replacement *r = p->files.at + p->files.count; r-- > p->files.at;) {
        if (!r->draft->content)
            continue;
        if (rename(r->draft->temporary, r->draft->path) != 0)
            return fail_with_errno(r->draft->path, error);
        r->draft->is_named = false;
        r->is_published = true;
    }
    return true;
}

static void keep_new_files(plan *p) {
    PT_EACH(r, p->files) {
        if (p->syncs && r->is_published)
            sync_path(r->draft->home);
        if (r->is_set_aside)
            unlink(r->backup);
    }
}

static void restore_old_files(plan *p) {
    PT_EACH(r, p->files)
        if (r->is_published)
            unlink(r->draft->path);
    for (replacement *r = p->files.at + p->files.count; r-- > p->files.at;)
        if (r->is_set_aside)
            rename(r->backup, r->draft->path);
}

bool pt_replace_files(pt_arena *scratch, pt_drafts drafts, bool syncs, pt_error *error) {
    plan p = {.syncs = syncs};
    for (int leads = 1; leads >= 0; leads--)
        PT_EACH(draft, drafts)
            if ((*draft)->leads == leads)
                add_file(scratch, &p, *draft);
    if (!p.files.count)
        return true;
    PT_EACH(draft, drafts)
        if (syncs && (*draft)->content && !sync_path((*draft)->content))
            return fail_with_errno((*draft)->path, error);
    sigset_t before;
    begin(&p, &before);
    bool done = move_files(&p, error);
    if (done)
        keep_new_files(&p);
    else
        restore_old_files(&p);
    PT_EACH(draft, drafts)
        pt_draft_discard(*draft);
    unlock(&p);
    for (size_t i = p.folders.count; !done && i--;)
        if (p.folders.at[i].is_made)
            rmdir(p.folders.at[i].path);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return done;
}
