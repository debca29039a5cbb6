/* The commands that show variables by their types. */
#include "cli/shell/values.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/progress.h"
#include "base/scan.h"
#include "symbols/spelling.h"
#include "values/evaluate.h"
#include "values/globals.h"
#include "values/layout.h"
#include "values/objects.h"
#include "values/portrait.h"

enum { LINE_WIDTH = 100, MAX_VALUE_IN_ROW = 200, MAX_ATTEMPTS = 3 };

typedef struct Question Question;

/* `read` runs while the subject is still, perhaps several times, and `write` after it has succeeded. */
struct Question {
    void (*read)(Question *question, Evaluator *evaluator);
    void (*write)(const Question *question, Sheet *sheet);
    const char *text;
    PortraitStyle style;
    bool has_address;
    Address address;
    bool only_arguments;
    EvaluatorWork *work;
    void *context;

    Shell *shell;
    bool is_void;
    Datum datum;
    Portrait *portraits; /* one, or one for each row or local */
    TypeLayout layout;
};

static Error *read_while_still(Subject *subject, void *context)
{
    Question *question = context;
    Shell *shell = question->shell;
    static SubjectThread nobody; /* a file has variables, but no threads */
    nobody = (SubjectThread){0};
    SubjectThread *thread = &nobody;
    Error *error = target_is_file(subject->target) ? NULL : shell_thread(shell, &thread);
    if (error)
        return error;
    size_t notes = subject->notes.count;
    evaluator_begin(shell->evaluator, thread, shell->frame);
    while (subject->notes.count > notes) /* they are about other frames too */
        free(subject->notes.items[--subject->notes.count]);
    question->read(question, shell->evaluator);
    question->is_void = !subject->is_still;
    return NULL;
}

/* A process is not kept stopped while debugging information is indexed: it is let go, and asked again afterwards. */
static Error *ask(Shell *shell, Question *question)
{
    if (!shell->evaluator)
        shell->evaluator = evaluator_create(&shell->subject);
    Evaluator *evaluator = shell->evaluator;
    question->shell = shell;
    for (int attempt = 1;; attempt++) {
        evaluator->may_release = !shell->subject.is_still && attempt < MAX_ATTEMPTS;
        question->is_void = false;
        Error *failure = subject_hold(&shell->subject, read_while_still, question);
        if (!failure && !question->is_void && !evaluator->error && question->write &&
            !sheet_is_abandoned(&shell->sheet))
            question->write(question, &shell->sheet);
        Error *error = evaluator_finish(evaluator);
        if (!failure && !question->is_void)
            return error;
        error_destroy(error);
        if (failure || (failure = progress_error()))
            return failure;
    }
}

void shell_forget_values(Shell *shell)
{
    evaluator_destroy(shell->evaluator);
    shell->evaluator = NULL;
}

static Cell address_of(Datum datum)
{
    return datum.storage == STORED_IN_MEMORY ? ADDRESS(datum.address) : UNKNOWN;
}

/* An inner value that has parts gets no text of its own. */
static void write_json(Sheet *sheet, const Portrait *portrait, bool is_inner)
{
    AUTO_FREE char *text =
        portrait->unknown || (is_inner && portrait_has_parts(portrait)) ? NULL : portrait_text(portrait, 0);
    sheet_field(sheet, "name", NULL, TEXT(portrait->name));
    sheet_field(sheet, "base", NULL, portrait->is_base ? FLAG(true) : UNKNOWN);
    sheet_field(sheet, "type", NULL, TEXT(type_text(portrait->datum.type)));
    sheet_field(sheet, "address", NULL, address_of(portrait->datum));
    sheet_field(sheet, "register", NULL, TEXT(portrait->datum.register_name));
    sheet_field(sheet, "value", NULL, TEXT(text));
    sheet_field(sheet, "unknown", NULL, TEXT(portrait->unknown));
    sheet_field(sheet, "length", NULL,
                portrait->is_sequence || portrait->is_container ? NUMBER(portrait->length) : UNKNOWN);
    sheet_field(sheet, "omitted", NULL, portrait->omitted ? NUMBER(portrait->omitted) : UNKNOWN);
    if (!portrait_has_parts(portrait) || !sheet->json)
        return;
    sheet_list(sheet, portrait->is_sequence ? "elements" : "members", NULL);
    for (size_t i = 0; i < portrait->count; i++) {
        sheet_object(sheet, NULL, NULL);
        write_json(sheet, &portrait->parts[i], true);
        sheet_end(sheet);
    }
    sheet_end(sheet);
}

