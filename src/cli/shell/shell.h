/* The shell of `inquest inspect`, as its commands see it. A command is a row in the table of its group's file. */
#pragma once

#include "heap/heap.h"
#include "layout/option_parser.h"
#include "report/sheet.h"
#include "stacks/subject.h"

typedef struct {
    Subject subject;
    struct Assembly *assembly; /* if the target is the file of one; the subject is then all zeros */
    Sheet sheet;
    int tid;      /* the current thread */
    size_t frame; /* its current frame, counted as `bt` does */
    HeapChoice heap_choice;
    Heap *heaps[HEAP_MANAGED + 1]; /* by choice; see shell_heap */
    struct Evaluator *evaluator;   /* of expressions; made when it is first needed */
    struct ShellInput *input;
    struct Helm *helm; /* made when it is first needed */
    bool wants_pin;    /* the user has said `stop`, or it has met a breakpoint */
    bool has_begun;
    TextList told; /* the notes that have been printed */
} Shell;

/* What follows a command's name, without any "| PROGRAM" or "> FILE". */
typedef struct {
    const struct ShellCommand *command;
    const char *text; /* as it was typed */
    char **words;     /* split and unquoted; ends with NULL */
    size_t count;
} Request;

typedef enum {
    NEEDS_NOTHING,
    NEEDS_MAPPINGS,  /* the scene is up to date, but a process runs on */
    NEEDS_THREADS,   /* so are the threads and their stacks */
    NEEDS_STILLNESS, /* it runs within subject_hold. Its output is kept back until a process has been let go */
    NEEDS_HEAP,      /* the same within heap_hold */
    NEEDS_REFERENCES /* and it will follow references */
} ShellNeed;

/* A table of these ends with zeros. cli/shell/table.c lists the tables. */
typedef struct ShellCommand {
    const char *names; /* such as "dumpobj do"; the first is its own */
    const char *usage; /* what follows the name */
    const char *summary;
    const char *example; /* a whole command */
    ShellNeed need;
    Error *(*run)(Shell *shell, const Request *request);
    const Option *options; /* or NULL */
} ShellCommand;

/* Says how the command is used, after the reason. */
Error *request_misused(const Request *request, const char *reason);

/* Reads the command's options into `values`; they are written with one dash or two, in any case. Leaves the other words
 * in `rest`, and complains unless there are from `least` to `most` of them. A command without options passes NULL. */
Error *request_parse(const Request *request, void *values, size_t least, size_t most, Request *rest);

/* In decimal, or with "0x". */
Error *request_number(const Request *request, const char *word, uint64_t *number);

/* Hex digits, with or without "0x"; "$rsp" of the current frame; the name of a variable or function; or an expression.
 */
Error *shell_address(Shell *shell, const char *word, Address *address);

/* For a command that needs threads or stillness. Fails if the thread has ended. */
Error *shell_thread(Shell *shell, SubjectThread **thread);

/* By its number in the list, its ID or its name. A number comes before an ID, unless `by_id`. */
Error *shell_find_thread(const Subject *subject, const char *word, bool by_id, SubjectThread **found);

/* For one that needs stillness: the heap as of this moment. It is kept for later commands while the moment lasts. */
Error *shell_heap(Shell *shell, Heap **heap);
Error *shell_heap_of(Shell *shell, HeapChoice choice, Heap **heap);
void shell_forget_heap(Shell *shell);

/* For one that needs stillness: the current frame. */
Error *shell_frame(Shell *shell, FrameState *state);

/* What is at an address, in a few words, for the caller to free; NULL if nothing is. `heap` may be NULL. */
char *shell_describe(const Shell *shell, Heap *heap, Address address);

/* Each with what it points to. */
void shell_write_registers(Shell *shell, const Registers *registers);

/* The state, place, type and stacks of the block at an address. */
void shell_write_block(Sheet *sheet, const BlockReport *block, Address address);

/* The thread whose stack holds the address, or NULL. */
const SubjectThread *shell_stack_owner(const Shell *shell, Address address);
