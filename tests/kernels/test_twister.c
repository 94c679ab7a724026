#include "kernels/dropout.h"
#include "kernels/twister.h"
#include "support/testing.h"

/* The C++ standard states this value of std::mt19937_64. */
static void the_ten_thousandth_number(void **state) {
    pt_twister twister;
    pt_twister_seed(&twister, 5489);
    for (int i = 1; i < 10000; i++)
        pt_twister_next(&twister);
    assert_true(pt_twister_next(&twister) == 9981545732273789042U);
}

static void dropout_keeps_where_a_uniform_number_reaches_the_rate(void **state) {
    enum { COUNT = 1000, SEED = 7 };
    pt_twister twister;
    pt_twister_seed(&twister, SEED);
    const double first = pt_twister_float(&twister), rates[] = {0, 1e-300, 0.1, first, 0.999, 1};
    for (size_t index = 0; index < PT_COUNT(rates); index++) {
        uint8_t mask[COUNT];
        pt_dropout_draw((pt_dropout){.rate = rates[index]}, SEED, mask, COUNT);
        pt_twister_seed(&twister, SEED);
        for (int i = 0; i < COUNT; i++)
            assert_int_equal(mask[i], pt_twister_float(&twister) >= (float)rates[index]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_ten_thousandth_number),
        TEST(dropout_keeps_where_a_uniform_number_reaches_the_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
