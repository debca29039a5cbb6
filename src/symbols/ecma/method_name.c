#include "symbols/ecma/method_name.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbols/ecma/generated.h"
#include "symbols/ecma/members.h"
#include "symbols/ecma/signature.h"

/* The compiler needs two steps: from a state machine to a lambda, and from there to its method. */
enum { MAX_ORIGINS = 4 };

static void write_own_name(Writer *out, Metadata *metadata, Token method)
{
    writer_text(out, metadata_string(metadata, method, METHOD_NAME));
    write_generic_parameters(out, metadata, method, 0);
    write_parameters(out, metadata, method);
}

/* MoveNext is the body of the source's method, so it adds nothing to that name. */
static void write_machine_part(Writer *out, Metadata *metadata, Token method)
{
    const char *name = metadata_string(metadata, method, METHOD_NAME);
    if (text_after(name, "<>m__Finally")) {
        writer_text(out, "+{finally}");
    } else if (!text_equal(name, "MoveNext")) {
        writer_char(out, '+');
        write_own_name(out, metadata, method);
    }
}

/* A local function may start with copies of the generic parameters of the method around it. */
static uint32_t copied_generic_parameters(Metadata *metadata, Token local, Token outer)
{
    uint64_t most = min_u64(generic_parameter_count(metadata, local), generic_parameter_count(metadata, outer));
    uint32_t count = 0;
    while (count < most &&
           text_equal(generic_parameter_name(metadata, local, count), generic_parameter_name(metadata, outer, count)))
        count++;
    return count;
}

static void write_inner_function(Writer *out, Metadata *metadata, Token method, const Origin *origin)
{
    writer_char(out, '+');
    if (origin->kind == ORIGIN_LAMBDA) {
        writer_text(out, "{lambda}");
    } else {
        writer_bytes(out, origin->local.text, origin->local.length);
        write_generic_parameters(out, metadata, method, copied_generic_parameters(metadata, method, origin->method));
    }
    write_parameters(out, metadata, method);
}

static void write_some_overload(Writer *out, Metadata *metadata, const Origin *origin)
{
    write_type_definition(out, metadata, origin->type);
    writer_char(out, '.');
    for (size_t i = 0; i < origin->name.length; i++)
        writer_char(out, (char)(origin->name.text[i] == '-' ? '.' : origin->name.text[i]));
    writer_text(out, "(...)");
}

static void write_method(Writer *out, Metadata *metadata, Token method, unsigned depth)
{
    Origin origin = depth < MAX_ORIGINS ? method_origin(metadata, method) : (Origin){0};
    if (origin.kind == ORIGIN_NONE) {
        write_type_definition(out, metadata, method_type(metadata, method));
        writer_char(out, '.');
        write_own_name(out, metadata, method);
        return;
    }
    if (origin.method)
        write_method(out, metadata, origin.method, depth + 1);
    else
        write_some_overload(out, metadata, &origin);
    if (origin.kind == ORIGIN_STATE_MACHINE)
        write_machine_part(out, metadata, method);
    else
        write_inner_function(out, metadata, method, &origin);
}

char *method_name(Metadata *metadata, Token method)
{
    char text[MAX_METHOD_NAME];
    Writer out = WRITER_OVER(text);
    metadata_begin(metadata);
    write_method(&out, metadata, method, 0);
    return metadata->failed ? NULL : format_text("%s%s", text, out.overflowed ? "..." : "");
}
