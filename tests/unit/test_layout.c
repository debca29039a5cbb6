#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/sink.h"
#include "layout/heap.h"
#include "layout/options.h"

static bool parse(const char *text, Options *options)
{
    static char line[512];
    char reason[256];
    Writer copy = WRITER_OVER(line), error = WRITER_OVER(reason);
    writer_text(&copy, text);
    *options = options_default();
    return options_parse_line(options, line, true, &error);
}

UNIT_TEST(a_sink_drops_nothing_where_its_buffer_ends)
{
    static Sink sink;
    static char text[3 * sizeof sink.buffer], back[sizeof text];
    memset(text, 'a', sizeof text - 1);
    int fd = memfd_create("sink", MFD_CLOEXEC);
    sink_init(&sink, fd);
    escape_terminal(&sink.writer, text);
    assert_int_equal(sink_finish(&sink), 0);
    assert_int_equal(pread(fd, back, sizeof back, 0), sizeof text - 1);
    assert_string_equal(back, text);
    close(fd);
}

UNIT_TEST(sizes_as_people_write_them)
{
    static const struct {
        const char *line;
        uint64_t size;
    } good[] = {{"--quarantine=0", 0},
                {"--quarantine 4096", 4096},
                {"--quarantine=64M", 64UL * MIB},
                {"--quarantine=64mb", 64UL * MIB},
                {"--quarantine=2KiB", 2048},
                {"--quarantine=1.5G", 1536UL * MIB},
                {"\xef\xbb\xbf\t--quarantine\r\n'7B'\r\n", 7}};
    static const char *const bad[] = {"--quarantine=-1",       "--quarantine=1.5", "--quarantine=M",
                                      "--quarantine=1MM",      "--quarantine=2T",  "--quarantine",
                                      "--quarantine=16777216T"};
    Options options;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_true(parse(good[i].line, &options));
        assert_int_equal(options.quarantine, good[i].size);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(parse(bad[i], &options));
}

UNIT_TEST(options_survive_the_environment)
{
    Options sent = options_default(), received;
    sent.guard = GUARD_OFF;
    sent.fill = 0;
    sent.keep_going = true;
    sent.log = "it's a \"log\" \\ $HOME\n";
    sent.focus = (OptionList){{"Cart<long, int>::*", "3fa9c1d2"}, 2};
    char line[512];
    Writer writer = WRITER_OVER(line);
    options_write_line(&sent, &writer);
    assert_true(parse(line, &received));
    assert_true(received.guard == GUARD_OFF && received.fill == 0 && received.keep_going && !received.underrun);
    assert_string_equal(received.log, sent.log);
    assert_int_equal(received.focus.count, 2);
    assert_string_equal(received.focus.items[0], sent.focus.items[0]);
}

UNIT_TEST(each_size_gets_the_smallest_class_that_holds_it)
{
    for (size_t size = MIN_SLOT; size <= MAX_SLOT; size++) {
        unsigned size_class = size_class_of(size);
        assert_true(size_class < PACKED_CLASSES && size_class_bytes(size_class) % BLOCK_ALIGNMENT == 0);
        assert_in_range(size, size_class_bytes(size_class - 1) + 1, size_class_bytes(size_class));
    }
}

UNIT_TEST(the_reciprocal_divides_exactly)
{
    for (uint32_t size = MIN_SLOT; size <= SPAN_BYTES / 2; size += BLOCK_ALIGNMENT) {
        Span span = {.reciprocal = span_reciprocal(size)};
        for (uint32_t slot = 1; slot * size <= SPAN_BYTES; slot++) {
            assert_int_equal(span_slot_index(&span, slot * size - 1), slot - 1);
            assert_int_equal(span_slot_index(&span, slot * size), slot);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sink_drops_nothing_where_its_buffer_ends),
        cmocka_unit_test(sizes_as_people_write_them),
        cmocka_unit_test(options_survive_the_environment),
        cmocka_unit_test(each_size_gets_the_smallest_class_that_holds_it),
        cmocka_unit_test(the_reciprocal_divides_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
