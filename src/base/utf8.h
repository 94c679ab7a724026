#ifndef PT_BASE_UTF8_H
#define PT_BASE_UTF8_H

#include <stddef.h>
#include <stdint.h>

/* The length of the character that these bytes start with, or 0 if they start with no well-formed one. */
static inline size_t pt_utf8_length(const char *bytes, size_t count) {
    static const uint32_t least_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *at = (const unsigned char *)bytes;
    if (at[0] < 0x80)
        return 1;
    size_t length = at[0] >= 0xf8 ? 0 : at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : at[0] >= 0xc0 ? 2 : 0;
    if (!length || length > count)
        return 0;
    uint32_t point = at[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (at[i] & 0x3fU);
    }
    int is_surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < least_of_length[length] || point > 0x10ffff || is_surrogate ? 0 : length;
}

/* The same, but also 0 for a control character, which could drive a terminal. */
static inline size_t pt_printable_length(const char *bytes, size_t count) {
    const unsigned char *at = (const unsigned char *)bytes;
    size_t length = pt_utf8_length(bytes, count);
    return (length == 1 && (at[0] < ' ' || at[0] == 0x7f)) || (length == 2 && at[0] == 0xc2 && at[1] < 0xa0) ? 0
                                                                                                             : length;
}

#endif
