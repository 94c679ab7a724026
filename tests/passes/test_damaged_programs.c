/* Passes also get programs that have errors. They may refuse one, but never crash, and never harm a sound one. */
#include "base/rng.h"
#include "io/text.h"
#include "support/programs.h"

static const char *const lines[] = {
    "conv2d ( Input = x , Filter = w ) -> Output = a { groups = 1 , data_format = NCHW }",
    "batch_norm ( a , s , s2 , m , v ) -> b , m , v , p , p2 { is_test = true , epsilon = 1 , data_layout = NCHW }",
    "cast ( b ) -> d { in_dtype = fp32 , out_dtype = fp64 }",
    "cast ( d ) -> e { in_dtype = fp64 , out_dtype = fp32 }",
    "exp ( k ) -> t",
    "exp ( k ) -> t2",
    "shape ( e ) -> n",
    "reshape2 ( X = e , Shape = n ) -> Out = f",
    "conditional_block ( c , f ) -> f { sub_block = 1 }",
    "sum ( [ f , t , t2 ] ) -> y",
    "output y",
    "block 1 ; relu ( e ) -> f",
};

static const char declarations[] =
    "progtool 1; undeclared ghost; input x: fp32[1, 2, 1, 1]; input c: bool[1]; var list: array fp32[2]\n"
    "weight w: fp32[2, 2, 1, 1]; weight k: fp32[1, 2, 1, 1]; weight s: fp32[2]; weight s2: fp32[2]\n"
    "weight m: fp32[2]; weight v: fp32[2]; var p: fp32[2]; var p2: fp32[2]; var n: int32[4]; var d: fp64[1, 2, 1, 1]\n"
    "var a: fp32[1, 2, 1, 1]; var b: fp32[1, 2, 1, 1]; var e: fp32[1, 2, 1, 1]; var f: fp32[1, 2, 1, 1]\n"
    "var t: fp32[1, 2, 1, 1]; var t2: fp32[1, 2, 1, 1]; var y: fp32[1, 2, 1, 1]\n";

/* Replaces some names and values by others. */
static const char *damaged_text(pt_arena *arena, pt_rng *rng) {
    static const char *const names[] = {"x", "c", "w", "k",    "m",     "a",       "d",  "e",   "f",
                                        "y", "n", "t", "list", "ghost", "@EMPTY@", "[]", "feed"};
    static const char *const values[] = {"0", "1", "2", "-1", "fp16", "true"};
    pt_text text = {.arena = arena};
    pt_text_add(&text, declarations);
    for (size_t i = 0; i < PT_COUNT(lines); i++) {
        bool in_attrs = false;
        const char *before = "";
        for (char *rest = pt_format(arena, "%s", lines[i]); rest;) {
            const char *word = strsep(&rest, " ");
            in_attrs |= pt_equal(word, "{");
            bool is_value = in_attrs && pt_equal(before, "=");
            bool is_name = !in_attrs && strlen(word) <= 2 && word[0] >= 'a' && word[0] <= 'z';
            before = word;
            if ((is_value || is_name) && pt_rng_below(rng, 30) == 0)
                word =
                    is_name ? names[pt_rng_below(rng, PT_COUNT(names))] : values[pt_rng_below(rng, PT_COUNT(values))];
            pt_text_printf(&text, "%s%s", word, rest ? " " : "\n");
        }
    }
    return text.at;
}

static void passes_withstand_damage(void **state) {
    static const char *const pipelines[] = {
        "dead-code",       "merge-repeats", "fold-casts",           "fold-constants",
        "fold-batch-norm", "widen",         "cut{shape=x=?x2x1x1}", "cut{input=e}"};
    pt_rng rng = {3};
    size_t sound = 0, unsound = 0;
    for (size_t round = 0; round < 4000; round++) {
        pt_arena *arena = pt_arena_new(*state);
        const char *text = damaged_text(arena, &rng), *pipeline = pipelines[round % PT_COUNT(pipelines)];
        pt_error error;
        pt_program *program = pt_text_parse(arena, (pt_bytes){(const uint8_t *)text, strlen(text)}, &error);
        if (program) {
            give_random_weights(program, round);
            bool is_sound = !*program_errors(program);
            ++*(is_sound ? &sound : &unsound);
            if (!try_passes(program, pipeline, &error) && is_sound && strstr(error.message, "would leave an error"))
                fail_msg("%s\n%s", error.message, text);
        }
        pt_arena_free(arena);
    }
    assert_true(sound > 500 && unsound > 500);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(passes_withstand_damage)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
