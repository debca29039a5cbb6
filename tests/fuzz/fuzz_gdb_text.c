/* Saved text of gdb and eu-stack. */
#include "fuzz.h"

#include "profile/gdb_text.h"

static void begin_probe(void *probes, uint64_t time)
{
    (void)time;
    ++*(size_t *)probes;
}

static void check_thread(void *probes, int tid, const char *name, CallStack stack, Address lock, const char *lock_name)
{
    (void)name;
    size_t depth = stack.frames.count;
    if (*(size_t *)probes == 0 || tid < 0 || depth > MAX_SAVED_DEPTH || (lock_name && !lock) ||
        (depth > 0 && stack.frames.items[depth - 1].inlined))
        __builtin_trap();
    call_stack_deinit(&stack);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t probes = 0;
    CLEANUP(line_reader_close) LineReader *lines = line_reader_adopt(fuzz_file(data, size), "input");
    error_destroy(gdb_text_read(lines, &(GdbTextSink){begin_probe, check_thread, &probes}));
    return 0;
}
