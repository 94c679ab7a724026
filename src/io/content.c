#include "io/content.h"

#include "io/file.h"
#include "io/path.h"

#include <ctype.h>

typedef struct signature {
    pt_content content;
    size_t offset;
    const char *bytes;
    size_t count;
} signature;

#define SIGNATURE(content, offset, literal) \
    { content, offset, literal, sizeof(literal) - 1 }

static const signature signatures[] = {
    SIGNATURE(PT_CONTENT_WEIGHTS, 0, "\0\0\0\0"),
    SIGNATURE(PT_CONTENT_ZIP, 0, "PK\3\4"),
    SIGNATURE(PT_CONTENT_ZIP, 0, "PK\5\6"),
    SIGNATURE(PT_CONTENT_NPY, 0, "\x93NUMPY"),
    SIGNATURE(PT_CONTENT_LFS_POINTER, 0, "version https://git-lfs"),
    SIGNATURE(PT_CONTENT_SAFETENSORS, 4, "\0\0\0\0{\""),
    SIGNATURE(PT_CONTENT_PICKLE, 0, "\x80\2"),
    SIGNATURE(PT_CONTENT_PICKLE, 0, "\x80\3"),
    SIGNATURE(PT_CONTENT_PICKLE, 0, "\x80\4"),
    SIGNATURE(PT_CONTENT_PICKLE, 0, "\x80\5"),
    SIGNATURE(PT_CONTENT_GZIP, 0, "\x1f\x8b"),
    SIGNATURE(PT_CONTENT_UTF16, 0, "\xff\xfe"),
    SIGNATURE(PT_CONTENT_UTF16, 0, "\xfe\xff"),
    SIGNATURE(PT_CONTENT_TAR, 257, "ustar\0"), /* with its zero, or a text program could spell it */
    SIGNATURE(PT_CONTENT_TAR, 257, "ustar  \0"),
};

static const struct description {
    const char *noun, *hint;
} descriptions[] = {
    [PT_CONTENT_EMPTY] = {"an empty file", NULL},
    [PT_CONTENT_PROGRAM_DESC] = {"a program", NULL},
    [PT_CONTENT_PIR] = {"a program", NULL},
    [PT_CONTENT_TEXT] = {"a program", NULL},
    [PT_CONTENT_WEIGHTS] = {"a file of weights", "the program is the .pdmodel, .json or __model__ file beside it"},
    [PT_CONTENT_ZIP] = {"a zip archive (such as an .npz or a PyTorch file)", NULL},
    [PT_CONTENT_NPY] = {"a NumPy array", NULL},
    [PT_CONTENT_JSON] = {"some other JSON", NULL},
    [PT_CONTENT_LFS_POINTER] = {"a Git LFS pointer", "run `git lfs pull` to fetch the real file"},
    [PT_CONTENT_PICKLE] = {"a Python pickle (as .pdparams files are)",
                           "a checkpoint holds only weights: name its program with --in, and it with --params"},
    [PT_CONTENT_ONNX] = {"an ONNX model", "X2Paddle converts ONNX models to Paddle's format"},
    [PT_CONTENT_SAFETENSORS] = {"a safetensors file", NULL},
    [PT_CONTENT_GZIP] = {"a gzip archive", "unpack it first"},
    [PT_CONTENT_TAR] = {"a tar archive", "unpack it first"},
    [PT_CONTENT_HTML] = {"a web page or XML", "a download may have saved the page instead of the file"},
    [PT_CONTENT_UTF16] = {"UTF-16 text", "save it as UTF-8"},
};

enum { VARINT_GOES_ON = 0x80, FIELD_1_NUMBER = 0x08, FIELD_1_MESSAGE = 0x0a, FIELD_2_NUMBER = 0x10, NEWEST_ONNX = 32 };

/* Block 0 comes first, and starts with its index and then its parent's. */
static bool is_program_desc(pt_bytes bytes) {
    static const uint8_t block_start[] = {FIELD_1_NUMBER, 0, FIELD_2_NUMBER};
    size_t at = 1;
    while (at < bytes.count && (bytes.at[at] & VARINT_GOES_ON))
        at++;
    return bytes.at[0] == FIELD_1_MESSAGE && ++at < bytes.count &&
           pt_bytes_start_with((pt_bytes){bytes.at + at, bytes.count - at}, block_start, sizeof block_start);
}

/* Skips white space, and the comments that may open the text form. */
static pt_bytes first_word(pt_bytes bytes) {
    bool in_comment = false;
    for (bytes = pt_without_byte_order_mark(bytes); bytes.count; bytes.at++, bytes.count--) {
        in_comment = *bytes.at == '#' || (in_comment && *bytes.at != '\n' && *bytes.at != '\r');
        if (!in_comment && !isspace(*bytes.at))
            break;
    }
    return bytes;
}

static pt_content content_of_text(pt_bytes text) {
    static const char pir_key[] = "\"base_code\"";
    if (PT_BYTES_START_WITH(text, "{"))
        return memmem(text.at, text.count, pir_key, sizeof pir_key - 1) ? PT_CONTENT_PIR : PT_CONTENT_JSON;
    if (PT_BYTES_START_WITH(text, "progtool"))
        return PT_CONTENT_TEXT;
    return PT_BYTES_START_WITH(text, "<") ? PT_CONTENT_HTML : PT_CONTENT_UNKNOWN;
}

pt_content pt_content_of(pt_bytes bytes) {
    if (!bytes.count)
        return PT_CONTENT_EMPTY;
    if (is_program_desc(bytes))
        return PT_CONTENT_PROGRAM_DESC;
    for (const signature *s = signatures; s < signatures + PT_COUNT(signatures); s++)
        if (bytes.count >= s->offset + s->count && memcmp(bytes.at + s->offset, s->bytes, s->count) == 0)
            return s->content;
    if (bytes.count > 2 && bytes.at[0] == FIELD_1_NUMBER && bytes.at[1] < NEWEST_ONNX) /* its ir_version */
        return PT_CONTENT_ONNX;
    return content_of_text(first_word(bytes));
}

pt_content pt_content_of_file(pt_arena *scratch, const char *path) {
    pt_arena *arena = pt_arena_new(scratch);
    pt_bytes bytes;
    pt_error ignored;
    bool readable = pt_path_is_file(path) && pt_file_read(arena, path, &bytes, &ignored);
    pt_content content = readable ? pt_content_of(bytes) : PT_CONTENT_UNKNOWN;
    pt_arena_free(arena);
    return content;
}

bool pt_refuse_content(pt_content content, const char *wanted, pt_error *error) {
    const struct description *found = &descriptions[content];
    if (!found->noun)
        return pt_fail(error, "it is not %s", wanted);
    pt_error_set(error, PT_FAILED, "it is %s, not %s", found->noun, wanted);
    if (found->hint)
        pt_error_hint(error, "%s", found->hint);
    return false;
}
