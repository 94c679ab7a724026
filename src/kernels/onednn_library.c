#ifdef ONEDNN_FOLDER

#include "kernels/onednn_library.h"

#include <dlfcn.h>
#include <omp.h>

#define SONAME "libdnnl.so.3"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>

/* GCC 12's sanitizer guesses the bounds of a loaded library's thread-local data, at times wrongly, and its leak check
 * then crashes. */
// NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizer sets this name
__attribute__((weak, visibility("default"))) const char *__asan_default_options(void) {
    return "intercept_tls_get_addr=0";
}
#endif

/* It is never unloaded, since threads that outlive a handle hold its thread-local objects. */
static void *load(int flags) {
    flags |= RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE;
    void *library = dlopen(ONEDNN_FOLDER "/" SONAME, flags);
    return library ? library : dlopen(SONAME, flags);
}

/* A second OpenMP runtime would have threads of its own, which ignore our count and compete with ours. */
static bool shares_our_threads(void *first_searched, void *library) {
    void *theirs = dlsym(first_searched, "omp_get_max_threads");
    return (theirs ? theirs : dlsym(library, "omp_get_max_threads")) == (void *)omp_get_max_threads;
}

static bool find_functions(pt_dnnl *dnnl, void *library) {
    int missing = 0;
#define FIND(name)                              \
    dnnl->name = dlsym(library, "dnnl_" #name); \
    missing += !dnnl->name;
    PT_DNNL_FUNCTIONS(FIND)
#undef FIND
    return !missing;
}

static bool bind_library(pt_dnnl *dnnl) {
    void *process = dlopen(NULL, RTLD_NOW);
    if (!process)
        return false;
    /* oneDNN calls its own public functions, and must not get those of another copy, such as Paddle's. Sanitizers
     * refuse the flag that prevents this, so it is used only where needed. */
    bool has_rival = dlsym(process, "dnnl_version");
    void *library = load(has_rival ? RTLD_DEEPBIND : 0);
    bool suits = library && find_functions(dnnl, library) && dnnl->version()->major == DNNL_VERSION_MAJOR &&
                 dnnl->version()->cpu_runtime == DNNL_RUNTIME_OMP &&
                 shares_our_threads(has_rival ? library : process, library);
    if (library)
        dlclose(library);
    dlclose(process);
    return suits;
}

/* oneDNN's own scratchpad would tie a primitive to the thread that made it. */
bool pt_dnnl_open(pt_dnnl *dnnl) {
    return bind_library(dnnl) && dnnl->engine_create(&dnnl->engine, dnnl_cpu, 0) == dnnl_success &&
           dnnl->stream_create(&dnnl->stream, dnnl->engine, dnnl_stream_default_flags) == dnnl_success &&
           dnnl->primitive_attr_create(&dnnl->attributes) == dnnl_success &&
           dnnl->primitive_attr_set_fpmath_mode(dnnl->attributes, dnnl_fpmath_mode_strict) == dnnl_success &&
           dnnl->primitive_attr_set_scratchpad_mode(dnnl->attributes, dnnl_scratchpad_mode_user) == dnnl_success;
}

void pt_dnnl_close(pt_dnnl *dnnl) {
    if (dnnl->attributes)
        dnnl->primitive_attr_destroy(dnnl->attributes);
    if (dnnl->stream)
        dnnl->stream_destroy(dnnl->stream);
    if (dnnl->engine)
        dnnl->engine_destroy(dnnl->engine);
}

pt_dnnl_layout pt_dnnl_describe(const pt_dnnl *dnnl, const pt_dnnl_array *array, dnnl_memory_desc_t *storage) {
    dnnl_status_t status =
        dnnl->memory_desc_create_with_tag(storage, array->rank, array->dims, array->type, array->order);
    return status == dnnl_success ? *storage : NULL;
}

void pt_dnnl_forget(const pt_dnnl *dnnl, dnnl_memory_desc_t *storage) {
    if (*storage)
        dnnl->memory_desc_destroy(*storage);
}

static dnnl_status_t choose(const pt_dnnl *dnnl, const pt_dnnl_problem *p, pt_dnnl_layout source, pt_dnnl_layout weight,
                            pt_dnnl_layout result, dnnl_primitive_desc_t *choice) {
    if (p->source.rank == 2)
        return dnnl->matmul_primitive_desc_create(choice, dnnl->engine, source, weight, NULL, result, dnnl->attributes);
    return dnnl->convolution_forward_primitive_desc_create(
        choice, dnnl->engine, dnnl_forward_inference, dnnl_convolution_direct, source, weight, NULL, result, p->strides,
        p->gaps, p->padding, p->padding_after, dnnl->attributes);
}

dnnl_primitive_desc_t pt_dnnl_choose(const pt_dnnl *dnnl, const pt_dnnl_problem *problem) {
    pt_dnnl_array free_weight = problem->weight;
    free_weight.order = dnnl_format_tag_any;
    dnnl_memory_desc_t storage[3] = {0};
    pt_dnnl_layout source = pt_dnnl_describe(dnnl, &problem->source, &storage[0]);
    pt_dnnl_layout weight = pt_dnnl_describe(dnnl, &free_weight, &storage[1]);
    pt_dnnl_layout result = pt_dnnl_describe(dnnl, &problem->result, &storage[2]);
    dnnl_primitive_desc_t choice = NULL;
    bool found = source && weight && result && choose(dnnl, problem, source, weight, result, &choice) == dnnl_success;
    for (int i = 0; i < 3; i++)
        pt_dnnl_forget(dnnl, &storage[i]);
    return found ? choice : NULL;
}

#endif
