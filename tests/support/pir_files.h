/* Writing small PIR files by hand, and taking programs through PIR. */
#ifndef PT_TESTS_PIR_FILES_H
#define PT_TESTS_PIR_FILES_H

#include "support/programs.h"

/* Pieces of PIR, with ' for ". */
#define TENSOR(element, dims) "{'#':'0.t_dtensor','D':[{'#':'0.t_" element "'}," dims ",'NCHW',[],0]}"
#define ROW TENSOR("f32", "[5]")
#define ONE TENSOR("f32", "[1]")
#define ATTR(name, kind, data) "{'N':'" name "','AT':{'#':'" kind "','D':" data "}}"
#define ITEM(kind, data) "{'#':'0.a_" kind "','D':" #data "}"
#define USE(id) "{'%':" #id "}"
#define DEF(id, type) "{'%':" #id ",'TT':" type "}"
#define OP(name, operands, attrs, results) "{'#':'" name "','I':[" operands "],'A':[" attrs "],'O':[" results "]},"
#define DTYPE(name) ATTR("dtype", "1.a_dtype", "'" name "'")
#define DATA(id, name, type) OP("1.data", "", ATTR("name", "0.a_str", "'" name "'"), DEF(id, type))
#define FULL(id, value)                                                                                              \
    OP("1.full", "", ATTR("shape", "1.a_intarray", "[1]") "," ATTR("value", "0.a_f64", #value) "," DTYPE("float32"), \
       DEF(id, ONE))
#define INT_ARRAY(id, value)                                                                              \
    OP("1.full_int_array", "", ATTR("value", "0.a_array", "[" ITEM("i64", value) "]") "," DTYPE("int64"), \
       DEF(id, TENSOR("i64", "[1]")))
#define FETCH(id, name, col) \
    OP("1.fetch", USE(id), ATTR("name", "0.a_str", "'" name "'") "," ATTR("col", "0.a_i32", #col), DEF(9##col##9, ROW))
#define FLAG TENSOR("bool", "[1]")

pt_bytes pir_file(pt_arena *arena, const char *ops);
pt_program *read_pir(pt_arena *arena, pt_bytes json);
pt_bytes pir_of(const pt_program *program);
const char *pir_text(const pt_program *program);
pt_program *there_and_back(const pt_program *program);
void assert_gives(pt_program *program, pt_floats x, const char *output, pt_floats expected);

#endif
