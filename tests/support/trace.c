/* Where the environment asks for it, a test prints the type of each op that it runs. test_coverage reads that. */
#include "ops/call.h"

#include <stdio.h>
#include <stdlib.h>

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker's --wrap sets these names
bool __real_pt_call_run(pt_call *call), __wrap_pt_call_run(pt_call *call);

bool __wrap_pt_call_run(pt_call *call) {
    bool done = __real_pt_call_run(call);
    if (done && getenv("PROGTOOL_TEST_TRACE"))
        printf("\nran %s\n", call->def->type);
    return done;
}
// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)
