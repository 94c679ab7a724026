#include "io/file.h"

#include "io/outbox.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 << 10, /* and no smaller file is mapped, since a process has only so many mappings */
    LONGEST_STREAM = INT32_MAX,
};

static void close_descriptor(void *descriptor) {
    if (*(int *)descriptor >= 0)
        close(*(int *)descriptor);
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
                pt_fail(error, "%s: %s", path, strerror(errno));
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

bool pt_file_write(pt_arena *scratch, const char *path, pt_bytes bytes, pt_error *error) {
    pt_arena *arena = pt_arena_new(scratch);
    pt_outbox *outbox = pt_outbox_new(arena);
    bool done = pt_outbox_put(outbox, path, bytes, error) && pt_outbox_commit(outbox, error);
    pt_arena_free(arena);
    return done;
}
