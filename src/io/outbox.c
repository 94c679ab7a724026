#include "io/outbox.h"

#include "base/map.h"
#include "io/path.h"
#include "io/replace.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_OPEN_DRAFTS = 32 };

typedef struct entry {
    const char *path;
    const void *key;
    pt_draft *draft;
} entry;

/* A hidden folder for closed drafts, which are numbered from 0. It is held open, so that a signal handler can find it.
 */
typedef struct shelf {
    char *path;
    int descriptor;
    size_t count;
} shelf;

typedef struct outputs {
    pt_arena *arena;
    pt_map by_place, by_identity; /* the second has those that exist already */
    pt_drafts drafts;
    shelf shelf;
    bool replaces_input;
} outputs;

struct pt_outbox {
    pt_arena *arena;
    pt_map inputs; /* by identity */
    outputs *outputs;
};

static void remove_shelf(void *resource) {
    const shelf *s = resource;
    if (s->descriptor >= 0) {
        rmdir(s->path);
        close(s->descriptor);
    }
}

static outputs *outputs_of(pt_outbox *outbox) {
    if (!outbox->outputs) {
        pt_arena *arena = pt_arena_new(outbox->arena);
        outputs *fresh = pt_duplicate(arena, &(outputs){.arena = arena, .shelf.descriptor = -1}, 1, sizeof *fresh);
        pt_defer(arena, remove_shelf, &fresh->shelf);
        outbox->outputs = fresh;
    }
    return outbox->outputs;
}

pt_outbox *pt_outbox_new(pt_arena *arena) {
    return pt_duplicate(arena, &(pt_outbox){.arena = arena}, 1, sizeof(pt_outbox));
}

/* The same for every way to a regular file, and NULL for anything else. */
static const char *identity_of(pt_arena *arena, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    return pt_format(arena, "%llx:%llx", (unsigned long long)status.st_dev, (unsigned long long)status.st_ino);
}

static entry *new_entry(pt_arena *arena, const char *path, const void *key) {
    return pt_duplicate(arena, &(entry){pt_string(arena, path, strlen(path)), .key = key}, 1, sizeof(entry));
}

static bool check_clash(outputs *o, const entry *input, const entry *output, pt_error *error) {
    if (!input || !output)
        return true;
    if (input->key && input->key == output->key) {
        o->replaces_input = true;
        return true;
    }
    pt_error_set(error, PT_FAILED, "%s: writing it would destroy the input %s", output->path, input->path);
    pt_error_hint(error, "give the output another name or folder");
    return false;
}

bool pt_outbox_protect(pt_outbox *outbox, const char *input, const void *key, pt_error *error) {
    const char *identity = identity_of(outbox->arena, input);
    if (!identity)
        return true;
    entry **known = (entry **)pt_map_slot(outbox->arena, &outbox->inputs, 0, identity);
    if (!*known || !(*known)->key)
        *known = new_entry(outbox->arena, input, key);
    outputs *o = outputs_of(outbox);
    return check_clash(o, *known, pt_map_get(&o->by_identity, 0, identity), error);
}

static entry *find_output(pt_outbox *outbox, const char *path) {
    outputs *o = outputs_of(outbox);
    return pt_map_get(&o->by_place, 0, pt_path_resolved(o->arena, path));
}

static entry *add_output(pt_outbox *outbox, const char *path, const void *key, pt_error *error) {
    outputs *o = outputs_of(outbox);
    entry *output = new_entry(o->arena, path, key);
    if (pt_path_is_stream(path))
        return output;
    const char *place = pt_path_resolved(o->arena, path), *identity = identity_of(o->arena, place);
    if (identity && !check_clash(o, pt_map_get(&outbox->inputs, 0, identity), output, error))
        return NULL;
    if (identity)
        *pt_map_slot(o->arena, &o->by_identity, 0, identity) = output;
    *pt_map_slot(o->arena, &o->by_place, 0, place) = output;
    return output;
}

static bool refuse_repeat(const char *path, pt_error *error) {
    return pt_fail(error, "%s: two outputs would have this name", path);
}

bool pt_outbox_expect(pt_outbox *outbox, const char *path, const void *key, pt_error *error) {
    if (pt_outbox_has(outbox, path))
        return refuse_repeat(path, error);
    if (pt_path_is_stream(path)) /* opening a pipe would already tell its reader something */
        return true;
    pt_arena *trial = pt_arena_new(outbox->arena);
    bool is_writable = pt_draft_new(trial, path, error);
    pt_arena_free(trial);
    return is_writable && add_output(outbox, path, key, error);
}

bool pt_outbox_has(pt_outbox *outbox, const char *path) {
    return find_output(outbox, path);
}

/* A draft that cannot go onto the shelf stays open. */
static bool shelve(outputs *o, pt_draft *draft, pt_error *error) {
    shelf *s = &o->shelf;
    if (!draft->content)
        return true;
    if (!s->path) {
        s->path = pt_format(o->arena, "%s.progtool-%d-XXXXXX", draft->home, (int)getpid());
        s->descriptor = mkdtemp(s->path) ? open(s->path, O_RDONLY | O_CLOEXEC) : -1;
    }
    if (s->descriptor < 0 || !pt_draft_move(draft, pt_format(o->arena, "%s/%zu", s->path, s->count)))
        return true;
    s->count++;
    return pt_draft_close(draft, error);
}

pt_draft *pt_outbox_draft(pt_outbox *outbox, const char *path, const void *key, pt_error *error) {
    outputs *o = outputs_of(outbox);
    entry *output = find_output(outbox, path);
    if (output && (output->draft || output->key != key)) {
        refuse_repeat(path, error);
        return NULL;
    }
    if (o->drafts.count >= MOST_OPEN_DRAFTS && !shelve(o, o->drafts.at[o->drafts.count - MOST_OPEN_DRAFTS], error))
        return NULL;
    output = output ? output : add_output(outbox, path, key, error);
    if (!output || !(output->draft = pt_draft_new(o->arena, output->path, error)))
        return NULL;
    PT_PUSH(o->arena, &o->drafts, output->draft);
    return output->draft;
}

bool pt_outbox_put(pt_outbox *outbox, const char *path, pt_bytes bytes, pt_error *error) {
    pt_draft *draft = pt_outbox_draft(outbox, path, NULL, error);
    return draft && draft->sink.write(&draft->sink, bytes.at, bytes.count, error);
}

const char *pt_outbox_content(pt_outbox *outbox, const char *path) {
    const entry *output = find_output(outbox, path);
    return output && output->draft ? output->draft->content : path;
}

bool pt_outbox_commit(pt_outbox *outbox, pt_error *error) {
    outputs *o = outputs_of(outbox);
    bool done = pt_replace_files(o->arena, o->drafts, o->replaces_input, error);
    outbox->outputs = NULL;
    pt_arena_free(o->arena);
    return done;
}
