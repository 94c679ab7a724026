#include "kernels/isa.h"

#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

static pt_isa processor_isa(void) {
#ifdef __x86_64__
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) /* F16C is older than either */
        return PT_ISA_PORTABLE;
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                   __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")
               ? PT_ISA_AVX512
               : PT_ISA_AVX2;
#else
    return PT_ISA_PORTABLE;
#endif
}

static bool processor_has_vnni(pt_isa isa) {
#ifdef __x86_64__
    enum { FEATURES = 7 };
    unsigned eax, ebx, ecx, edx;
    if (isa == PT_ISA_AVX512)
        return __builtin_cpu_supports("avx512vnni");
    return isa == PT_ISA_AVX2 && __get_cpuid_count(FEATURES, 1, &eax, &ebx, &ecx, &edx) && eax & bit_AVXVNNI;
#else
    return false;
#endif
}

/* Set once, while the library loads. */
static pt_isa best_isa;
static bool has_vnni;

__attribute__((constructor)) static void choose_isa(void) {
    static const char *const names[PT_ISA_COUNT] = {"portable", "avx2", "avx512"};
    const char *limit = getenv("PROGTOOL_ISA");
    best_isa = processor_isa();
    has_vnni = processor_has_vnni(best_isa);
    for (pt_isa isa = PT_ISA_PORTABLE; limit && isa <= best_isa; isa++)
        if (strcmp(limit, names[isa]) == 0) {
            best_isa = isa;
            has_vnni = false;
        }
}

pt_isa pt_best_isa(void) {
    return best_isa;
}

bool pt_has_vnni(void) {
    return has_vnni;
}
