#include "target/handover.h"

#include <stdlib.h>

#include "base/index.h"
#include "base/lines.h"
#include "base/text.h"
#include "target/proc.h"

typedef VECTOR(uint64_t) Numbers;

static bool read_numbers(const char *text, Numbers *numbers)
{
    for (numbers->count = 0; text && *text == ' ';)
        text = text_number(text + 1, 16, VECTOR_ADD(numbers));
    return text && !*text;
}

static void add_thread(Handover *handover, const Numbers *numbers)
{
    TargetThread *thread = VECTOR_ADD(&handover->threads);
    *thread = (TargetThread){(int)numbers->items[0], .thread_pointer = numbers->items[1], .call.number = NO_CALL};
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        register_set(&thread->registers, i, numbers->items[2 + i]);
    for (size_t i = 2 + REGISTER_COUNT; i < numbers->count; i++)
        *VECTOR_ADD(&handover->words) = numbers->items[i];
}

/* The sender's ID shares its place with the address. */
static void set_signal(Handover *handover, const uint64_t *numbers)
{
    handover->signalled_tid = (int)numbers[0];
    handover->signal = (siginfo_t){.si_signo = (int)(numbers[1] % NSIG), .si_code = (int)numbers[2]};
    handover->signal.si_addr = (void *)numbers[3];
    handover->signal.si_syscall = (int)numbers[4];
}

static bool read_line(Handover *handover, const char *text, Numbers *numbers)
{
    if (read_numbers(text_after(text, "thread"), numbers) && numbers->count >= 2 + REGISTER_COUNT)
        add_thread(handover, numbers);
    else if (read_numbers(text_after(text, "signal"), numbers) && numbers->count == 5)
        set_signal(handover, numbers->items);
    else
        return false;
    return true;
}

Error *handover_read(const char *path, Handover *handover)
{
    *handover = (Handover){0};
    CLEANUP(line_reader_close) LineReader *lines;
    Error *error = line_reader_open(path, &lines);
    Numbers numbers = {0};
    for (Line line; !error && line_reader_next(lines, &line);)
        if (!read_line(handover, line.text, &numbers))
            error = error_create(0, "line %zu of %s is neither a thread's registers nor a signal", line.number, path);
    free(numbers.items);
    return error ? error : line_reader_error(lines);
}

void handover_deinit(Handover *handover)
{
    free(handover->threads.items);
    free(handover->words.items);
}

Error *handover_check(const Handover *handover, const Target *target)
{
    if (!target_is_live(target))
        return error_create(0, "a core has its own registers; give others only for a process that a debugger holds");
    CLEANUP(index_deinit) Index given = {0};
    VECTOR_EACH (thread, &handover->threads)
        index_intern(&given, (uint64_t)thread->tid, 0);
    IdList ids = proc_threads(target_pid(target));
    Error *error = NULL;
    VECTOR_EACH (tid, &ids) {
        AUTO_FREE char *state = error || !proc_is_alive(*tid) ? NULL : proc_status(*tid, "State");
        if (state && *state != 't')
            error = error_create(0, "no debugger holds thread %d, so its registers may have changed; stop it", *tid);
        else if (state && index_find(&given, (uint64_t)*tid) == NOT_INDEXED)
            error = error_create(0, "the registers of thread %d were not given", *tid);
    }
    free(ids.items);
    return error;
}
