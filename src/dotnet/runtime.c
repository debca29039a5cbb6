#include "dotnet/runtime.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/progress.h"
#include "base/system.h"
#include "base/text.h"
#include "dotnet/find_dac.h"
#include "dotnet/loader.h"
#include "dotnet/mapped_files.h"
#include "dotnet/types.h"
#include "target/proc.h"

enum { OLDEST_MAJOR = 8, NEWEST_MAJOR = 10, SHORT_NAME = 512, MAX_NAME = 64 * KIB, MAX_LISTED = MIB, NOBODY = 65534 };

const RecordModule *runtime_module(const ModuleList *modules)
{
    VECTOR_EACH (module, &modules->records)
        if (text_equal(path_basename(module->path), RUNTIME_FILE_NAME))
            return module;
    return NULL;
}

Runtime *runtime_create(const Target *target, const MappingList *mappings, const ModuleList *modules,
                        Symbolizer *symbolizer)
{
    Runtime *runtime = NEW(Runtime);
    *runtime = (Runtime){target, mappings, modules, symbolizer, .files = mapped_files_create()};
    return runtime;
}

static void drop_caches(Runtime *runtime)
{
    types_destroy(runtime->types);
    loader_destroy(runtime->loader);
    runtime->types = NULL;
    runtime->loader = NULL;
}

void runtime_destroy(Runtime *runtime)
{
    if (!runtime)
        return;
    drop_caches(runtime);
    dac_destroy(runtime->dac);
    mapped_files_destroy(runtime->files);
    text_list_deinit(&runtime->notes);
    free(runtime->threads.items);
    free(runtime->version);
    free(runtime->refusal);
    free(runtime);
}

size_t runtime_read(Runtime *runtime, Address address, void *out, size_t size)
{
    bool is_copied = range_holds(runtime->copy.range, address) && size <= runtime->copy.range.end - address;
    size_t done = is_copied ? size : 0;
    if (is_copied)
        memcpy(out, runtime->copy.bytes + (address - runtime->copy.range.start), size);
    for (size_t more = 1; done < size && more > 0; done += more)
        if (!(more = target_read(runtime->target, address + done, (char *)out + done, size - done)) &&
            !target_is_live(runtime->target))
            more = mapped_files_read(runtime, address + done, (char *)out + done, size - done);
    if (runtime->touched && done > 0)
        *VECTOR_ADD(runtime->touched) = (Range){align_down(address, PAGE_BYTES), align_up(address + done, PAGE_BYTES)};
    return done;
}

enum { KEPT_PAGES = 256 };

struct KeptPage {
    Range range;
    uint8_t bytes[PAGE_BYTES];
};

void runtime_keep_pages(Runtime *runtime)
{
    runtime_drop_pages(runtime);
    runtime->pages = allocate(KEPT_PAGES, sizeof *runtime->pages);
}

void runtime_drop_pages(Runtime *runtime)
{
    free(runtime->pages);
    runtime->pages = NULL;
}

static bool read_kept(Runtime *runtime, Address address, void *out, size_t size)
{
    struct KeptPage *page = &runtime->pages[address / PAGE_BYTES % KEPT_PAGES];
    Address start = align_down(address, PAGE_BYTES);
    if (page->range.start != start)
        page->range = (Range){start, start + runtime_read(runtime, start, page->bytes, PAGE_BYTES)};
    if (!range_holds(page->range, address) || size > page->range.end - address)
        return false;
    memcpy(out, page->bytes + (address - start), size);
    return true;
}

uint64_t runtime_number(Runtime *runtime, Address address, size_t size)
{
    uint64_t number = 0;
    if (runtime->pages && size <= sizeof number && read_kept(runtime, address, &number, size))
        return number;
    return size <= sizeof number && runtime_read(runtime, address, &number, size) == size ? number : 0;
}

static size_t read_for_dac(void *runtime, Address address, void *out, size_t size)
{
    return runtime_read(runtime, address, out, size);
}

static bool context_for_dac(void *runtime, int inner_tid, ThreadContext *out)
{
    VECTOR_EACH (thread, &((Runtime *)runtime)->threads) {
        if (thread->inner_tid == inner_tid) {
            *out = context_from_registers(&thread->registers);
            return true;
        }
    }
    return false;
}

