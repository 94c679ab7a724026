/* YAML as a tree, read by libyaml. Scalars stay text until somebody asks for a number. */
#ifndef PT_IO_YAML_H
#define PT_IO_YAML_H

#include "base/vec.h"

typedef enum pt_yaml_kind { PT_YAML_NULL, PT_YAML_SCALAR, PT_YAML_LIST, PT_YAML_MAP } pt_yaml_kind;

typedef struct pt_yaml pt_yaml;
struct pt_yaml {
    pt_yaml_kind kind;
    size_t line;
    const char *text;              /* empty for a list or a map */
    PT_VEC(const pt_yaml *) items; /* of a map: keys and values in turn. An alias shares its node */
};

/* The first document. Errors start with the line. */
const pt_yaml *pt_yaml_parse(pt_arena *arena, pt_bytes bytes, pt_error *error);

/* These take NULL. The first gives NULL for a value that is absent or null. */
const pt_yaml *pt_yaml_get(const pt_yaml *map, const char *key);
const char *pt_yaml_text(const pt_yaml *map, const char *key, const char *fallback);
/* Also reads a quotient, such as the `1./255.` that Paddle's toolkits evaluate. */
bool pt_yaml_number(const pt_yaml *node, double *number);

#endif
