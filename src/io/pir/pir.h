/* Paddle 3's JSON, translated to and from the one IR by the `pir` column of the op records. */
#ifndef PT_IO_PIR_PIR_H
#define PT_IO_PIR_PIR_H

#include "ir/program.h"

/* An op that no record spells becomes an unknown op, which can only be written as PIR or text. */
pt_program *pt_pir_parse(pt_arena *parent, pt_bytes bytes, pt_error *error);
/* Writes version 1, which every release of Paddle 3 loads. Fails, naming them all, on ops that PIR cannot express. */
bool pt_pir_print(pt_arena *arena, const pt_program *program, pt_bytes *out, pt_error *error);
/* Fails, naming them all, on the ops that pt_pir_parse() could not translate. */
bool pt_pir_check_translated(const pt_program *program, pt_error *error);

#endif
