/* What native code may have done to the runtime before it crashed. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "dotnet/objects.h"
#include "heap/heap.h"
#include "heap/managed/managed.h"
#include "interop/explanation.h"

#define COLLECTED_MESSAGE "A callback was made on a garbage collected delegate of type '"

enum { SCANNED_WORDS = 8 * KIB, MESSAGE_UNITS = 512, SHOWN_DAMAGE = 3 };

/* The message goes on with "Assembly!Type::Invoke'.". */
static char *delegate_named_at(const Target *target, Address address)
{
    uint16_t units[MESSAGE_UNITS];
    size_t size = target_read(target, address, units, sizeof units);
    AUTO_FREE char *text = size > 0 && units[0] == 'A' ? utf16_to_text(units, size / sizeof *units) : NULL;
    const char *rest = text ? text_after(text, COLLECTED_MESSAGE) : NULL, *type = rest ? strchr(rest, '!') : NULL;
    const char *end = type ? strstr(type, "::") : NULL;
    return end ? copy_text_prefix(type + 1, (size_t)(end - type - 1)) : NULL;
}

/* The runtime notices such a call itself. It aborts while its frames still refer to its message. */
static char *collected_delegate(const Subject *subject, const Record *record)
{
    if (record->incident.signal != SIGABRT || record->thread_count == 0)
        return NULL;
    Address sp = record->thread(record, 0)->registers[REGISTER_SP];
    AUTO_FREE Address *words = allocate(SCANNED_WORDS, sizeof *words);
    size_t count = target_read(subject->target, sp, words, SCANNED_WORDS * sizeof *words) / sizeof *words;
    char *type = NULL;
    for (size_t i = 0; i < count && !type; i++) {
        const Mapping *mapping = mappings_find(&subject->scene.mappings, words[i]);
        type = mapping && mapping->writable ? delegate_named_at(subject->target, words[i]) : NULL;
    }
    return type;
}

/* The array or string that ends where the damage begins, in a few words; NULL if none does. */
static char *buffer_before(Runtime *runtime, const HeapDamage *damage)
{
    Instance object = damage->cut_walk && align_up(damage->suspect.end, sizeof(Address)) == damage->address
                          ? object_at(runtime, damage->suspect.start)
                          : (Instance){0};
    if (!object.type || !object.type->data.component_size || object.type->data.has_references ||
        object.type->data.is_free)
        return NULL;
    return format_text("the %s of length %u at 0x%lx", type_name(runtime, object.type), object_length(runtime, object),
                       object.object);
}

static void add_damage(Explanation *explanation, Runtime *runtime, const HeapDamage *damage, bool is_doubtful)
{
    AUTO_FREE char *buffer = buffer_before(runtime, damage);
    if (!buffer && is_doubtful)
        return;
    explanation->problem = PROBLEM_MANAGED_DAMAGE;
    *VECTOR_ADD(&explanation->evidence) =
        !buffer
            ? format_text("verifyheap: %s", damage->text)
            : format_text("verifyheap: %s seems to have been overrun: after it, %s%s", buffer, damage->text,
                          is_doubtful ? "; that is not certain, as the runtime may have been changing the heap" : "");
}

/* The agent has halted the other threads. */
static void verify_heap(Subject *subject, Explanation *explanation)
{
    CLEANUP(heap_close) Heap *heap = NULL;
    Error *error = heap_open(subject, HEAP_MANAGED, &heap);
    if (error || (error = heap_verify(heap))) {
        *VECTOR_ADD(&explanation->evidence) = format_text("verifyheap could not be done: %s", error->message);
        error_destroy(error);
        return;
    }
    HeapProvider *provider = heap_provider(heap);
    for (size_t i = 0; i < provider->damage.count && i < SHOWN_DAMAGE; i++)
        add_damage(explanation, subject->scene.runtime, &provider->damage.items[i], false);
    const HeapDamage *doubts;
    for (size_t i = 0, count = managed_doubts(provider, &doubts); i < count; i++)
        if (explanation->evidence.count < SHOWN_DAMAGE)
            add_damage(explanation, subject->scene.runtime, &doubts[i], true);
    if (!explanation->problem)
        *VECTOR_ADD(&explanation->evidence) = provider->why_partial
                                                  ? format_text("verifyheap cannot tell: %s", provider->why_partial)
                                                  : copy_text("verifyheap found no damage to the managed heap");
}

Explanation explain_crash(Subject *subject, const Record *record)
{
    Explanation explanation = {0};
    AUTO_FREE char *type = collected_delegate(subject, record);
    if (!type) {
        verify_heap(subject, &explanation);
        return explanation;
    }
    explanation.problem = PROBLEM_COLLECTED_DELEGATE;
    *VECTOR_ADD(&explanation.evidence) =
        format_text("native code called a delegate of type %s, which the garbage collector had freed", type);
    return explanation;
}
