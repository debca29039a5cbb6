#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/system.h"
#include "dump/dump.h"
#include "target/core.h"

static void assert_crashed_at_24(const Core *core)
{
    assert_true(core->has_signal_details);
    assert_int_equal(core->signal.si_signo, SIGSEGV);
    assert_int_equal(core->signal.si_code, SEGV_MAPERR);
    assert_int_equal((Address)core->signal.si_addr, 24);
}

UNIT_TEST(a_dump_with_a_version_1_note_has_names_and_inner_ids)
{
    Core *core;
    assert_null(core_open("samples/dump-1.core.zst", &core));
    assert_crashed_at_24(core);
    assert_int_equal(core->labels.count, 3);
    assert_string_equal(core->labels.items[0].name, "culprit");
    assert_int_equal(core->labels.items[0].inner_tid, 3);
    assert_int_equal(core->labels.items[0].tid, core->threads.items[0].tid);
    core_destroy(core);
}

UNIT_TEST(a_dump_with_a_version_1_note_of_roots_has_the_kernels_words)
{
    Core *core;
    assert_null(core_open("samples/dump-roots-1.core.zst", &core));
    assert_true(core->outer_roots.is_known);
    assert_int_equal(core->outer_roots.withheld_bytes, PAGE_BYTES);
    assert_int_equal(core->outer_roots.kernel_words.count, 1);
    core_destroy(core);
}

UNIT_TEST(a_core_of_the_kernels_has_its_signal)
{
    Core *core;
    assert_null(core_open("samples/kernel.core.zst", &core));
    assert_crashed_at_24(core);
    assert_int_equal(core->labels.count, core->threads.count);
    assert_string_equal(core->labels.items[0].name, "");
    core_destroy(core);
}

static Core *write_and_open(const GatheredThread *thread)
{
    CLEANUP(target_close) Target *target = NULL;
    assert_null(target_open_process(getpid(), &target));
    CLEANUP(system_close) int fd = memfd_create("core", 0);
    DumpOutput output = {.fd = fd, .form = DUMP_SPARSE};
    assert_null(dump_write_gathered(target, thread, 1, &output));
    assert_int_equal(output.code, 0);
    AUTO_FREE char *path = format_text("/proc/self/fd/%d", fd);
    Core *core;
    assert_null(core_open(path, &core));
    return core;
}

UNIT_TEST(a_gathered_thread_comes_back_with_no_more_than_was_known)
{
    char stack[64] = "as it is now", seen[64] = "";
    Address sp = (Address)stack + 8;
    GatheredThread gathered = {.thread = {.tid = 7, .call = {SYS_futex, {1, 2, 3, 4, 5, 6}}},
                               .name = "waiter",
                               .pieces = {{{sp, sp + 10}, "as it was"}, {{sp + 6, sp + 12}, "was\0!"}}};
    register_set(&gathered.thread.registers, REGISTER_SP, sp);
    Core *core = write_and_open(&gathered);
    const TargetThread *thread = &core->threads.items[0];
    assert_memory_equal(&thread->call, &gathered.thread.call, sizeof(Call));
    assert_int_equal(thread->registers.known, 1 << REGISTER_SP);
    assert_int_equal(thread->registers.values[REGISTER_SP], sp);
    assert_string_equal(core->labels.items[0].name, "waiter");
    assert_int_equal(core->signal.si_signo, 0);
    assert_int_equal(core_read(core, sp, seen, sizeof seen), 12);
    assert_memory_equal(seen, "as it was\0!", 12);
    assert_int_equal(core_read(core, sp - 1, seen, 1), 0);
    core_destroy(core);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dump_with_a_version_1_note_has_names_and_inner_ids),
        cmocka_unit_test(a_dump_with_a_version_1_note_of_roots_has_the_kernels_words),
        cmocka_unit_test(a_core_of_the_kernels_has_its_signal),
        cmocka_unit_test(a_gathered_thread_comes_back_with_no_more_than_was_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
