#include "model/snapshot.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

static uint64_t identity_of(const Snapshot *snapshot, const LeakFacts *facts, size_t first_frame)
{
    uint64_t identity = hash_word(facts->source, (uint64_t)facts->leak_class << 8), of_module = 0;
    int module = NO_MODULE;
    for (size_t i = first_frame; i < snapshot->frames.count; i++) {
        const RecordFrame *frame = &snapshot->frames.items[i];
        if (frame->module != module && (module = frame->module) != NO_MODULE)
            of_module = record_module_identity(&snapshot->modules.items[module]);
        identity = frame->function ? hash_bytes(identity, frame->function, strlen(frame->function))
                   : module == NO_MODULE
                       ? hash_word(identity, frame->pc)
                       : hash_word(hash_word(identity, of_module), frame->pc - snapshot->modules.items[module].bias);
    }
    return identity;
}

void snapshot_add_group(Snapshot *snapshot, const LeakFacts *facts, size_t first_frame, StackEnd end)
{
    uint64_t identity = identity_of(snapshot, facts, first_frame);
    size_t place = index_intern(&snapshot->places, identity, snapshot->groups.count);
    if (place == snapshot->groups.count) {
        *VECTOR_ADD(&snapshot->groups) =
            (SnapshotGroup){*facts, identity, first_frame, snapshot->frames.count - first_frame, end};
    } else {
        leak_facts_add(&snapshot->groups.items[place].facts, facts);
        snapshot->frames.count = first_frame;
    }
}

const SnapshotGroup *snapshot_find(const Snapshot *snapshot, uint64_t identity)
{
    size_t place = index_find(&snapshot->places, identity);
    return place == NOT_INDEXED ? NULL : &snapshot->groups.items[place];
}

void snapshot_deinit(Snapshot *snapshot)
{
    free(snapshot->name);
    free(snapshot->modules.items);
    free(snapshot->frames.items);
    free(snapshot->groups.items);
    index_deinit(&snapshot->places);
    text_list_deinit(&snapshot->strings);
    text_list_deinit(&snapshot->notes);
}
