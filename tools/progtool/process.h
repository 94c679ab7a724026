/* What concerns the whole process, which the library therefore leaves to the program that uses it. */
#ifndef PROGTOOL_PROCESS_H
#define PROGTOOL_PROCESS_H

#include <stdbool.h>

/* signals.c */

/* From now on, a signal that ends the process does so on the calling thread, and leaves no temporary file. A
 * mapped file that shrinks ends it with a message. */
void handle_signals(void);
/* Lets the first Ctrl-C or SIGTERM pass, for work that stops by itself when it was_interrupted(). */
void tolerate_an_interrupt(void);
bool was_interrupted(void);
/* Safe in a signal handler. */
void remove_temporary_files(void);

/* memory.c */

/* From now on, the process ends with a message where Jansson would go on without the memory that it asked for. */
void watch_memory(void);
/* From now on they go back to the system when they are freed. Left to itself, glibc keeps up to 64 MiB for each thread
 * that has run samples. */
void give_back_large_blocks(void);

#endif
