#include "command.h"

#include <stdio.h>
#include <string.h>

enum { HELP_COLUMN = 28, LINE_WIDTH = 110 };

void print_overview(void) {
    puts("progtool checks, rewrites and runs PaddlePaddle programs.\n\n"
         "usage: progtool COMMAND --in PATH [--params PATH] [--out PATH] [--json] [FLAG...]\n"
         "       progtool COMMAND --help\n"
         "       progtool --version | --man-page | --completion\n\n"
         "commands:");
    for (size_t i = 0; command_at(i); i++)
        printf("  %-11s%s\n", command_at(i)->name, command_at(i)->summary);
    puts("\nexit status: 0 done, 1 the input or a check failed, 2 wrong usage");
}

/* Prints words from HELP_COLUMN on, given the column that the line has reached. */
static void print_wrapped(const char *words, int column) {
    for (bool first = true; *words; first = false) {
        int length = (int)strcspn(words, " ");
        if (first ? column >= HELP_COLUMN : column + length >= LINE_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column += printf("%*s%.*s", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "", length, words);
        words += length + (words[length] == ' ');
    }
    putchar('\n');
}

void print_options(const pt_option_def *rows, const char *before, char between) {
    for (; rows->key; rows++) {
        int column = printf("%s%s", before, rows->key);
        if (rows->value)
            column += printf("%c%s", between, rows->value);
        print_wrapped(rows->help, column);
    }
}

void print_help(const command *c) {
    printf("progtool %s: %s\n\nexample: progtool %s %s\n\nflags:\n", c->name, c->summary, c->name, c->example);
    for (size_t i = 0; flag_table_at(c, i).rows; i++)
        print_options(flag_table_at(c, i).rows, "  --", ' ');
    if (c->passes && *c->passes)
        printf("\nIt applies the pipeline %s. Without --out, prog.pb gives prog.%s.pb.\n", c->passes, c->name);
    if (c->add_help)
        c->add_help();
}
