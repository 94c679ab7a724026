/* What the parts of the loader share. */
#ifndef PT_TARGET_READER_H
#define PT_TARGET_READER_H

#include "io/json.h"
#include "target/target.h"

typedef struct pt_target_reader {
    pt_target *target;
    const char *file; /* its path, or the name of one that ships */
    pt_error *error;
} pt_target_reader;

/* One member of an object. `into` is what that object describes. */
typedef struct pt_target_key {
    const char *key;
    bool (*read)(const pt_target_reader *reader, json_t *value, void *into);
} pt_target_key;

/* Reads the members in the order of `keys`, which end with a NULL key, and refuses any other as no setting of `what`.
 */
bool pt_target_read_object(const pt_target_reader *reader, json_t *object, const pt_target_key *keys, const char *what,
                           void *into);
bool pt_target_read_switch(const pt_target_reader *reader, const json_t *value, bool *is_on);
bool pt_target_read_string(const pt_target_reader *reader, const json_t *value, const char **string);
bool pt_target_read_strings(const pt_target_reader *reader, const json_t *list, pt_slot_names *strings);
bool pt_target_read_dtypes(const pt_target_reader *reader, const json_t *list, pt_dtypes *dtypes);
/* Of a table that ships, or of a file beside this one. */
bool pt_target_read_table_text(const pt_target_reader *reader, const char *name, pt_bytes *text);

/* kernels.c */

/* The records that a list of types and globs names. */
bool pt_target_read_ops(const pt_target_reader *reader, const json_t *list, pt_op_def_list *defs);
/* The member "why", which is for people. */
bool pt_target_read_remark(const pt_target_reader *reader, json_t *value, void *into);
bool pt_target_read_table(const pt_target_reader *reader, json_t *value, void *into);
bool pt_target_read_kernels(const pt_target_reader *reader, json_t *value, void *into);

/* fusions.c */

bool pt_target_read_fusions(const pt_target_reader *reader, json_t *value, void *into);

#endif
