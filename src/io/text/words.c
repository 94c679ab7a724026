#include "io/text/words.h"

const pt_spelling pt_var_kind_spellings[] = {
    {"tensor", PT_VAR_TENSOR},
    {"selected_rows", PT_VAR_SELECTED_ROWS},
    {"feed_holder", PT_VAR_FEED_HOLDER},
    {"fetch_holder", PT_VAR_FETCH_HOLDER},
    {"scopes", PT_VAR_STEP_SCOPES},
    {"rank_table", PT_VAR_RANK_TABLE},
    {"array", PT_VAR_TENSOR_ARRAY},
    {"reader", PT_VAR_READER},
    {"raw", PT_VAR_RAW},
    {0},
};

const pt_spelling pt_var_flag_spellings[] = {
    {"persistable", PT_PERSISTABLE},
    {"need_check_feed", PT_NEED_CHECK_FEED},
    {"is_parameter", PT_IS_PARAMETER},
    {"stop_gradient", PT_STOP_GRADIENT},
    {0},
};
