#include "io/file.h"
#include "io/picture/decoders.h"

#include <setjmp.h>
#include <stdio.h>

#include <jerror.h>
#include <jpeglib.h>

#define EXIF_HEADING "Exif\0\0"

typedef struct decoder {
    struct jpeg_decompress_struct jpeg; /* first, so that the handlers find the rest */
    struct jpeg_error_mgr errors;
    jmp_buf escape;
} decoder;

static _Noreturn void give_up(j_common_ptr jpeg) {
    longjmp(((decoder *)jpeg)->escape, 1);
}

/* Most warnings are about harmless oddities. This one says that data is missing, which would show as grey. */
static void take_warning(j_common_ptr jpeg, int level) {
    if (jpeg->err->msg_code == JWRN_HIT_MARKER)
        give_up(jpeg);
}

static void close_decoder(void *jpeg) {
    jpeg_destroy_decompress(jpeg);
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
    decoder *const state = PT_NEW(d->arena, decoder);
    state->jpeg.err = jpeg_std_error(&state->errors);
    state->errors.error_exit = give_up;
    state->errors.emit_message = take_warning;
    pt_defer(d->arena, close_decoder, &state->jpeg);
    if (!setjmp(state->escape))
        return decode(d, &state->jpeg);
    if (state->errors.msg_code == JERR_OUT_OF_MEMORY)
        pt_exhausted(d->arena);
    char cause[JMSG_LENGTH_MAX];
    state->errors.format_message((j_common_ptr)&state->jpeg, cause);
    return pt_fail(d->error, "this JPEG cannot be read: %s", cause);
}
