#include "unit.h"

#include "base/memory.h"
#include "base/sha1.h"
#include "dotnet/type_name.h"
#include "symbols/ecma/il.h"

UNIT_TEST(type_names_read_as_in_csharp)
{
    static const char *const cases[][2] = {
        {"System.String", "System.String"},
        {"System.Int32[,][]", "System.Int32[,][]"},
        {"List`1", "List`1"},
        {"List`1[[Shop.Order, Shop]][]", "List<Shop.Order>[]"},
        {"Map`2[[A, a],[List`1[[B[], b]], c, Version=1.0]]", "Map<A, List<B[]>>"},
        {"Map`2+Entry[[A, a],[B, b]][]", "Map<A, B>+Entry[]"},
        {"Outer`1+Inner`1[[A, a],[B*, b]]&", "Outer<A>+Inner<B*>&"},
        {"Box`1[[Cart+<Load>d__3, Shop]]", "Box<Cart+<Load>d__3>"},
        {"Odd\\,Name`1[[A\\], a]]", "Odd,Name<A]>"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *name = readable_type_name(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
    }
}

UNIT_TEST(a_name_that_makes_no_sense_is_kept)
{
    static const char *const cases[] = {"",   "List`1[[A, a]", "List`2[[A, a]]", "List`1[[A, a],[B, b]]", "A[", "A]",
                                        "A\\"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *name = readable_type_name(cases[i]);
        assert_string_equal(name, cases[i]);
    }
}

/* The examples of FIPS 180. The second needs a block of its own for the length. */
UNIT_TEST(sha1_gives_the_published_digests)
{
    static const char *const cases[][2] = {
        {"abc", "a9993e364706816aba3e25717850c26c9cd0d89d"},
        {"abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq", "84983e441c3bd26ebaae4aa1f95129e5e54670f1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint8_t digest[SHA1_BYTES];
        char text[2 * SHA1_BYTES + 1];
        Writer writer = WRITER_OVER(text);
        sha1((const uint8_t *)cases[i][0], strlen(cases[i][0]), digest);
        writer_hex_bytes(&writer, digest, sizeof digest);
        assert_string_equal(text, cases[i][1]);
    }
}

UNIT_TEST(an_instruction_that_is_cut_or_undefined_is_refused)
{
    static const uint8_t code[] = {0xfe, 0x0c, 0x01, 0x80, 0x2b, 0xfa, 0x24, 0x45, 0xff, 0xff, 0xff, 0xff, 0x20, 0x01};
    IlBody body = {.code = cursor_over(code, sizeof code)};
    char text[64];
    Writer writer = WRITER_OVER(text);
    assert_int_equal(il_write_instruction(&writer, &body, 0, NULL, 0), 4);
    writer_text(&writer, "; ");
    assert_int_equal(il_write_instruction(&writer, &body, 4, NULL, 0), 6);
    assert_string_equal(text, "ldloc 32769; br.s IL_0000");
    assert_int_equal(il_write_instruction(&writer, &body, 6, NULL, 0), 0);
    assert_int_equal(il_write_instruction(&writer, &body, 7, NULL, 0), 0);
    assert_int_equal(il_write_instruction(&writer, &body, 12, NULL, 0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(type_names_read_as_in_csharp),
        cmocka_unit_test(a_name_that_makes_no_sense_is_kept),
        cmocka_unit_test(sha1_gives_the_published_digests),
        cmocka_unit_test(an_instruction_that_is_cut_or_undefined_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
