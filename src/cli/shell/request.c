/* The words of a command, and what they name. */
#include "cli/shell/shell.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/shell/dotnet/objects.h"
#include "cli/shell/values.h"

Error *request_misused(const Request *request, const char *reason)
{
    const ShellCommand *command = request->command;
    return error_create(0, "%s; usage: %.*s%s%s", reason, (int)strcspn(command->names, " "), command->names,
                        *command->usage ? " " : "", command->usage);
}

/* Returns how many words it took, or 0. */
static size_t parse_option(const Request *request, void *values, char *const *words, Writer *error)
{
    const char *name = words[0][1] == '-' ? words[0] + 2 : words[0] + 1;
    size_t length = strcspn(name, "=");
    const char *rest = name + length;

    for (const Option *option = request->command->options; option && option->help; option++) {
        bool is_named = option->name && strlen(option->name) == length && strncasecmp(name, option->name, length) == 0;
        bool is_letter = option->letter && name[0] == option->letter && !name[1];
        if (!is_letter && !is_named)
            continue;
        size_t joined = !is_letter && *rest; /* a value is kept by its pointer */
        AUTO_FREE char *word = is_letter ? format_text("-%c", option->letter) : format_text("--%s", option->name);
        if (joined && option->type == OPTION_FLAG)
            break;
        OptionParser parser = {request->command->options, values, 0, error, NULL};
        size_t taken = option_parse(&parser, (char *[]){word, joined ? (char *)rest + 1 : words[1], NULL});
        return taken - (taken ? joined : 0);
    }
    writer_format(error, "unknown option '%s'", words[0]);
    return 0;
}

/* The operands go after the NULL that ends the words, where the shell has left room, so a request can be parsed again.
 */
Error *request_parse(const Request *request, void *values, size_t least, size_t most, Request *rest)
{
    char reason[512];
    Writer writer = WRITER_OVER(reason);
    Request operands = {request->command, request->text, request->words + request->count + 1, 0};
    bool options_ended = false;
    for (size_t i = 0, taken = 1; i < request->count; i += taken, taken = 1) {
        const char *word = request->words[i];
        if (options_ended || word[0] != '-' || !word[1] || (word[1] >= '0' && word[1] <= '9'))
            operands.words[operands.count++] = request->words[i];
        else if (!(options_ended = text_equal(word, "--")) &&
                 !(taken = parse_option(request, values, request->words + i, &writer)))
            return request_misused(request, reason);
    }
    operands.words[operands.count] = NULL;
    if (operands.count < least || operands.count > most)
        return request_misused(request, operands.count < least ? "something is missing" : "there are too many words");
    if (rest)
        *rest = operands;
    return NULL;
}

Error *request_number(const Request *request, const char *word, uint64_t *number)
{
    const char *end =
        text_after_any_case(word, "0x") ? text_number(word + 2, 16, number) : text_number(word, 10, number);
    AUTO_FREE char *reason = format_text("'%.100s' is no number", word);
    return end && !*end ? NULL : request_misused(request, reason);
}

Error *shell_thread(Shell *shell, SubjectThread **thread)
{
    Subject *subject = &shell->subject;
    *thread = shell->tid ? subject_thread(subject, shell->tid) : subject->threads.items;
    if (target_is_file(subject->target))
        return error_create(0, "a file has no threads");
    return *thread ? NULL : error_create(0, "thread %d has ended; choose another with 'thread'", shell->tid);
}

Error *shell_frame(Shell *shell, FrameState *state)
{
    SubjectThread *thread;
    Error *error = shell_thread(shell, &thread);
    if (error)
        return error;
    FrameStates states = subject_frame_states(&shell->subject, thread);
    bool exists = shell->frame < states.count || shell->frame == 0;
    *state = shell->frame < states.count ? states.items[shell->frame]
                                         : (FrameState){thread->thread.registers, .exact = true};
    free(states.items);
    return exists ? NULL : error_create(0, "thread %d no longer has a frame %zu", thread->thread.tid, shell->frame);
}

Error *shell_heap_of(Shell *shell, HeapChoice choice, Heap **heap)
{
    Heap **kept = &shell->heaps[choice];
    if (*kept && heap_moment(*kept) != shell->subject.moment)
        heap_close(kept);
    Error *error = *kept ? NULL : heap_open(&shell->subject, choice, kept);
    *heap = *kept;
    return error;
}

Error *shell_heap(Shell *shell, Heap **heap)
{
    return shell_heap_of(shell, shell_means_managed(shell) ? HEAP_MANAGED : HEAP_NATIVE, heap);
}

void shell_forget_heap(Shell *shell)
{
    heap_close(&shell->heaps[HEAP_MANAGED]);
    heap_close(&shell->heaps[HEAP_NATIVE]);
}

typedef struct {
    Shell *shell;
    const char *name;
    Address *value;
} RegisterQuestion;

static Error *read_register(Subject *subject, void *context)
{
    (void)subject;
    const RegisterQuestion *question = context;
    FrameState state;
    Error *error = shell_frame(question->shell, &state);
    const char *name = strcasecmp(question->name, "pc") == 0   ? register_names[REGISTER_PC]
                       : strcasecmp(question->name, "sp") == 0 ? register_names[REGISTER_SP]
                                                               : question->name;
    unsigned number = 0;
    while (register_names[number] && strcasecmp(register_names[number], name) != 0)
        number++;
    if (error || !register_names[number])
        return error ? error : error_create(0, "there is no register $%s", question->name);
    *question->value = state.registers.values[number];
    return register_known(&state.registers, number) ? NULL
                                                    : error_create(0, "$%s is not known in this frame", question->name);
}

/* WinDbg puts a backtick in the middle. */
static bool parse_hex(const char *word, Address *address)
{
    AUTO_FREE char *digits = copy_text(text_after_any_case(word, "0x") ? word + 2 : word);
    char *tick = strchr(digits, '`');
    if (tick)
        memmove(tick, tick + 1, strlen(tick));
    const char *end = text_number(digits, 16, address);
    return end && !*end;
}

/* A name such as "face" or "add" reads as hex too, but no address that short is ever mapped. */
Error *shell_address(Shell *shell, const char *word, Address *address)
{
    bool is_hex = parse_hex(word, address);
    Address named;
    if (is_hex && (*address >= NULL_REACH || (word[0] >= '0' && word[0] <= '9')))
        return NULL;
    if (word[0] == '$' &&
        word[1 + strspn(word + 1, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789")] == '\0')
        return subject_hold(&shell->subject, read_register, &(RegisterQuestion){shell, word + 1, address});
    if (scene_find_symbol(&shell->subject.scene, word, &named)) {
        *address = named;
        return NULL;
    }
    return is_hex ? NULL : shell_evaluate_address(shell, word, address);
}
