/* One function for each format. Each gives RGB bytes as the file stores them. */
#ifndef PT_IO_PICTURE_DECODERS_H
#define PT_IO_PICTURE_DECODERS_H

#include "io/picture/picture.h"

typedef struct pt_decoding {
    pt_arena *arena;
    pt_bytes bytes;
    pt_picture picture;
    pt_bytes exif; /* the TIFF structure, if there is one */
    pt_error *error;
} pt_decoding;

bool pt_decode_jpeg(pt_decoding *d);
bool pt_decode_png(pt_decoding *d);
bool pt_decode_bmp(pt_decoding *d);

#endif
