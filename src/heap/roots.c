#include "heap/roots.h"

#include <stdlib.h>

#include "base/system.h"
#include "base/text.h"
#include "heap/thread_stacks.h"
#include "layout/processor_x86_64.h"
#include "mark/roots.h"
#include "symbols/demangle.h"
#include "target/core.h"
#include "target/usage.h"

/* A thread's descriptor holds the values of its first keys. Its size serves only to name them. */
enum { DESCRIPTOR_BYTES = 2304, MAX_PROGRAM_HEADERS = 64 };

/* With more, unwinding them all would lengthen the pause. */
enum { MAX_UNWOUND_THREADS = 256 };

typedef struct {
    RootPlaces *places;
    Subject *subject;
    const HeapProvider *provider;
    MappingList mappings; /* whose paths are the scene's */
    VECTOR(RootThread) threads;
    VECTOR(RootArea) known; /* the parts of memory that belong to threads, in order */
    size_t next_known;
    size_t next_own; /* of the provider's own memory */
} Survey;

const char *root_kind_name(RootKind kind)
{
    static const char *const names[] = {"global", "thread-local", "stack", "mapping", "register", "kernel"};
    return names[kind];
}

static void add_word(Survey *survey, RootWord word)
{
    if (range_holds(survey->provider->graph->bounds, word.value))
        *VECTOR_ADD(&survey->places->words) = word;
}

static void add_kernel_word(void *survey, uint64_t value)
{
    add_word(survey, (RootWord){value, ROOT_KERNEL, 0, "the data of an epoll set or timer"});
}

/* A copy in progress may hold the only pointer in a vector register. */
static void add_registers(Survey *survey, const TargetThread *thread)
{
    static const char *const names[] = {REGISTER_NAMES};
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        if (register_known(&thread->registers, i))
            add_word(survey, (RootWord){thread->registers.values[i], ROOT_REGISTER, thread->tid, names[i]});
    uint64_t vectors[MAX_VECTOR_STATE_BYTES / sizeof(uint64_t)];
    size_t size =
        survey->subject->stop && thread_may_use_vectors(thread) ? thread_read_vectors(thread->tid, vectors) : 0;
    for (size_t i = 0; i < size / sizeof *vectors; i++)
        add_word(survey, (RootWord){vectors[i], ROOT_REGISTER, thread->tid, "a vector register"});
}

/* Most memory without access is a guard or is only reserved, but a program may also lock away what it has written. */
static void open_sealed(const Target *target, MappingList *mappings)
{
    const Core *core = target_core(target);
    CLEANUP(usages_deinit) UsageList usages = {0};
    VECTOR_EACH (mapping, mappings) {
        if (mapping->readable || mapping->shared || mapping->path[0] == '/')
            continue;
        if (!core && usages.count == 0)
            error_destroy(usages_read(target, &usages));
        Usage usage = usage_at(&usages, mapping->range.start);
        mapping->readable = core ? core_holds_some(core, mapping->range) : usage_has_contents(&usage);
    }
}

/* A core does not name the main stack, and may have several segments for one mapping. */
MappingList root_mappings(const Target *target, const MappingList *all)
{
    MappingList mappings = {0};
    Address in_main_stack = target_auxiliary(target, AT_RANDOM);
    Mapping *last = NULL;
    VECTOR_EACH (mapping, all) {
        if (last && last->range.end == mapping->range.start && !last->path[0] && !mapping->path[0] &&
            last->readable == mapping->readable && last->writable == mapping->writable)
            last->range.end = mapping->range.end;
        else
            *(last = VECTOR_ADD(&mappings)) = *mapping;
    }
    Mapping *stack = (Mapping *)mappings_find(&mappings, in_main_stack);
    if (stack && !stack->path[0])
        stack->path = "[stack]";
    open_sealed(target, &mappings);
    return mappings;
}

