#include "support/pir_files.h"

#include "base/text.h"
#include "io/model_files.h"
#include "io/pir/pir.h"

pt_bytes pir_file(pt_arena *arena, const char *ops) {
    char *text = pt_format(arena,
                           "\xef\xbb\xbf\r\n{ 'program': {'regions': [{'blocks': [{'ops': [%.*s]}]}]},\r\n"
                           "  'base_code': {'version': 4, 'magic': 'pir'} }\r\n",
                           (int)strlen(ops) - 1, ops);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    return (pt_bytes){(const uint8_t *)text, strlen(text)};
}

pt_program *read_pir(pt_arena *arena, pt_bytes json) {
    pt_error error;
    pt_program *program = pt_model_parse(arena, json, NULL, &error);
    assert_done(program, error);
    assert_string_equal(program_errors(program), "");
    return program;
}

pt_bytes pir_of(const pt_program *program) {
    pt_error error;
    pt_bytes json = {0};
    assert_done(pt_pir_print(program->arena, program, &json, &error), error);
    return json;
}

const char *pir_text(const pt_program *program) {
    pt_bytes json = pir_of(program);
    return pt_string(program->arena, (const char *)json.at, json.count);
}

pt_program *there_and_back(const pt_program *program) {
    return read_pir(program->arena, pir_of(program));
}

void assert_gives(pt_program *program, pt_floats x, const char *output, pt_floats expected) {
    pt_named_tensors inputs = NO_INPUTS;
    set_input(&inputs, program, "x", x);
    const pt_tensor *result = run_program(program, inputs, output);
    assert_int_equal(pt_tensor_count(result), expected.count);
    for (size_t i = 0; i < expected.count; i++)
        assert_float_equal(element_at(result, (int64_t)i), expected.at[i], 1e-6);
}
