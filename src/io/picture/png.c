#include "io/picture/decoders.h"

#include <png.h>
#include <string.h>

typedef struct decoder {
    png_structp png;
    png_infop info;
    pt_bytes rest;
} decoder;

static _Noreturn void give_up(png_structp png, png_const_charp cause) {
    pt_error_set(png_get_error_ptr(png), PT_FAILED, "this PNG cannot be read: %s", cause);
    png_longjmp(png, 1);
}

static void ignore_warning(png_structp png, png_const_charp warning) {}

static void read_bytes(png_structp png, png_bytep out, size_t count) {
    pt_bytes *rest = png_get_io_ptr(png);
    if (count > rest->count)
        png_error(png, "it is cut short");
    memcpy(out, rest->at, count);
    *rest = (pt_bytes){rest->at + count, rest->count - count};
}

static void close_decoder(void *resource) {
    decoder *state = resource;
    png_destroy_read_struct(&state->png, &state->info, NULL);
}

static bool decode(pt_decoding *d, png_structp png, png_infop info) {
    png_read_info(png, info);
    if (!pt_picture_new(d->arena, png_get_image_height(png, info), png_get_image_width(png, info), true, &d->picture,
                        d->error))
        return false;
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    while (passes--)
        for (int64_t y = 0; y < d->picture.height; y++)
            png_read_row(png, d->picture.bytes + y * d->picture.width * PT_CHANNELS, NULL);
    png_read_end(png, info);
    png_uint_32 count;
    png_bytep exif;
    if (png_get_eXIf_1(png, info, &count, &exif))
        d->exif = (pt_bytes){exif, count};
    return true;
}

bool pt_decode_png(pt_decoding *d) {
    decoder *const state = pt_duplicate(d->arena, &(decoder){.rest = d->bytes}, 1, sizeof *state);
    pt_defer(d->arena, close_decoder, state);
    state->png = png_create_read_struct(PNG_LIBPNG_VER_STRING, d->error, give_up, ignore_warning);
    state->info = state->png ? png_create_info_struct(state->png) : NULL;
    if (!state->info)
        pt_exhausted(d->arena);
    png_set_read_fn(state->png, &state->rest, read_bytes);
    if (setjmp(png_jmpbuf(state->png)))
        return false;
    return decode(d, state->png, state->info);
}