static Error *start(Runtime *runtime)
{
    const RecordModule *module = runtime_module(runtime->modules);
    runtime->has_told_failure = false;
    free(runtime->version);
    if (!module || !(runtime->version = runtime_version(runtime, module)))
        return error_create(0, "the version of its .NET runtime is not known, as neither the core nor a file has it; "
                               "give the folder of that very " RUNTIME_FILE_NAME " with --symbols");
    runtime->major = (int)strtol(runtime->version, NULL, 10);
    if (runtime->major < OLDEST_MAJOR || runtime->major > NEWEST_MAJOR)
        return error_create(0, "its runtime is .NET %s; only .NET %d to %d are read", runtime->version, OLDEST_MAJOR,
                            NEWEST_MAJOR);
    CLEANUP(system_close) int library = -1;
    int view = target_view(runtime->target);
    DacTarget target = {read_for_dac,
                        context_for_dac,
                        runtime,
                        module->range.start,
                        view ? (unsigned)proc_status_number(view, "Uid") : NOBODY,
                        view ? (unsigned)proc_status_number(view, "Gid") : NOBODY};
    Error *error = find_dac(runtime, module, &library);
    if (error || (error = dac_start(library, &target, &runtime->dac, &runtime->process)))
        return error;
    for (size_t i = 1; i < SOS_INTERFACE_COUNT; i++)
        runtime->sos[i] = dac_query(runtime->dac, runtime->process, &sos_interfaces[i]);
    return NULL;
}

bool runtime_has_failed(const Runtime *runtime)
{
    return runtime && runtime->dac && dac_failure(runtime->dac);
}

Error *runtime_take_failure(Runtime *runtime)
{
    if (!runtime_has_failed(runtime) || runtime->refusal || runtime->has_told_failure)
        return NULL;
    runtime->has_told_failure = true;
    return progress_is_cancelled() ? progress_error() : error_create(0, "%s", dac_failure(runtime->dac));
}

/* A DAC that has failed gets another try: it may have been at just one question, or one moment. */
Error *runtime_ready(Runtime *runtime)
{
    if (!runtime)
        return error_create(0, "this is no .NET process with a " RUNTIME_FILE_NAME
                               "; single-file and NativeAOT builds cannot be read");
    if (runtime_has_failed(runtime) && !runtime->refusal) {
        dac_destroy(runtime->dac);
        runtime->dac = NULL;
    }
    Error *error = runtime->refusal ? error_create(0, "%s", runtime->refusal) : runtime->dac ? NULL : start(runtime);
    if (error && !runtime->refusal && !progress_is_cancelled())
        runtime->refusal = copy_text(error->message);
    if (error)
        return error;
    if (runtime->is_stale)
        runtime_refresh(runtime);
    runtime->is_stale = false;
    if (runtime->globals.free || (SOS_CALL(runtime, SOS_GLOBALS, OUT(&runtime->globals)) && runtime->globals.free))
        return NULL;
    return runtime_error(runtime, "%s",
                         target_is_live(runtime->target)
                             ? "its .NET runtime is only just starting; try again"
                             : "the core lacks the data of its .NET runtime; take a full dump");
}

void runtime_forget(Runtime *runtime)
{
    struct Types *kept = runtime->keeps_types ? runtime->types : NULL;
    if (kept)
        runtime->types = NULL;
    drop_caches(runtime);
    runtime->types = kept;
    runtime->keeps_types = false;
    runtime->is_stale = true;
    runtime->threads.count = 0;
}

void runtime_start_over(Runtime *runtime)
{
    drop_caches(runtime);
    dac_destroy(runtime->dac);
    free(runtime->refusal);
    runtime->dac = NULL;
    runtime->refusal = NULL;
    runtime->globals = (SosGlobals){0};
}

void runtime_keep_types_once(Runtime *runtime)
{
    runtime->keeps_types = true;
}

void runtime_refresh(Runtime *runtime)
{
    dac_forget(runtime->dac);
    DAC_CALL(runtime->dac, runtime->process, PROCESS_FLUSH, VALUE(0));
}

const ManagedThread *managed_thread_of(const ManagedThreads *threads, int inner_tid)
{
    VECTOR_EACH (thread, threads)
        if (inner_tid && thread->data.inner_tid == (uint32_t)inner_tid)
            return thread;
    return NULL;
}

void runtime_add_thread(Runtime *runtime, int inner_tid, const Registers *registers)
{
    *VECTOR_ADD(&runtime->threads) = (KnownThread){inner_tid, *registers};
}