static void write_portrait(Sheet *sheet, const char *start, const Portrait *portrait)
{
    AUTO_FREE char *text = portrait_text(portrait, LINE_WIDTH);
    char *rest = text;
    for (const char *line; (line = strsep(&rest, "\n")); start = "")
        sheet_line(sheet, "%s%s", start, line);
    write_json(sheet, portrait, false);
}

static Portrait *make_portraits(Evaluator *evaluator, size_t count)
{
    return evaluator_keep(evaluator, allocate(count, sizeof(Portrait)));
}

static void read_expression(Question *question, Evaluator *evaluator)
{
    Datum datum = evaluate(evaluator, question->text);
    Datum whole = question->style.is_raw ? (Datum){0} : object_whole(evaluator, datum_referent(evaluator, datum), NULL);
    Portrait *portrait = question->portraits = make_portraits(evaluator, 1);
    *portrait = portrait_of(evaluator, whole.type ? whole : datum, question->style);
    const char *gap = datum.type->kind == TYPE_UNKNOWN ? globals_explain_gap(evaluator) : NULL;
    if (datum.type->kind == TYPE_UNKNOWN)
        evaluator_fail(evaluator, "'%s' is at 0x%lx, but its type is not known, so cast it, as in (int)%s%s%s",
                       question->text, datum.address, question->text, gap ? "; " : "", gap ? gap : "");
    else if (portrait->unknown && portrait->datum.storage == STORED_IN_MEMORY)
        evaluator_fail(evaluator, "cannot show the %s: %s", type_text(datum.type), portrait->unknown);
}

static void write_expression(const Question *question, Sheet *sheet)
{
    AUTO_FREE char *type = spelling_shortened(type_text(question->portraits->datum.type));
    AUTO_FREE char *start = format_text("(%s) ", type);
    write_portrait(sheet, start, question->portraits);
}

static Error *parse_style(const Request *request, Question *question)
{
    const char *at = question->text = request->text;
    while (*at == '/') {
        size_t length = strspn(at, "/xr");
        if (at[length] && at[length] != ' ')
            return request_misused(request, "the formats are /x for hex and /r for the fields of containers");
        question->style.in_hex |= strcspn(at, "x") < length;
        question->style.is_raw |= strcspn(at, "r") < length;
        at = scan_blanks(at + length);
    }
    question->text = at;
    return NULL;
}

static Error *run_print(Shell *shell, const Request *request)
{
    Question question = {read_expression, .write = write_expression};
    Error *error = parse_style(request, &question);
    return error ? error : *question.text ? ask(shell, &question) : request_misused(request, "something is missing");
}

static bool is_wanted(const Question *question, const Local *local, bool arguments)
{
    return local->named.kind == NAME_VARIABLE && local->is_argument == arguments &&
           (arguments || !question->only_arguments);
}

static void read_locals(Question *question, Evaluator *evaluator)
{
    const LocalList *locals = &evaluator->locals;
    int module = evaluator->activations->module;
    if (!evaluator->call.unit) {
        const char *problem = module == NO_MODULE ? NULL : image_problem(evaluator_image(evaluator, module));
        evaluator_fail(evaluator, "frame %zu has no debugging information; %s", question->shell->frame,
                       problem ? problem : "choose another with 'frame'");
    }
    question->portraits = make_portraits(evaluator, locals->count);
    for (size_t i = 0; i < locals->count && !progress_is_cancelled(); i++) {
        const Local *local = &locals->items[i];
        if (!is_wanted(question, local, local->is_argument))
            continue;
        question->portraits[i] = portrait_of(
            evaluator, datum_of_variable(evaluator, evaluator->activations, local->named.entry), question->style);
        question->portraits[i].name = local->name;
    }
}

static void write_variables(const Question *question, Sheet *sheet, const char *key, bool arguments)
{
    const LocalList *locals = &question->shell->evaluator->locals;
    size_t count = 0;
    VECTOR_EACH (local, locals)
        count += is_wanted(question, local, arguments);
    AUTO_FREE char *label = format_text("%s:%s", key, count ? "" : " none");
    sheet_list(sheet, key, label);
    VECTOR_EACH (local, locals) {
        if (!is_wanted(question, local, arguments))
            continue;
        AUTO_FREE char *start = format_text("%s%s = ", local->name, local->is_hidden ? " (hidden)" : "");
        sheet_object(sheet, NULL, NULL);
        write_portrait(sheet, start, &question->portraits[local - locals->items]);
        sheet_field(sheet, "hidden", NULL, local->is_hidden ? FLAG(true) : UNKNOWN);
        sheet_end(sheet);
    }
    sheet_end(sheet);
}

