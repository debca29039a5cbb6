#include "stacks/store.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "layout/environment.h"

static int intern_module(StackStore *store, const RecordModule *module)
{
    uint64_t hash =
        hash_bytes(hash_word(record_module_identity(module), module->bias), module->path, strlen(module->path));
    size_t place = index_intern(&store->module_places, hash, store->modules.count);
    if (place == store->modules.count) {
        *VECTOR_ADD(&store->modules) = *module;
        store->modules.items[place].path = copy_text(module->path);
    }
    return (int)place;
}

/* `known` remembers the answers, plus one; it may be NULL. */
static int translate(StackStore *store, const RecordModule *modules, int *known, int module)
{
    if (module == NO_MODULE || !known)
        return module == NO_MODULE ? NO_MODULE : intern_module(store, &modules[module]);
    if (!known[module])
        known[module] = intern_module(store, &modules[module]) + 1;
    return known[module] - 1;
}

static size_t add(StackStore *store, const RecordModule *modules, int *known, const Unwound *unwound)
{
    uint64_t hash = unwound->end;
    VECTOR_EACH (frame, &unwound->frames)
        hash = hash_word(hash_word(hash_word(hash, (uintptr_t)frame->managed), frame->pc),
                         (uint64_t)translate(store, modules, known, frame->module));
    size_t place = index_intern(&store->stack_places, hash, store->stacks.count);
    if (place < store->stacks.count)
        return place;
    size_t count = unwound->frames.count;
    Unwound copy = {.frames = {allocate(count, sizeof(RecordFrame)), count, count},
                    .end = unwound->end,
                    .lacks_file = translate(store, modules, known, unwound->lacks_file)};
    for (size_t i = 0; i < count; i++) {
        copy.frames.items[i] = unwound->frames.items[i];
        copy.frames.items[i].module = translate(store, modules, known, unwound->frames.items[i].module);
    }
    *VECTOR_ADD(&store->stacks) = copy;
    return place;
}

size_t stack_store_add(StackStore *store, const Scene *scene, const Unwound *unwound)
{
    if (store->generation != scene->generation)
        for (store->translation.count = 0; store->translation.count < scene->modules.records.count;)
            *VECTOR_ADD(&store->translation) = 0;
    store->generation = scene->generation;
    return add(store, scene->modules.records.items, store->translation.items, unwound);
}

size_t stack_store_add_from(StackStore *store, const RecordModule *modules, const Unwound *unwound)
{
    return add(store, modules, NULL, unwound);
}

static bool is_in(const Frame *frame, const char *file)
{
    return frame->module && text_equal(path_basename(frame->module), file);
}

/* The agent's frames do not show, except for a function that it replaces and does not pass on to libc. */
static bool is_hidden(Frame *frame, const FrameList *shown)
{
    if (!is_in(frame, AGENT_FILE_NAME) && !is_in(frame, CRASH_AGENT_FILE_NAME))
        return false;
    const char *name = frame->function && !frame->inlined ? text_after(frame->function, "replace_") : NULL;
    if (!name || shown->count > 0)
        return true;
    Frame replaced = {.function = copy_text(name)};
    frame_deinit(frame);
    *frame = replaced;
    return false;
}

CallStack stack_store_name(const StackStore *store, size_t place, Symbolizer *symbolizer, int pid, TextList *notes)
{
    const Unwound *raw = &store->stacks.items[place];
    CallStack stack = {.present = true, .end = raw->end};
    AUTO_FREE RecordStack *part = NEW(RecordStack);
    for (size_t first = 0; first < raw->frames.count; first += MAX_FRAMES) {
        part->present = true;
        part->count = min_u64(raw->frames.count - first, MAX_FRAMES);
        memcpy(part->frames, raw->frames.items + first, part->count * sizeof *part->frames);
        CallStack named = symbolize_stack(symbolizer, part, store->modules.items, pid, notes);
        VECTOR_EACH (frame, &named.frames) {
            if (is_hidden(frame, &stack.frames))
                frame_deinit(frame);
            else
                *VECTOR_ADD(&stack.frames) = *frame;
        }
        free(named.frames.items);
    }
    if (raw->lacks_file != NO_MODULE)
        text_list_add_once(
            notes,
            format_text("stacks are cut in %s, as unwinding needs that very file; give its folder with --symbols",
                        store->modules.items[raw->lacks_file].path));
    return stack;
}

void stack_store_deinit(StackStore *store)
{
    VECTOR_EACH (module, &store->modules)
        free((char *)module->path);
    VECTOR_EACH (stack, &store->stacks)
        free(stack->frames.items);
    free(store->modules.items);
    free(store->stacks.items);
    free(store->translation.items);
    index_deinit(&store->stack_places);
    index_deinit(&store->module_places);
}
