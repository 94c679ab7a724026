/* The C interface as it was released. Only add to this file: a change to a line breaks users' programs. */
#include "progtool/builder.h"
#include "progtool/nested.h"
#include "progtool/train.h"

#define FUNCTION(result, name, ...) _Static_assert(_Generic(&(name), result(*)(__VA_ARGS__) : 1, default : 0), #name)
#define VALUE(name, value) _Static_assert((name) == (value), #name)
#define SIZE(name) _Static_assert(sizeof(pt_##name) == sizeof(struct name), #name)
#define MEMBER(name, member)                                                                 \
    _Static_assert(offsetof(pt_##name, member) == offsetof(struct name, member) &&           \
                       __builtin_types_compatible_p(__typeof__(((pt_##name *)0)->member),    \
                                                    __typeof__(((struct name *)0)->member)), \
                   #name "." #member)

VALUE(PT_NO_DTYPE, -1);
VALUE(PT_BOOL, 0);
VALUE(PT_INT16, 1);
VALUE(PT_INT32, 2);
VALUE(PT_INT64, 3);
VALUE(PT_FP16, 4);
VALUE(PT_FP32, 5);
VALUE(PT_FP64, 6);
VALUE(PT_UINT8, 20);
VALUE(PT_INT8, 21);
VALUE(PT_BF16, 22);
VALUE(PT_COMPLEX64, 23);
VALUE(PT_COMPLEX128, 24);
VALUE(PT_PER_TENSOR, 0);
VALUE(PT_PER_CHANNEL, 1);
VALUE(PT_OK, 0);
VALUE(PT_FAILED, 1);
VALUE(PT_MISUSED, 2);
VALUE(PT_NO_MEMORY, 3);
VALUE(PT_SETTING_INTS, 0);
VALUE(PT_SETTING_FLOATS, 1);
VALUE(PT_SETTING_STRINGS, 2);
VALUE(PT_SETTING_INPUTS, 3);
VALUE(PT_SETTING_OUTPUTS, 4);
VALUE(PT_SETTING_OVERWRITES, 5);

struct quantization {
    pt_quantization_scheme scheme;
    int axis;
    double largest_level;
    size_t count;
    const double *scales;
    const double *zero_points;
};
MEMBER(quantization, scheme);
MEMBER(quantization, axis);
MEMBER(quantization, largest_level);
MEMBER(quantization, count);
MEMBER(quantization, scales);
MEMBER(quantization, zero_points);

struct error {
    pt_status status;
    char message[2048];
    char hint[256];
};
SIZE(error);
MEMBER(error, status);
MEMBER(error, message);
MEMBER(error, hint);

struct option_def {
    const char *key;
    const char *value;
    const char *help;
};
SIZE(option_def);
MEMBER(option_def, key);
MEMBER(option_def, value);
MEMBER(option_def, help);

struct component_list {
    pt_dtype dtype;
    size_t count;
    int rank;
    const int64_t *dims;
    const void *const *data;
    int ragged_rank;
};
SIZE(component_list);
MEMBER(component_list, dtype);
MEMBER(component_list, count);
MEMBER(component_list, rank);
MEMBER(component_list, dims);
MEMBER(component_list, data);
MEMBER(component_list, ragged_rank);

struct training {
    const char *path;
    const pt_values *const *batches;
    size_t batch_count;
    bool (*after_step)(void *context, int64_t step, double loss);
    void *context;
};
SIZE(training);
MEMBER(training, path);
MEMBER(training, batches);
MEMBER(training, batch_count);
MEMBER(training, after_step);
MEMBER(training, context);

struct setting {
    const char *name;
    pt_setting_kind kind;
    size_t count;
    const void *items;
};
SIZE(setting);
MEMBER(setting, name);
MEMBER(setting, kind);
MEMBER(setting, count);
MEMBER(setting, items);

FUNCTION(const char *, pt_version, void);
FUNCTION(pt_report *, pt_report_new, pt_error *);
FUNCTION(void, pt_report_free, pt_report *);
FUNCTION(void, pt_report_on_progress, pt_report *, void (*)(void *, const char *, size_t, size_t), void *);
FUNCTION(const char *, pt_report_text, const pt_report *);
FUNCTION(const char *, pt_report_json, pt_report *);
FUNCTION(pt_model *, pt_model_open, const char *, const char *, pt_error *);
FUNCTION(pt_model *, pt_model_open_memory, const void *, size_t, const void *, size_t, pt_error *);
FUNCTION(void, pt_model_free, pt_model *);
FUNCTION(bool, pt_file_seems_program, const char *, bool *, pt_error *);
FUNCTION(const char *, pt_model_path, const pt_model *);
FUNCTION(const char *, pt_model_params_path, const pt_model *);
FUNCTION(const char *, pt_model_derived_path, pt_model *, const char *, pt_error *);
FUNCTION(bool, pt_model_write, pt_model *, const char *, pt_report *, pt_error *);
FUNCTION(bool, pt_model_describe, pt_model *, pt_report *, pt_error *);
FUNCTION(bool, pt_model_show, pt_model *, const char *const *, pt_report *, pt_error *);
FUNCTION(const pt_option_def *, pt_show_options, void);
FUNCTION(bool, pt_model_check, pt_model *, const char *const *, pt_report *, pt_error *);
FUNCTION(const pt_option_def *, pt_check_options, void);
FUNCTION(bool, pt_model_rewrite, pt_model *, const char *, const char *const *, pt_report *, pt_error *);
FUNCTION(const pt_option_def *, pt_rewrite_options, void);
FUNCTION(const char *, pt_pass_name, size_t);
FUNCTION(const char *, pt_pass_summary, size_t);
FUNCTION(const pt_option_def *, pt_pass_options, size_t);
FUNCTION(pt_values *, pt_values_new, pt_error *);
FUNCTION(pt_values *, pt_values_read, const char *, pt_error *);
FUNCTION(bool, pt_values_write, const pt_values *, const char *, pt_error *);
FUNCTION(void, pt_values_free, pt_values *);
FUNCTION(bool, pt_values_set, pt_values *, const char *, pt_dtype, int, const int64_t *, const void *, pt_error *);
FUNCTION(bool, pt_values_nest, pt_values *, const char *, const int64_t *, size_t, pt_error *);
FUNCTION(const pt_value *, pt_values_at, const pt_values *, size_t);
FUNCTION(const pt_value *, pt_values_find, const pt_values *, const char *);
FUNCTION(const char *, pt_value_name, const pt_value *);
FUNCTION(pt_dtype, pt_value_dtype, const pt_value *);
FUNCTION(int, pt_value_rank, const pt_value *);
FUNCTION(const int64_t *, pt_value_dims, const pt_value *);
FUNCTION(const void *, pt_value_data, const pt_value *);
FUNCTION(const int64_t *, pt_value_offsets, const pt_value *, size_t, size_t *);
FUNCTION(const pt_quantization *, pt_value_quantization, const pt_value *);
FUNCTION(pt_runner *, pt_runner_new, pt_model *, pt_error *);
FUNCTION(void, pt_runner_free, pt_runner *);
FUNCTION(const pt_values *, pt_runner_run, pt_runner *, const pt_values *, const char *const *, pt_report *,
         pt_error *);
FUNCTION(const pt_option_def *, pt_run_options, void);
FUNCTION(bool, pt_model_compare, pt_model *, pt_model *, const pt_values *, const char *const *, pt_report *,
         pt_error *);
FUNCTION(const pt_option_def *, pt_compare_options, void);
FUNCTION(bool, pt_values_set_nested, pt_values *, const char *, const pt_component_list *, pt_error *);
FUNCTION(bool, pt_values_set_padded, pt_values *, const char *, const pt_value *, double, pt_error *);
FUNCTION(bool, pt_values_set_unpadded, pt_values *, const char *, const pt_value *, const int64_t *, int, pt_error *);
FUNCTION(int, pt_value_ragged_rank, const pt_value *);
FUNCTION(int, pt_value_component_rank, const pt_value *);
FUNCTION(size_t, pt_value_component_count, const pt_value *);
FUNCTION(const void *, pt_value_component, const pt_value *, size_t, int64_t *);
FUNCTION(bool, pt_value_size, const pt_value *, int, int64_t *, pt_error *);
FUNCTION(bool, pt_model_initialize, pt_model *, pt_model *, const char *const *, pt_error *);
FUNCTION(pt_values *, pt_model_train, pt_model *, const pt_training *, const char *const *, pt_report *, pt_error *);
FUNCTION(const pt_option_def *, pt_train_options, void);
FUNCTION(pt_net *, pt_net_new, pt_error *);
FUNCTION(pt_net *, pt_net_new_eager, const pt_values *, pt_error *);
FUNCTION(void, pt_net_free, pt_net *);
FUNCTION(bool, pt_net_check, const pt_net *, pt_error *);
FUNCTION(pt_model *, pt_net_finish, pt_net *, pt_error *);
FUNCTION(pt_term *, pt_net_input, pt_net *, const char *, pt_dtype, int, const int64_t *);
FUNCTION(pt_term *, pt_net_weight, pt_net *, const char *, pt_dtype, int, const int64_t *, const void *);
FUNCTION(pt_term *, pt_net_output, pt_net *, const char *, pt_term *);
FUNCTION(pt_dtype, pt_term_dtype, const pt_term *);
FUNCTION(int, pt_term_rank, const pt_term *);
FUNCTION(const int64_t *, pt_term_dims, const pt_term *);
FUNCTION(const pt_value *, pt_term_value, const pt_term *);
FUNCTION(void, pt_autocast_begin, pt_net *, const char *const *);
FUNCTION(void, pt_autocast_end, pt_net *);
FUNCTION(const pt_option_def *, pt_autocast_options, void);
FUNCTION(pt_term *, pt_net_apply, pt_net *, const char *, const pt_setting *, const pt_setting *);