static void write_locals(const Question *question, Sheet *sheet)
{
    write_variables(question, sheet, "arguments", true);
    if (!question->only_arguments)
        write_variables(question, sheet, "locals", false);
}

static Error *show_variables(Shell *shell, const Request *request, bool only_arguments)
{
    Question question = {read_locals, write_locals, .only_arguments = only_arguments};
    Error *error = parse_style(request, &question);
    return error            ? error
           : *question.text ? request_misused(request, "there are too many words")
                            : ask(shell, &question);
}

static Error *run_locals(Shell *shell, const Request *request)
{
    return show_variables(shell, request, false);
}

static Error *run_args(Shell *shell, const Request *request)
{
    return show_variables(shell, request, true);
}

static void read_layout(Question *question, Evaluator *evaluator)
{
    Type *type = evaluate_type(evaluator, question->text);
    if (type_resolved(type)->is_declaration)
        complain_of_declaration(evaluator, type);
    question->datum =
        question->has_address ? datum_at(type, question->address) : datum_lacking(type, LACK_OPTIMIZED_OUT);
    if (question->has_address && !evaluator_read(evaluator, question->address, &(char){0}, 1))
        evaluator_fail(evaluator, "%s", datum_lack_text(evaluator, question->datum, LACK_MEMORY));
    question->layout = layout_of(evaluator, question->datum);
    question->portraits = make_portraits(evaluator, question->layout.rows.count + 1);
    if (question->has_address && !type_is_record(type_stripped(type)))
        *question->portraits = portrait_of(evaluator, question->datum, question->style);
    for (size_t i = 0; question->has_address && i < question->layout.rows.count && !progress_is_cancelled(); i++) {
        const LayoutRow *row = &question->layout.rows.items[i];
        if (row->member && !row->is_opened)
            question->portraits[i] = portrait_of(evaluator, row->datum, question->style);
    }
}

static char *describe_row(const LayoutRow *row, const char *value)
{
    const Member *member = row->member;
    int indentation = 2 * (int)row->depth;
    if (!member)
        return format_text("%*s(unused)", indentation, "");
    const char *role = member->is_computed ? "(virtual base)" : member->kind == MEMBER_BASE ? "(base)" : "(anonymous)";
    AUTO_FREE char *type = spelling_shortened(type_text(member->type));
    return format_text("%*s%s: %s%s%.*s%s", indentation, "", member->name ? member->name : role, type,
                       value ? " = " : "", MAX_VALUE_IN_ROW, value ? value : "",
                       value && strlen(value) > MAX_VALUE_IN_ROW ? "..." : "");
}

static void write_row(Sheet *sheet, const LayoutRow *row, const Portrait *portrait)
{
    const Member *member = row->member;
    bool in_bits = member ? member->bit_size > 0 : (row->first_bit | row->bits) % 8 != 0;
    AUTO_FREE char *value = portrait->datum.type ? portrait_text(portrait, 0) : NULL, *text = describe_row(row, value);
    AUTO_FREE char *offset = in_bits ? format_text("0x%lx.%lu", row->first_bit / 8, row->first_bit % 8)
                                     : format_text("0x%lx", row->first_bit / 8);
    AUTO_FREE char *size =
        in_bits ? format_text("%lu bit%s", row->bits, row->bits == 1 ? "" : "s") : format_text("%lu", row->bits / 8);
    SHEET_ROW(sheet, TEXT(row->has_offset ? offset : "?"), TEXT(row->bits ? size : NULL), TEXT(text),
              TEXT(!member                       ? "hole"
                   : member->kind == MEMBER_BASE ? "base"
                                                 : "field"),
              TEXT(member ? member->name : NULL), TEXT(member ? type_text(member->type) : NULL), NUMBER(row->depth),
              row->has_offset ? NUMBER(row->first_bit / 8) : UNKNOWN,
              in_bits || !row->bits ? UNKNOWN : NUMBER(row->bits / 8), in_bits ? NUMBER(row->first_bit % 8) : UNKNOWN,
              in_bits ? NUMBER(row->bits) : UNKNOWN, TEXT(portrait->unknown ? NULL : value), TEXT(portrait->unknown));
}

