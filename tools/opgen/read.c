/* From files to records of lines, with inheritance applied. */
#include "opgen.h"

#include <ctype.h>
#include <stdio.h>

typedef PT_VEC(line) lines;

words split(pt_arena *arena, const char *text, const char *separators) {
    words found = {0};
    while (*(text += strspn(text, separators))) {
        bool quoted = *text == '"';
        size_t length = strcspn(text + quoted, quoted ? "\"" : separators);
        PT_PUSH(arena, &found, pt_string(arena, text + quoted, length));
        text += quoted + length;
        text += quoted && *text;
    }
    return found;
}

bool has_word(words list, const char *word) {
    PT_EACH(each, list)
        if (pt_equal(*each, word))
            return true;
    return false;
}

const char *upper(pt_arena *arena, const char *name) {
    char *copy = pt_string(arena, name, strlen(name));
    for (char *at = copy; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return copy;
}

static size_t length_without_comment(const char *text) {
    size_t length = 0;
    for (size_t i = 0; text[i] && !(text[i] == '#' && (i == 0 || text[i - 1] == ' ')); i++)
        if (!isspace((unsigned char)text[i]))
            length = i + 1;
    return length;
}

static lines read_lines(pt_arena *arena, const char *path) {
    FILE *file = fopen(path, "r");
    if (!file)
        reject(path, "cannot read");
    lines found = {0};
    char buffer[1024];
    for (int number = 1; fgets(buffer, sizeof buffer, file); number++) {
        const char *text = pt_string(arena, buffer, length_without_comment(buffer));
        const char *place = pt_format(arena, "%s:%d", path, number);
        while (pt_ends_with(text, " \\") && fgets(buffer, sizeof buffer, file)) {
            const char *more = buffer + strspn(buffer, " \t");
            text = pt_format(arena, "%.*s%.*s", (int)strlen(text) - 1, text, (int)length_without_comment(more), more);
            number++;
        }
        text += strspn(text, " \t");
        size_t length = strcspn(text, " \t");
        const char *rest = text + length + strspn(text + length, " \t");
        if (length)
            PT_PUSH(arena, &found,
                    (line){place, pt_string(arena, text, length), rest, .words = split(arena, rest, " \t")});
    }
    fclose(file);
    return found;
}

void read_keys(op_table *table, const char *path) {
    lines rows = read_lines(table->arena, path);
    PT_EACH(row, rows) {
        if (!pt_equal(row->keyword, "key") || row->words.count != (row == rows.at ? 1 : 3))
            reject(row->place, "expected `key NAME MATCHES DENSE_SERVES`, and only a name for the first key");
        PT_PUSH(table->arena, &table->keys, *row);
    }
}

static bool names_member(const line *at) {
    const char *keyword = at->keyword + (pt_starts_with(at->keyword, "grad.") ? strlen("grad.") : 0);
    return pt_equal(keyword, "in") || pt_equal(keyword, "out") || pt_equal(keyword, "attr") || pt_equal(keyword, "set");
}

static bool same_member(const char *a, const char *b) {
    size_t length = strcspn(a, "?*");
    return length == strcspn(b, "?*") && strncmp(a, b, length) == 0;
}

/* Such lines are alternatives, which add up. They name one op, so they are not inherited. */
static bool is_spelling(const line *at) {
    return pt_equal(at->keyword, "pir") || pt_equal(at->keyword, "grad.pir");
}

void set_line(pt_arena *arena, op_record *record, line replacement) {
    if (!replacement.words.count)
        reject(replacement.place, "nothing follows `%s`", replacement.keyword);
    PT_EACH(old, record->lines) {
        if (pt_equal(old->keyword, replacement.keyword) && !is_spelling(old) &&
            (!names_member(old) || same_member(old->words.at[0], replacement.words.at[0]))) {
            *old = replacement;
            return;
        }
    }
    PT_PUSH(arena, &record->lines, replacement);
}

static void drop_lines(op_record *record, const line *request) {
    PT_EACH(name, request->words) {
        size_t kept = 0;
        PT_EACH(old, record->lines)
            if (!same_member(names_member(old) ? old->words.at[0] : old->keyword, *name))
                record->lines.at[kept++] = *old;
        if (kept == record->lines.count)
            reject(request->place, "there is no `%s` to drop", *name);
        record->lines.count = kept;
    }
}

const line *find_column(const op_record *record, const char *keyword) {
    PT_EACH(each, record->lines)
        if (pt_equal(each->keyword, keyword))
            return each;
    return NULL;
}

static op_record *start_record(pt_arena *arena, const op_family *family, const line *head) {
    if (head->words.count != 1 && !(head->words.count == 3 && pt_equal(head->words.at[1], ":")))
        reject(head->place, "expected `%s NAME` or `%s NAME : PARENT`", head->keyword, head->keyword);
    op_record *made = PT_NEW(arena, op_record);
    *made = (op_record){head->words.at[0], head->place, pt_equal(head->keyword, "template"), .root = made};
    if (head->words.count == 1)
        return made;
    PT_EACH(parent, family->records) {
        if (pt_equal((*parent)->name, head->words.at[2])) {
            made->root = (*parent)->root;
            PT_EACH(inherited, (*parent)->lines)
                if (!is_spelling(inherited))
                    PT_PUSH(arena, &made->lines, *inherited);
            PT_EACH(each, made->lines)
                each->is_inherited = true;
            return made;
        }
    }
    reject(head->place, "no earlier record of this file is named `%s`", head->words.at[2]);
}

static void add_traits(pt_arena *arena, op_record *record, const line *shared) {
    const line *own = find_column(record, "traits");
    const char *all = pt_join(arena, shared->rest, " ", own ? own->rest : "");
    set_line(arena, record, (line){shared->place, "traits", all, .words = split(arena, all, " \t")});
}

/* An op with a kernel of its own computes something else than its parent's ONNX form does. */
static void disinherit_form(op_record *record) {
    const line *form = find_column(record, "onnx"), *kernel = find_column(record, "dense");
    if (form && form->is_inherited && kernel && !kernel->is_inherited)
        drop_lines(record, &(line){form->place, .words = {(const char *[]){"onnx"}, .count = 1}});
}

void read_family(op_table *table, const char *path) {
    pt_arena *arena = table->arena;
    const char *base = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    op_family made = {.name = pt_string(arena, base, strcspn(base, "."))};
    lines all = read_lines(arena, path);
    op_record *current = NULL;
    const line *shared_traits = NULL;
    PT_EACH(each, all) {
        if (pt_equal(each->keyword, "op") || pt_equal(each->keyword, "template")) {
            current = start_record(arena, &made, each);
            PT_PUSH(arena, &made.records, current);
        } else if (!current && pt_equal(each->keyword, "traits")) {
            shared_traits = each;
        } else if (!current) {
            reject(each->place, "expected `op` or `template`");
        } else if (pt_equal(each->keyword, "drop")) {
            drop_lines(current, each);
        } else {
            set_line(arena, current, *each);
            disinherit_form(current);
        }
    }
    for (size_t i = 0; shared_traits && i < made.records.count; i++)
        add_traits(arena, made.records.at[i], shared_traits);
    PT_PUSH(arena, &table->families, made);
}
