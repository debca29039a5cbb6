#include "symbols/spelling.h"

#include <ctype.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/text.h"

#define ANONYMOUS "(anonymous namespace)"

typedef struct {
    uint64_t hash;
    uint64_t integer;   /* the sum of the words of an integer type, which come in any order */
    uint64_t constants; /* a bit for each depth at which a "const" waits for the end of its type */
    unsigned depth;
} Spelling;

size_t spelling_word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((uint8_t)text[length]) || text[length] == '_' || (uint8_t)text[length] >= 0x80)
        length++;
    return length;
}

static bool is_word(const char *text, size_t length, const char *word)
{
    return text_after(text, word) == text + length;
}

static void end_integer(Spelling *spelling)
{
    if (spelling->integer)
        spelling->hash = hash_word(spelling->hash, spelling->integer);
    spelling->integer = 0;
}

static void end_type(Spelling *spelling)
{
    uint64_t bit = 1UL << spelling->depth % 64;
    if (spelling->constants & bit)
        spelling->hash = hash_text(spelling->hash, "const");
    spelling->constants &= ~bit;
}

static void add_word(Spelling *spelling, const char *word, size_t length)
{
    static const char *const integer_words[] = {"int", "long", "short", "unsigned", "signed", "char"};
    for (size_t i = 0; i < COUNT_OF(integer_words); i++)
        if (is_word(word, length, integer_words[i])) {
            spelling->integer = (spelling->integer | 1) + (i ? 1UL << 8 * i : 0);
            return;
        }
    if (is_word(word, length, "const")) {
        spelling->constants |= 1UL << spelling->depth % 64;
        return;
    }
    end_integer(spelling);
    while (isdigit((uint8_t)*word) && strchr("uUlL", word[length - 1]))
        length--;
    spelling->hash = hash_word(hash_bytes(spelling->hash, word, length), 0);
}

static void add_mark(Spelling *spelling, char mark)
{
    end_integer(spelling);
    if (mark != '<')
        end_type(spelling);
    spelling->depth += (unsigned)((mark == '<') - (mark == '>'));
    spelling->hash = hash_word(spelling->hash, (uint8_t)mark);
}

static const char *past_default_argument(const char *text)
{
    const char *at = text_after(text, ", std::allocator<");
    at = at ? at : text_after(text, ", std::default_delete<");
    for (int depth = 1; at && *at; at++)
        if ((depth += (*at == '<') - (*at == '>')) == 0)
            return at + 1 + (at[1] == ' ');
    return NULL;
}

uint64_t spelling_hash(uint64_t scope, const char *name)
{
    Spelling spelling = {.hash = scope};
    for (size_t length; *name; name += max_u64(length, 1)) {
        if (spelling.depth > 0 && text_after(name, STRING_CLASS)) {
            add_word(&spelling, "std", strlen("std"));
            add_word(&spelling, "string", strlen("string"));
            length = strlen(STRING_CLASS);
        } else if ((length = spelling_word_length(name))) {
            add_word(&spelling, name, length);
        } else if (text_after(name, ANONYMOUS)) {
            length = strlen(ANONYMOUS);
        } else if (*name == ',' && past_default_argument(name)) {
            length = (size_t)(past_default_argument(name) - name);
        } else if (*name != ' ' && *name != ':') {
            add_mark(&spelling, *name);
        }
    }
    end_integer(&spelling);
    end_type(&spelling);
    return spelling.hash;
}

const char *spelling_last_part(const char *name)
{
    const char *last = name;
    for (int depth = 0; *name; name++) {
        depth += (*name == '<' || *name == '(') - (*name == '>' || *name == ')');
        if (depth == 0 && text_after(name, "::"))
            last = name + 2;
    }
    return last;
}

char *spelling_shortened(const char *name)
{
    char *shortened = allocate(strlen(name) + 1, 1), *end = shortened;
    while (*name) {
        const char *rest = text_after(name, STRING_CLASS);
        if (rest)
            end = stpcpy(end, "std::string");
        else if (!(rest = past_default_argument(name)))
            *end++ = *name;
        name = rest ? rest : name + 1;
    }
    return shortened;
}
