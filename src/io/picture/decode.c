#include "io/file.h"
#include "io/picture/decoders.h"

#include <libexif/exif-data.h>

bool pt_picture_new(pt_arena *arena, double height, double width, bool of_bytes, pt_picture *out, pt_error *error) {
    if (!(height >= 1 && width >= 1))
        return pt_fail(error, "a picture of %.0fx%.0f has no pixel", width, height);
    if (height * width > (double)PT_MOST_PIXELS)
        return pt_fail(error, "a picture of %.0fx%.0f is beyond the limit of %lld pixels", width, height,
                       (long long)PT_MOST_PIXELS);
    size_t count = (size_t)(height * width) * PT_CHANNELS;
    *out = (pt_picture){(int64_t)height, (int64_t)width, of_bytes ? PT_ARRAY(arena, uint8_t, count) : NULL,
                        of_bytes ? NULL : PT_ARRAY(arena, float, count)};
    return true;
}

typedef struct format {
    const char *name;
    bool (*decode)(pt_decoding *d); /* NULL for one that is only recognised */
    const char *start;              /* `?` stands for any byte */
    size_t length;
} format;

#define FORMAT(name, decode, start) \
    { name, decode, start, sizeof(start) - 1 }

static const format formats[] = {
    FORMAT("JPEG", pt_decode_jpeg, "\xff\xd8\xff"),
    FORMAT("PNG", pt_decode_png, "\x89PNG\r\n\x1a\n"),
    FORMAT("BMP", pt_decode_bmp, "BM?????????????\0\0\0"),
    FORMAT("WebP", NULL, "RIFF????WEBP"),
    FORMAT("TIFF", NULL, "II*\0"),
    FORMAT("TIFF", NULL, "MM\0*"),
    FORMAT("HEIC", NULL, "????ftyphei"),
    FORMAT("AVIF", NULL, "????ftypavif"),
};

static const format *format_of(pt_bytes bytes) {
    for (const format *f = formats; f < formats + PT_COUNT(formats); f++) {
        size_t i = 0;
        while (i < f->length && i < bytes.count && (f->start[i] == '?' || (uint8_t)f->start[i] == bytes.at[i]))
            i++;
        if (i == f->length)
            return f;
    }
    return NULL;
}

bool pt_is_picture(pt_bytes bytes) {
    return format_of(bytes);
}

/* From 1 to 8, as EXIF numbers them. */
static int orientation_of(pt_arena *arena, pt_bytes tiff) {
    pt_text block = {.arena = arena};
    pt_text_append(&block, "Exif\0\0", sizeof "Exif\0");
    pt_text_append(&block, tiff.at, PT_MIN(tiff.count, UINT16_MAX));
    ExifData *exif = exif_data_new_from_data((const unsigned char *)block.at, (unsigned)block.count);
    if (!exif)
        pt_exhausted(arena);
    const ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    int orientation = entry && entry->size >= 2 ? exif_get_short(entry->data, exif_data_get_byte_order(exif)) : 1;
    exif_data_unref(exif);
    return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

static bool set_upright(pt_arena *arena, const pt_picture *stored, int orientation, pt_picture *out, pt_error *error) {
    static const struct {
        bool transposes, mirrors_rows, mirrors_columns; /* of the stored picture */
    } moves[] = {{0, 0, 0}, {0, 0, 1}, {0, 1, 1}, {0, 1, 0}, {1, 0, 0}, {1, 1, 0}, {1, 1, 1}, {1, 0, 1}};
    const __typeof__(*moves) move = moves[orientation - 1];
    const int64_t height = stored->height, width = stored->width;
    if (!pt_picture_new(arena, (double)(move.transposes ? width : height), (double)(move.transposes ? height : width),
                        true, out, error))
        return false;
    for (int64_t y = 0; y < height; y++) {
        for (int64_t x = 0; x < width; x++) {
            int64_t row = move.mirrors_rows ? height - 1 - y : y, column = move.mirrors_columns ? width - 1 - x : x;
            int64_t place = move.transposes ? column * height + row : row * width + column;
            memcpy(out->bytes + place * PT_CHANNELS, stored->bytes + (y * width + x) * PT_CHANNELS, PT_CHANNELS);
        }
    }
    return true;
}

bool pt_picture_decode(pt_arena *arena, pt_bytes bytes, pt_picture *out, pt_error *error) {
    const format *f = format_of(bytes);
    if (!f)
        return pt_fail(error, "it is not a JPEG, PNG or BMP picture");
    if (!f->decode)
        return pt_fail(error, "this picture is in %s; convert it to JPEG, PNG or BMP", f->name);
    pt_decoding d = {.arena = pt_arena_new(arena), .bytes = bytes, .error = error};
    if (!f->decode(&d))
        return false;
    int orientation = d.exif.count ? orientation_of(d.arena, d.exif) : 1;
    *out = d.picture;
    if (orientation == 1)
        return true;
    bool done = set_upright(arena, &d.picture, orientation, out, error);
    pt_arena_free(d.arena);
    return done;
}
