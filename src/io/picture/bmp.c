#include "io/picture/decoders.h"

#include <limits.h>
#include <stb/stb_image.h>
#include <stdlib.h>
#include <string.h>

/* stb would take the rows that are missing for black. */
static bool has_all_rows(pt_bytes bytes, int64_t height, int64_t width) {
    enum { AT_OFFSET = 10, AT_HEADER_SIZE = 14, OLD_HEADER_SIZE = 12, AT_OLD_DEPTH = 24, AT_DEPTH = 28 };
    uint32_t offset;
    if (bytes.count <= AT_DEPTH)
        return false;
    memcpy(&offset, bytes.at + AT_OFFSET, sizeof offset);
    int64_t bits = width * bytes.at[bytes.at[AT_HEADER_SIZE] == OLD_HEADER_SIZE ? AT_OLD_DEPTH : AT_DEPTH];
    return offset + (height - 1) * ((bits + 31) / 32 * 4) + (bits + 7) / 8 <= (int64_t)bytes.count;
}

bool pt_decode_bmp(pt_decoding *d) {
    int count = (int)PT_MIN(d->bytes.count, INT_MAX), width, height, channels;
    if (!stbi_info_from_memory(d->bytes.at, count, &width, &height, &channels))
        return pt_fail(d->error, "this BMP cannot be read: it is compressed or damaged");
    if (!pt_picture_new(d->arena, (double)llabs(height), width, true, &d->picture, d->error))
        return false;
    if (!has_all_rows(d->bytes, d->picture.height, width))
        return pt_fail(d->error, "this BMP cannot be read: it is cut short");
    uint8_t *pixels = stbi_load_from_memory(d->bytes.at, count, &width, &height, &channels, PT_CHANNELS);
    if (!pixels)
        return pt_fail(d->error, "this BMP cannot be read: %s", stbi_failure_reason());
    memcpy(d->picture.bytes, pixels, (size_t)(d->picture.height * d->picture.width * PT_CHANNELS));
    stbi_image_free(pixels);
    return true;
}
