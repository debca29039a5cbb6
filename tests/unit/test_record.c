#include "unit.h"

#include "base/escape.h"
#include "base/system.h"
#include "diagnose/record_reader.h"

static char sample[MAX_RECORD_BYTES], output[MAX_CRASH_RECORD_BYTES];

#define PLAIN_SAMPLE "samples/record-1.json"
#define CRASH_SAMPLE "samples/record-1-crash.json"

static size_t read_sample(const char *path)
{
    long size = system_read_file(path, sample, sizeof sample);
    assert_true(size > 0);
    return (size_t)size;
}

UNIT_TEST(a_format_1_record_opens_whole)
{
    ParsedRecord *parsed;
    assert_null(record_parse(sample, read_sample(PLAIN_SAMPLE), &parsed));
    assert_int_equal(parsed->record.incident.kind, KIND_USE_AFTER_FREE);
    assert_string_equal(parsed->record.stacks[ROLE_FREED].frames[0].function, "free");
    Writer writer = WRITER_OVER(output);
    record_write_json(&writer, &parsed->record);
    assert_string_equal(output, sample);
    parsed_record_destroy(parsed);
}

UNIT_TEST(a_format_1_crash_opens_whole)
{
    ParsedRecord *parsed;
    assert_null(record_parse(sample, read_sample(CRASH_SAMPLE), &parsed));
    assert_int_equal(parsed->record.incident.kind, KIND_STACK_OVERFLOW);
    assert_int_equal(parsed->record.thread_count, 2);
    Writer writer = WRITER_OVER(output);
    record_write_json(&writer, &parsed->record);
    assert_string_equal(output, sample);
    parsed_record_destroy(parsed);
}

UNIT_TEST(a_damaged_record_is_refused_or_harmless)
{
    srandom(1);
    size_t refused = 0, rounds = 5000;
    for (size_t round = 0; round < rounds; round++) {
        size_t size = read_sample(round % 2 ? PLAIN_SAMPLE : CRASH_SAMPLE);
        sample[(size_t)random() % size] = "0123456789-x\"{}[]"[random() % 17];
        ParsedRecord *parsed;
        Error *error = record_parse(sample, size, &parsed);
        refused += error != NULL;
        error_destroy(error);
        if (parsed) {
            Writer writer = WRITER_OVER(output);
            record_write_console(&writer, &parsed->record, round);
            parsed_record_destroy(parsed);
        }
    }
    assert_in_range(refused, 1, rounds - 1);
}

UNIT_TEST(any_bytes_survive_json)
{
    static const char alphabet[] = "a\"\\\n\x1b\x7f\x80\xbe\xbf\xc2\xe2\xed\xee\xf0\xf4\xff";
    srandom(2);
    for (int round = 0; round < 20000; round++) {
        char name[7] = "";
        for (size_t i = 0; i + 1 < sizeof name; i++)
            name[i] = alphabet[(size_t)random() % (sizeof alphabet - 1)];
        Writer writer = WRITER_OVER(output);
        writer_text(&writer, "{\"inquest_record\":1,\"type\":\"site\",\"modules\":[],\"program\":");
        escape_json(&writer, name);
        writer_char(&writer, '}');
        ParsedRecord *parsed;
        assert_null(record_parse(output, writer.length, &parsed));
        assert_string_equal(parsed->record.program, name);
        parsed_record_destroy(parsed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_format_1_record_opens_whole),
        cmocka_unit_test(a_format_1_crash_opens_whole),
        cmocka_unit_test(a_damaged_record_is_refused_or_harmless),
        cmocka_unit_test(any_bytes_survive_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
