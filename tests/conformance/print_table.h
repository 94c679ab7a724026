#ifndef PT_TESTS_PRINT_TABLE_H
#define PT_TESTS_PRINT_TABLE_H

#include <stdbool.h>

/* Writes the records of the forward ops to standard output, as the JSON that table.py reads. */
bool print_table(void);

#endif