/* At most; modules that were loaded later may have theirs elsewhere. */
static size_t static_tls_bytes(const Scene *scene)
{
    size_t bytes = 0;
    VECTOR_EACH (layout, &scene->modules.layouts) {
        Elf64_Ehdr file;
        Elf64_Phdr headers[MAX_PROGRAM_HEADERS];
        if (target_read(scene->target, layout->range.start, &file, sizeof file) != sizeof file)
            continue;
        size_t size = min_u64(file.e_phnum, MAX_PROGRAM_HEADERS) * sizeof *headers;
        size = target_read(scene->target, layout->range.start + file.e_phoff, headers, size);
        for (size_t i = 0; i < size / sizeof *headers; i++)
            if (headers[i].p_type == PT_TLS && is_power_of_two(headers[i].p_align))
                bytes = align_up(bytes + headers[i].p_memsz, headers[i].p_align);
    }
    return align_up(bytes, sizeof(uint64_t));
}

static void add_known(Survey *survey, RootArea area)
{
    if (area.range.start < area.range.end)
        *VECTOR_ADD(&survey->known) = area;
}

/* A frame ends at the stack pointer of its caller. */
static void add_stack(Survey *survey, const TargetThread *thread, Range live)
{
    Unwound stack = {0};
    RegisterList states = {0};
    if (live.start < live.end && survey->subject->threads.count <= MAX_UNWOUND_THREADS)
        unwinder_trace(survey->subject->scene.unwinder, thread->registers, &stack, &states);
    for (size_t i = 0; i + 1 < states.count && range_holds(live, states.items[i + 1].values[REGISTER_SP]); i++) {
        const RecordFrame *frame = &stack.frames.items[i];
        Address top = states.items[i + 1].values[REGISTER_SP];
        add_known(survey, (RootArea){{live.start, top}, ROOT_STACK, thread->tid, frame->pc - !frame->exact});
        live.start = top;
    }
    add_known(survey, (RootArea){live, ROOT_STACK, thread->tid, 0});
    free(stack.frames.items);
    free(states.items);
}

static void add_thread(Survey *survey, const TargetThread *thread, size_t tls_bytes)
{
    Address pointer = thread->thread_pointer;
    Range own = thread_stack_of(survey->subject->target, pointer);
    Range locals = {pointer - min_u64(pointer, tls_bytes), pointer ? pointer + DESCRIPTOR_BYTES : 0};
    add_known(survey, (RootArea){locals, ROOT_THREAD_LOCAL, thread->tid, 0});
    add_registers(survey, thread);
    if (!register_known(&thread->registers, REGISTER_SP))
        return;
    Address lowest = thread->registers.values[REGISTER_SP] - RED_ZONE_BYTES;
    *VECTOR_ADD(&survey->threads) = (RootThread){lowest, {.own = own}};
    const Mapping *mapping = mappings_find(&survey->mappings, lowest + RED_ZONE_BYTES);
    Address top = range_holds(own, lowest)                          ? locals.start
                  : mapping && text_equal(mapping->path, "[stack]") ? mapping->range.end
                                                                    : 0;
    add_stack(survey, thread, (Range){lowest, top});
}

/* glibc keeps the stack of a finished thread. Its frames and thread-locals are dead, but its descriptor still holds its
 * result and its table of thread-local storage. */
static void add_finished_threads(Survey *survey)
{
    StackRanges stacks = finished_stacks(survey->subject);
    VECTOR_EACH (stack, &stacks)
        *VECTOR_ADD(&survey->threads) =
            (RootThread){stack->end, {.own = {stack->start, stack->end + DESCRIPTOR_BYTES}}};
    free(stacks.items);
}

static void add_area(Survey *survey, RootArea area)
{
    if (area.range.start < area.range.end)
        *VECTOR_ADD(&survey->places->areas) = area;
}

/* The end of a module's variables is in an anonymous mapping, which the kernel may have joined to the next. */
static void add_unowned(Survey *survey, Range range)
{
    const RecordModule *module = scene_module_at(&survey->subject->scene, range.start);
    Address end = module ? min_u64(range.end, align_up(module->range.end, PAGE_BYTES)) : range.start;
    add_area(survey, (RootArea){{range.start, end}, .kind = ROOT_GLOBAL});
    add_area(survey, (RootArea){{max_u64(end, range.start), range.end}, .kind = ROOT_MAPPING});
}

/* Ranges come in order, here and below. */
static void add_by_owner(Survey *survey, Range range)
{
    for (; survey->next_known < survey->known.count && range.start < range.end; survey->next_known++) {
        const RootArea *known = &survey->known.items[survey->next_known];
        if (known->range.start >= range.end)
            break;
        if (known->range.end <= range.start)
            continue;
        Range shared = {max_u64(range.start, known->range.start), min_u64(range.end, known->range.end)};
        add_unowned(survey, (Range){range.start, shared.start});
        add_area(survey, (RootArea){shared, known->kind, known->tid, known->instruction});
        if ((range.start = shared.end) < known->range.end)
            break;
    }
    add_unowned(survey, range);
}

