#include "values/containers.h"

#include "base/text.h"
#include "symbols/spelling.h"
#include "values/objects.h"
#include "values/operators.h"

/* The layout of std::string. Short text is kept in place of the capacity. */
typedef struct {
    Address text;
    uint64_t length;
    uint64_t capacity;
    uint64_t rest;
} String;

enum { SHORT_CAPACITY = 15 };

static const Container none = {0};

static Datum field(Evaluator *evaluator, Datum object, const char *name)
{
    Datum found = object_find_member(evaluator, object, name);
    return found.type ? found : datum_none(evaluator);
}

static bool read_word(Evaluator *evaluator, Datum object, const char *name, uint64_t *word)
{
    Bits bits;
    Lack lack = datum_read_bits(evaluator, field(evaluator, object, name), &bits);
    *word = (uint64_t)bits;
    return !lack;
}

static Container text_at(Evaluator *evaluator, Address address, uint64_t length)
{
    return (Container){CONTAINER_TEXT, datum_at(type_array_of(character_type(evaluator), length), address)};
}

static Container open_string(Evaluator *evaluator, Datum object)
{
    String string;
    if (datum_read(evaluator, object, &string, offsetof(String, rest)) || !string.text)
        return none;
    bool is_short = object.storage != STORED_IN_MEMORY || string.text == object.address + offsetof(String, capacity);
    return string.length > (is_short ? SHORT_CAPACITY : string.capacity)
               ? none
               : text_at(evaluator, string.text, string.length);
}

static Container open_view(Evaluator *evaluator, Datum object)
{
    uint64_t text, length;
    return read_word(evaluator, object, "_M_str", &text) && read_word(evaluator, object, "_M_len", &length)
               ? text_at(evaluator, text, length)
               : none;
}

static Container open_vector(Evaluator *evaluator, Datum object)
{
    Datum inner = field(evaluator, object, "_M_impl");
    const Type *pointer = type_stripped(field(evaluator, inner, "_M_start").type);
    uint64_t start, end, limit, size;
    if (pointer->kind != TYPE_POINTER || !type_size(pointer->target, &size) || size == 0 ||
        !read_word(evaluator, inner, "_M_start", &start) || !read_word(evaluator, inner, "_M_finish", &end) ||
        !read_word(evaluator, inner, "_M_end_of_storage", &limit) || start > end || end > limit ||
        (end - start) % size != 0)
        return none;
    Type *element = type_first_argument(type_resolved(object.type));
    return (Container){CONTAINER_ELEMENTS,
                       datum_at(type_array_of(element ? element : pointer->target, (end - start) / size), start)};
}

static Container open_array(Evaluator *evaluator, Datum object)
{
    Datum elements = field(evaluator, object, "_M_elems");
    return type_stripped(elements.type)->kind == TYPE_ARRAY ? (Container){CONTAINER_ELEMENTS, elements} : none;
}

/* With a deleter that takes no room it is just the pointer. A shared_ptr starts with its pointer. */
static Container open_pointer(Evaluator *evaluator, Datum object)
{
    Type *type = type_resolved(object.type), *target = type_first_argument(type);
    if (!target || (type->size != sizeof(Address) && !object_find_member(evaluator, object, "_M_ptr").type))
        return none;
    return (Container){CONTAINER_POINTER,
                       datum_part(object, 0, type_pointer_to(target->kind == TYPE_ARRAY ? target->target : target))};
}

Container container_of(Evaluator *evaluator, Datum object)
{
    static const struct {
        const char *name;
        Container (*open)(Evaluator *evaluator, Datum object);
    } classes[] = {
        {STRING_CLASS, open_string}, {"std::basic_string_view<char,", open_view}, {"std::vector<", open_vector},
        {"std::array<", open_array}, {"std::unique_ptr<", open_pointer},          {"std::shared_ptr<", open_pointer},
    };
    Type *type = type_stripped(object.type);
    for (size_t i = 0; type->kind == TYPE_STRUCT && i < COUNT_OF(classes); i++)
        if (text_after(type_qualified_name(type), classes[i].name))
            return classes[i].open(evaluator, object);
    return none;
}

uint64_t container_declared_size(Type *declaration)
{
    return text_equal(type_qualified_name(declaration), STRING_CLASS) ? sizeof(String) : 0;
}