Error *runtime_error(const Runtime *runtime, const char *format, ...)
{
    char text[KIB];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return error_create(0, "%s", runtime_has_failed(runtime) ? dac_failure(runtime->dac) : text);
}

char *utf16_to_text(const uint16_t *units, size_t count)
{
    char *text = allocate(3 * count + 1, 1), *at = text;
    for (size_t i = 0; i < count && units[i]; i++) {
        uint32_t point = units[i];
        if (point >> 10 == 0x36 && i + 1 < count && units[i + 1] >> 10 == 0x37)
            point = 0x10000 + ((point & 0x3ff) << 10) + (units[++i] & 0x3ff);
        else if (point >> 11 == 0x1b)
            point = 0xfffd;
        unsigned more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        *at++ = (char)(more ? 0xff80 >> more | point >> 6 * more : point);
        while (more-- > 0)
            *at++ = (char)(0x80 | (point >> 6 * more & 0x3f));
    }
    return text;
}

char *runtime_name(Runtime *runtime, unsigned slot, Address address)
{
    for (uint32_t capacity = SHORT_NAME, needed;; capacity = (uint32_t)min_u64(needed + 1UL, MAX_NAME)) {
        AUTO_FREE uint16_t *units = allocate(capacity, sizeof *units);
        if (!SOS_CALL(runtime, slot, VALUE(address), VALUE(capacity), OUT_ARRAY(units, capacity), OUT(&needed)))
            return NULL;
        if (needed <= capacity || capacity > SHORT_NAME)
            return utf16_to_text(units, capacity);
    }
}

static bool fill_list(Runtime *runtime, unsigned slot, Address address, AddressList *list, uint32_t *needed)
{
    DacArgument items = list->items ? OUT_ARRAY(list->items, list->capacity) : VALUE(0);
    return address ? SOS_CALL(runtime, slot, VALUE(address), VALUE(list->capacity), items, OUT(needed))
                   : SOS_CALL(runtime, slot, VALUE(list->capacity), items, OUT(needed));
}

/* Some tell how many there are only when they are given no room, and some only how many they have filled. */
AddressList runtime_list(Runtime *runtime, unsigned slot, Address address)
{
    AddressList list = {0};
    uint32_t needed = 0;
    fill_list(runtime, slot, address, &list, &needed);
    list.capacity = min_u64(max_u64(needed, 1), MAX_LISTED);
    list.items = allocate(list.capacity, sizeof *list.items);
    list.count = fill_list(runtime, slot, address, &list, &needed) ? min_u64(needed, list.capacity) : 0;
    return list;
}

Error *runtime_enumerate(Runtime *runtime, DacObject enumerator, size_t item_size,
                         void (*visit)(void *context, const void *item), void *context)
{
    enum { ENUMERATOR_NEXT = 6, BATCH = 1024, MAX_BATCHES = 64 * KIB };
    AUTO_FREE char *items = allocate(BATCH, item_size);
    uint32_t count = 1;
    for (size_t i = 0; count > 0 && i < MAX_BATCHES && progress_step("asking the runtime", 0, 0) &&
                       DAC_CALL(runtime->dac, enumerator, ENUMERATOR_NEXT, VALUE(BATCH),
                                OUT_ARRAY(items, BATCH * item_size), OUT(&count)) >= 0;
         i++)
        for (size_t j = 0; j < min_u64(count, BATCH); j++)
            visit(context, items + j * item_size);
    dac_release(runtime->dac, enumerator);
    return dac_failure(runtime->dac) ? error_create(0, "%s", dac_failure(runtime->dac)) : progress_error();
}

ManagedThreads runtime_threads(Runtime *runtime, SosThreadStore *store)
{
    SosThreadStore own = {0};
    store = store ? store : &own;
    ManagedThreads threads = {0};
    CLEANUP(index_deinit) Index seen = {0};
    SosThread data;
    for (Address at = SOS_CALL(runtime, SOS_THREAD_STORE, OUT(store)) ? store->first : 0;
         at && index_intern(&seen, at, threads.count) == threads.count &&
         SOS_CALL(runtime, SOS_THREAD_DATA, VALUE(at), OUT(&data));
         at = data.next)
        *VECTOR_ADD(&threads) = (ManagedThread){at, data};
    return threads;
}
