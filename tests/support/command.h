/* Running the command as a user does. */
#ifndef PT_TESTS_COMMAND_H
#define PT_TESTS_COMMAND_H

#include "support/folder.h"

typedef struct outcome {
    int status; /* negative if a signal ended it */
    const char *out, *err;
} outcome;

/* Runs `progtool WORDS` in the folder. The words are separated by single spaces, and no shell sees them. */
outcome run_progtool(test_folder folder, const char *words);
outcome run_executable(test_folder folder, const char *path, const char *words);
/* Like the first, but it has to succeed. Returns its standard output. */
const char *progtool_output(test_folder folder, const char *words);

#endif