static void add_outside_heap(void *context, Range range)
{
    Survey *survey = context;
    for (; survey->next_own < survey->provider->own_memory.count; survey->next_own++) {
        Range own = survey->provider->own_memory.items[survey->next_own];
        if (own.start >= range.end)
            break;
        add_by_owner(survey, (Range){range.start, max_u64(range.start, own.start)});
        if ((range.start = max_u64(range.start, own.end)) >= range.end)
            return;
    }
    add_by_owner(survey, range);
}

void root_places_find(RootPlaces *places, Subject *subject, const HeapProvider *provider)
{
    Survey survey = {places, subject, .provider = provider};
    *places = (RootPlaces){0};
    survey.mappings = root_mappings(subject->target, &subject->scene.mappings);
    size_t tls_bytes = static_tls_bytes(&subject->scene);
    VECTOR_EACH (thread, &subject->threads)
        add_thread(&survey, &thread->thread, tls_bytes);
    add_finished_threads(&survey);
    target_each_kernel_word(subject->target, add_kernel_word, &survey);
    if (!target_is_live(subject->target))
        VECTOR_EACH (word, &target_core(subject->target)->vector_words)
            add_word(&survey, (RootWord){word->value, ROOT_REGISTER, word->tid, "a vector register"});
    ranges_sort(survey.known.items, survey.known.count, sizeof(RootArea));
    Roots roots = {.threads = survey.threads.items, .thread_count = survey.threads.count};
    VECTOR_EACH (mapping, &survey.mappings)
        roots_each_range(&roots, mapping, add_outside_heap, &survey);
    free(survey.mappings.items);
    free(survey.threads.items);
    free(survey.known.items);
}

const char *roots_lacking(const Target *target)
{
    const Core *core = target_core(target);
    return !core ? NULL
           : !core->outer_roots.is_known
               ? "this core lacks the data of epoll sets and timers, and memory marked MADV_DONTDUMP, so a block that "
                 "only they point to seems lost; 'inquest dump' has or notes those"
           : core->outer_roots.withheld_bytes ? "the program keeps some of its memory out of cores with MADV_DONTDUMP, "
                                                "so a block that only that points to seems lost"
                                              : NULL;
}

void root_places_deinit(RootPlaces *places)
{
    free(places->areas.items);
    free(places->words.items);
}

/* Without a symbol, each word is a variable of its own. */
static char *name_global(const Scene *scene, Address slot, Range *span)
{
    const RecordModule *module = scene_module_at(scene, slot);
    if (!module)
        return NULL;
    Address offset = slot - module->bias;
    const char *symbol = image_variable_at(symbolizer_image(scene->symbolizer, module, scene->view), offset, span);
    *span = symbol ? (Range){span->start + module->bias, span->end + module->bias} : (Range){slot, slot + sizeof slot};
    return symbol ? demangle(symbol) : format_text("%s+0x%lx", path_basename(module->path), offset);
}

static char *name_mapping(const Scene *scene, const RootArea *area)
{
    const Mapping *mapping = mappings_find(&scene->mappings, area->range.start);
    return mapping && mapping->path[0] == '/' ? copy_text(mapping->path) : format_text("0x%lx", area->range.start);
}

static char *name_frame_of(const Scene *scene, const RootArea *area)
{
    const char *symbol = area->instruction ? scene_function_at(scene, area->instruction) : NULL;
    AUTO_FREE char *function = symbol ? demangle(symbol) : NULL;
    return function ? bare_function_name(function) : NULL;
}

HeapRoot root_at(const Scene *scene, const RootArea *area, Address slot, Range *span)
{
    *span = area->range;
    char *name = area->kind == ROOT_GLOBAL    ? name_global(scene, slot, span)
                 : area->kind == ROOT_MAPPING ? name_mapping(scene, area)
                                              : name_frame_of(scene, area);
    return (HeapRoot){root_kind_name(area->kind), area->kind == ROOT_GLOBAL && name ? span->start : 0, area->tid, name};
}