static void write_members(const Question *question, Sheet *sheet)
{
    static const Column columns[] = {{NULL, "offset", 8},  {NULL, "size", 7},
                                     {NULL, "member", 0},  {"kind", NULL, 0},
                                     {"name", NULL, 0},    {"type", NULL, 0},
                                     {"depth", NULL, 0},   {"offset", NULL, 0},
                                     {"size", NULL, 0},    {"bit_offset", NULL, 0},
                                     {"bits", NULL, 0},    {"value", NULL, 0},
                                     {"unknown", NULL, 0}, {0}};
    const TypeLayout *layout = &question->layout;
    sheet_table(sheet, "members", columns);
    for (size_t i = 0; i < layout->rows.count; i++)
        write_row(sheet, &layout->rows.items[i], &question->portraits[i]);
    sheet_end(sheet);
    sheet_field(sheet, "unused_bytes", "unused bytes",
                layout->unused_bits >= 8 ? NUMBER(layout->unused_bits / 8) : UNKNOWN);
    sheet_field(sheet, "cut", "more members are left out", layout->is_cut ? FLAG(true) : UNKNOWN);
}

static void write_enumerators(Sheet *sheet, Type *type)
{
    static const Column columns[] = {{"value", "value", 8}, {"name", "name", 0}, {0}};
    sheet_table(sheet, "enumerators", columns);
    VECTOR_EACH (member, type_members(type))
        SHEET_ROW(sheet, NUMBER(member->offset), TEXT(member->name));
    sheet_end(sheet);
}

static void write_layout(const Question *question, Sheet *sheet)
{
    Type *type = question->datum.type, *plain = type_resolved(type);
    uint64_t size;
    sheet_field(sheet, "type", "type", TEXT(type_text(type)));
    sheet_field(sheet, "stands_for", "stands for", TEXT(type->kind == TYPE_TYPEDEF ? type_text(plain) : NULL));
    sheet_field(sheet, "size", "size", type_size(type, &size) ? NUMBER(size) : UNKNOWN);
    sheet_field(sheet, "address", NULL, address_of(question->datum));
    if (type_is_record(plain)) {
        write_members(question, sheet);
    } else if (question->has_address) {
        AUTO_FREE char *value = portrait_text(question->portraits, 0);
        sheet_field(sheet, "value", "value", TEXT(value));
    } else if (plain->kind == TYPE_ENUM) {
        write_enumerators(sheet, plain);
    }
}

Error *shell_show_as_type(Shell *shell, const char *type_name, Address address)
{
    AUTO_FREE char *quoted = format_text("'::%s'", type_name);
    return ask(shell, &(Question){read_layout, write_layout, quoted, .has_address = true, .address = address});
}

static void read_address(Question *question, Evaluator *evaluator)
{
    question->address = evaluate_address(evaluator, question->text);
}

Error *shell_evaluate_address(Shell *shell, const char *expression, Address *address)
{
    Question question = {read_address, .text = expression};
    Error *error = ask(shell, &question);
    *address = question.address;
    return error;
}

static void do_work(Question *question, Evaluator *evaluator)
{
    question->work(evaluator, question->context);
}

Error *shell_with_evaluator(Shell *shell, EvaluatorWork *work, void *context)
{
    return ask(shell, &(Question){do_work, .work = work, .context = context});
}

static void read_type_length(Question *question, Evaluator *evaluator)
{
    question->address = evaluate_type_length(evaluator, question->text);
}

static Error *run_dt(Shell *shell, const Request *request)
{
    Question question = {read_type_length, .write = NULL};
    Error *error = parse_style(request, &question);
    if (error || !*question.text)
        return error ? error : request_misused(request, "something is missing");
    if ((error = ask(shell, &question)))
        return error;
    AUTO_FREE char *type = copy_text_prefix(question.text, question.address);
    const char *place = question.text + question.address;
    question = (Question){read_layout, write_layout, type, question.style, .has_address = *place != '\0'};
    if (question.has_address) /* the name of a pointer means what it points to */
        error = (isdigit((uint8_t)*place) ? shell_address : shell_evaluate_address)(shell, place, &question.address);
    return error ? error : ask(shell, &question);
}

const ShellCommand value_commands[] = {
    {"print p", "[/x] [/r] EXPRESSION",
     "the value of a C or C++ expression; /x in hex, /r with the fields of containers", "print cache->entries[2].name",
     NEEDS_NOTHING, run_print, NULL},
    {"locals dv", "[/x] [/r]", "the arguments and local variables of the frame", "locals", NEEDS_NOTHING, run_locals,
     NULL},
    {"args", "[/x] [/r]", "the arguments of the frame", "args", NEEDS_NOTHING, run_args, NULL},
    {"dt", "[/x] [/r] TYPE [ADDRESS or EXPRESSION]",
     "the offsets, sizes and holes of a type; with an address, its values there", "dt struct entry 0x5581c2a412a0",
     NEEDS_NOTHING, run_dt, NULL},
    {0},
};

bool shell_is_about_values(const ShellCommand *command)
{
    for (const ShellCommand *own = value_commands; own->names; own++)
        if (own == command)
            return true;
    return false;
}
