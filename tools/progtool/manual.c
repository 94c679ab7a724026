/* The man page and the shell completion, from the same tables as --help. */
#include "command.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* Prints `before` and `after` as they are, and the text so that roff takes none of it for markup. */
static void print_roff(const char *before, const char *text, const char *after) {
    printf("%s\\&", before);
    for (; *text; text++) {
        switch (*text) {
        case '-': fputs("\\-", stdout); break;
        case '\\': fputs("\\e", stdout); break;
        case '\'': fputs("\\(aq", stdout); break;
        default: putchar(*text);
        }
    }
    fputs(after, stdout);
}

static void print_man_options(const pt_option_def *rows, bool as_flags) {
    for (; rows->key; rows++) {
        print_roff(as_flags ? ".TP\n\\fB\\-\\-" : ".TP\n\\fB", rows->key, "\\fR");
        if (rows->value)
            print_roff(as_flags ? " \\fI" : "=\\fI", rows->value, "\\fR");
        print_roff("\n", rows->help, "\n");
    }
}

static void print_man_command(const command *c) {
    print_roff(".SS ", c->name, "\n");
    print_roff("", c->summary, "\n");
    print_roff(".IP\nprogtool ", c->name, " ");
    print_roff("", c->example, "\n");
    for (size_t i = 0; flag_table_at(c, i).rows; i++)
        print_man_options(flag_table_at(c, i).rows, true);
}

void print_man_page(void) {
    printf(".TH PROGTOOL 1 \"\" \"progtool %s\"\n.nh\n.ad l\n", pt_version());
    puts(".SH NAME\nprogtool \\- check, rewrite and run PaddlePaddle programs\n"
         ".SH SYNOPSIS\n\\fBprogtool\\fR \\fICOMMAND\\fR \\fB\\-\\-in\\fR \\fIPATH\\fR [\\fIFLAG\\fR...]\n.br\n"
         "\\fBprogtool\\fR \\fICOMMAND\\fR \\fB\\-\\-help\\fR\n.br\n"
         "\\fBprogtool \\-\\-version\\fR | \\fB\\-\\-man\\-page\\fR | \\fB\\-\\-completion\\fR\n"
         ".SH COMMANDS");
    for (size_t i = 0; command_at(i); i++)
        print_man_command(command_at(i));
    puts(".SH PASSES\nA pipeline is passes separated by commas, each with its options in braces.");
    for (size_t i = 0; pt_pass_name(i); i++) {
        print_roff(".SS ", pt_pass_name(i), "\n");
        print_roff("", pt_pass_summary(i), "\n");
        print_man_options(pt_pass_options(i), false);
    }
    puts(".SH EXIT STATUS\n0 when the work is done, 1 if the input or a check failed, and 2 for wrong usage.");
}

/* A value such as "fp16|bf16" is a choice of words. One in capitals, such as "PATH" or "NPZ|none", is left to the
 * shell, which offers files. */
static bool is_choice(const char *value) {
    return value && strchr(value, '|') && (islower((unsigned char)*value) || strcspn(value, "|") <= 2);
}

static void print_choices(const command *c, const pt_option_def *row) {
    printf("    '%s --%s') words='", c->name, row->key);
    for (const char *at = row->value; is_choice(row->value) && *at; at++)
        putchar(*at == '|' ? ' ' : *at);
    puts("' ;;");
}

static void print_command_cases(const command *c) {
    for (size_t i = 0; flag_table_at(c, i).rows; i++)
        for (const pt_option_def *row = flag_table_at(c, i).rows; row->key; row++)
            if (row->value)
                print_choices(c, row);
    printf("    '%s '*) [[ $2 == -* ]] && words='--help", c->name);
    for (size_t i = 0; flag_table_at(c, i).rows; i++)
        for (const pt_option_def *row = flag_table_at(c, i).rows; row->key; row++)
            printf(" --%s", row->key);
    puts("' ;;");
}

void print_completion(void) {
    puts("# Bash completion for progtool.\n_progtool() {\n    local words=\n    case \"${COMP_WORDS[1]} $3\" in");
    for (size_t i = 0; command_at(i); i++)
        print_command_cases(command_at(i));
    fputs("    esac\n    ((COMP_CWORD > 1)) || words='--help --version", stdout);
    for (size_t i = 0; command_at(i); i++)
        printf(" %s", command_at(i)->name);
    puts("'\n    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n}\n"
         "complete -o default -F _progtool progtool");
}
