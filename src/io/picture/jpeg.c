#include "io/file.h"
#include "io/picture/decoders.h"

#include <setjmp.h>
#include <stdio.h>

#include <jerror.h>
#include <jpeglib.h>

#define EXIF_HEADING "Exif\0\0"

typedef struct codec {
    union { /* first, so that the handlers find the rest */
        struct jpeg_common_struct common;
        struct jpeg_decompress_struct reader;
        struct jpeg_compress_struct writer;
    };
    struct jpeg_error_mgr errors;
    jmp_buf escape;
    unsigned char *written;
    unsigned long written_count;
} codec;

static _Noreturn void give_up(j_common_ptr jpeg) {
    longjmp(((codec *)jpeg)->escape, 1);
}

/* Most warnings are about harmless oddities. This one says that data is missing, which would show as grey. */
static void take_warning(j_common_ptr jpeg, int level) {
    if (jpeg->err->msg_code == JWRN_HIT_MARKER)
        give_up(jpeg);
}

static void close_codec(void *jpeg) {
    jpeg_destroy(jpeg);
}

static codec *new_codec(pt_arena *arena) {
    codec *state = PT_NEW(arena, codec);
    state->common.err = jpeg_std_error(&state->errors);
    state->errors.error_exit = give_up;
    state->errors.emit_message = take_warning;
    pt_defer(arena, close_codec, &state->common);
    return state;
}

/* Files hold CMYK inverted. */
static void take_inks(uint8_t *rgb, const uint8_t *inks, int64_t width) {
    for (int64_t x = 0; x < width; x++, inks += 4)
        for (int channel = 0; channel < PT_CHANNELS; channel++)
            *rgb++ = (uint8_t)(inks[3] - ((255 - inks[channel]) * inks[3] >> 8));
}

static bool decode(pt_decoding *d, j_decompress_ptr jpeg) {
    jpeg_create_decompress(jpeg);
    jpeg_mem_src(jpeg, d->bytes.at, d->bytes.count);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(jpeg, TRUE);
    const size_t skipped = sizeof EXIF_HEADING - 1;
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker && !d->exif.count; marker = marker->next)
        if (PT_BYTES_START_WITH(((pt_bytes){marker->data, marker->data_length}), EXIF_HEADING))
            d->exif = (pt_bytes){marker->data + skipped, marker->data_length - skipped};
    if (!pt_picture_new(d->arena, jpeg->image_height, jpeg->image_width, true, &d->picture, d->error))
        return false;
    uint8_t *inks = jpeg->num_components == 4 ? pt_allocate(d->arena, jpeg->image_width, 4) : NULL;
    jpeg->out_color_space = inks ? JCS_CMYK : JCS_RGB;
    jpeg_start_decompress(jpeg);
    for (int64_t y = 0; y < d->picture.height; y++) {
        uint8_t *row = d->picture.bytes + y * d->picture.width * PT_CHANNELS;
        jpeg_read_scanlines(jpeg, inks ? &inks : &row, 1);
        if (inks)
            take_inks(row, inks, d->picture.width);
    }
    return true;
}

bool pt_decode_jpeg(pt_decoding *d) {
    codec *const state = new_codec(d->arena);
    if (!setjmp(state->escape))
        return decode(d, &state->reader);
    if (state->errors.msg_code == JERR_OUT_OF_MEMORY)
        pt_exhausted(d->arena);
    char cause[JMSG_LENGTH_MAX];
    state->errors.format_message(&state->common, cause);
    return pt_fail(d->error, "this JPEG cannot be read: %s", cause);
}

/* With room for the worst case, libjpeg needs no buffer of its own. */
static void encode(codec *state, const pt_picture *picture) {
    struct jpeg_compress_struct *jpeg = &state->writer;
    jpeg_create_compress(jpeg);
    jpeg_mem_dest(jpeg, &state->written, &state->written_count);
    jpeg->image_width = (JDIMENSION)picture->width;
    jpeg->image_height = (JDIMENSION)picture->height;
    jpeg->input_components = PT_CHANNELS;
    jpeg->in_color_space = JCS_RGB;
    jpeg_set_defaults(jpeg);
    jpeg_start_compress(jpeg, TRUE);
    for (int64_t y = 0; y < picture->height; y++)
        jpeg_write_scanlines(jpeg, &(JSAMPROW){picture->bytes + y * picture->width * PT_CHANNELS}, 1);
    jpeg_finish_compress(jpeg);
}

pt_bytes pt_picture_as_jpeg(pt_arena *arena, const pt_picture *picture) {
    enum { BLOCK = 16, HEADERS = 2048 };
    codec *const state = new_codec(arena);
    state->written_count =
        (unsigned long)((picture->height + BLOCK) * (picture->width + BLOCK) * PT_CHANNELS + HEADERS);
    state->written = pt_allocate(arena, state->written_count, 1);
    if (setjmp(state->escape))
        pt_exhausted(arena);
    encode(state, picture);
    return (pt_bytes){state->written, state->written_count};
}
