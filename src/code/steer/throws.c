#include "code/steer/throws.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/spelling.h"

enum { MAX_NAMES = 64, MAX_NAME_BYTES = KIB, BASE_IS_PUBLIC = 2 };

/* Of the C++ ABI. What follows the name depends on the class that `vtable` stands for. */
typedef struct {
    Address vtable;
    Address name;
    union {
        Address only_base;
        struct {
            uint32_t flags;
            uint32_t base_count;
        };
    };
} TypeInfo;

typedef struct {
    Address type;
    uint64_t offset_and_flags;
} BaseInfo;

static Address word_at(const Target *target, Address address)
{
    Address word = 0;
    target_read(target, address, &word, sizeof word);
    return word;
}

/* A star marks a name that is local to its file. */
static char *name_of(const Target *target, Address type_info)
{
    char name[MAX_NAME_BYTES] = "";
    target_read(target, word_at(target, type_info + offsetof(TypeInfo, name)), name, sizeof name - 1);
    AUTO_FREE char *symbol = format_text("_ZTS%s", name + (*name == '*')), *readable = demangle(symbol);
    return copy_text(text_after(readable, "typeinfo name for "));
}

static void add_with_bases(TextList *names, const Target *target, Address address)
{
    TypeInfo info = {0};
    char *name = names->count < MAX_NAMES ? name_of(target, address) : NULL;
    if (!name)
        return;
    *VECTOR_ADD(names) = name;
    target_read(target, address, &info, sizeof info);
    AUTO_FREE char *kind = name_of(target, word_at(target, info.vtable - sizeof(Address)));
    if (kind && text_equal(kind, "__cxxabiv1::__si_class_type_info"))
        add_with_bases(names, target, info.only_base);
    size_t count =
        kind && text_equal(kind, "__cxxabiv1::__vmi_class_type_info") ? min_u64(info.base_count, MAX_NAMES) : 0;
    BaseInfo base;
    for (size_t i = 0;
         i < count && target_read(target, address + sizeof info + i * sizeof base, &base, sizeof base) == sizeof base;
         i++)
        if (base.offset_and_flags & BASE_IS_PUBLIC)
            add_with_bases(names, target, base.type);
}

Thrown thrown_by_type_info(const Target *target, Address type_info)
{
    Thrown thrown = {0};
    add_with_bases(&thrown.names, target, type_info);
    return thrown;
}

static Thrown thrown_as(Runtime *runtime, ManagedType *type)
{
    Thrown thrown = {.is_managed = true};
    for (; type && thrown.names.count < MAX_NAMES; type = type_at(runtime, type->data.parent))
        *VECTOR_ADD(&thrown.names) = copy_text(type_name(runtime, type));
    return thrown;
}

Thrown thrown_by_dispatcher(Runtime *runtime, Address argument)
{
    return thrown_as(runtime, dispatched_exception(runtime, argument).type);
}

Thrown thrown_by_thread(Runtime *runtime, int inner_tid)
{
    ManagedThreads threads = runtime_threads(runtime, NULL);
    const ManagedThread *thread = managed_thread_of(&threads, inner_tid);
    Thrown thrown = thrown_as(runtime, thread ? thread_exception(runtime, thread).type : NULL);
    free(threads.items);
    return thrown;
}

void thrown_deinit(Thrown *thrown)
{
    text_list_deinit(&thrown->names);
}

static bool is_named(const char *full, const char *wanted)
{
    for (const char *part = full; *part && *part != '<'; part++)
        if ((part == full || strchr(":.+", part[-1])) && spelling_hash(0, part) == spelling_hash(0, wanted))
            return true;
    return false;
}

bool thrown_is(const Thrown *thrown, const char *wanted)
{
    if (text_equal(wanted, "*") || strcasecmp(wanted, thrown->is_managed ? "clr" : "eh") == 0)
        return true;
    VECTOR_EACH (name, &thrown->names)
        if (is_named(*name, wanted))
            return true;
    return false;
}
