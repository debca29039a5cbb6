#include "values/thread_storage.h"

#include <link.h>

/* A thread's vector has an entry for each module. Its generation is in entry 0, and its length in the one before. */
enum { VECTOR_OFFSET = 8, VECTOR_ENTRY_BYTES = 16, MAX_SLOT_LISTS = 1024, MAX_SLOTS = 4096 };

/* The loader's list of the modules that have thread-local variables. */
typedef struct {
    uint64_t count;
    Address next;
} SlotList;

typedef struct {
    uint64_t generation;
    Address link_map;
} Slot;

typedef struct {
    const Scene *scene;
    bool failed;
} Reader;

static void read_bytes(Reader *reader, Address address, void *out, size_t size)
{
    reader->failed = reader->failed || scene_read(reader->scene, address, out, size) != size;
}

static uint64_t read_word(Reader *reader, Address address)
{
    uint64_t word = 0;
    read_bytes(reader, address, &word, sizeof word);
    return word;
}

static Address symbol(Reader *reader, const char *name)
{
    Address address = 0;
    reader->failed = reader->failed || !scene_find_symbol(reader->scene, name, &address);
    return address;
}

static uint64_t field_offset(Reader *reader, const char *description)
{
    struct {
        uint32_t bits, count, offset;
    } field = {0};
    read_bytes(reader, symbol(reader, description), &field, sizeof field);
    return field.offset;
}

/* Returns the module's number, or 0. */
static uint64_t find_slot(Reader *reader, Address dynamic, Slot *slot)
{
    Address loader = read_word(reader, symbol(reader, "__nptl_rtld_global"));
    Address at = read_word(reader, loader + field_offset(reader, "_thread_db_rtld_global__dl_tls_dtv_slotinfo_list"));
    uint64_t number = 0;
    for (size_t lists = 0; at && lists < MAX_SLOT_LISTS && !reader->failed; lists++) {
        SlotList list = {0};
        read_bytes(reader, at, &list, sizeof list);
        for (uint64_t i = 0; i < list.count && number < MAX_SLOTS && !reader->failed; i++, number++) {
            read_bytes(reader, at + sizeof list + i * sizeof *slot, slot, sizeof *slot);
            if (slot->link_map && read_word(reader, slot->link_map + offsetof(struct link_map, l_ld)) == dynamic)
                return number;
        }
        at = list.next;
    }
    return 0;
}

/* A vector that is older than the module may still point to the storage of one that has been unloaded. */
static Lack find_in_vector(Reader *reader, Address thread_pointer, uint64_t number, const Slot *slot, Address *start)
{
    Address vector = read_word(reader, thread_pointer + VECTOR_OFFSET);
    bool is_current =
        read_word(reader, vector) >= slot->generation && read_word(reader, vector - VECTOR_ENTRY_BYTES) >= number;
    *start = is_current ? read_word(reader, vector + number * VECTOR_ENTRY_BYTES) : 0;
    return reader->failed                        ? LACK_THREAD_STORAGE
           : *start == 0 || *start == UINT64_MAX ? LACK_THREAD_STORAGE_UNUSED
                                                 : LACK_NONE;
}

static Lack find_in_library(const Scene *scene, Address thread_pointer, int module, Address *start)
{
    Reader reader = {scene, .failed = false};
    Slot slot = {0};
    uint64_t number = find_slot(&reader, scene->modules.layouts.items[module].dynamic.start, &slot);
    int64_t below =
        (int64_t)read_word(&reader, slot.link_map + field_offset(&reader, "_thread_db_link_map_l_tls_offset"));
    if (!number || reader.failed)
        return LACK_THREAD_STORAGE;
    *start = thread_pointer - (uint64_t)below;
    return below > 0 ? LACK_NONE : find_in_vector(&reader, thread_pointer, number, &slot, start);
}

/* The ABI puts the program's variables just below the thread pointer. */
static Address start_in_program(Address thread_pointer, const Elf64_Phdr *segment)
{
    uint64_t alignment = max_u64(segment->p_align, 1), skew = -segment->p_vaddr & (alignment - 1);
    return thread_pointer - (align_up(segment->p_memsz - skew, alignment) + skew);
}

Lack thread_storage_find(const Scene *scene, Address thread_pointer, int module, ThreadOffset place, Address *address)
{
    uint64_t offset = place.number;
    Elf64_Phdr segment;
    if (!thread_pointer || module == NO_MODULE ||
        !image_thread_segment(symbolizer_image(scene->symbolizer, &scene->modules.records.items[module], scene->view),
                              &segment))
        return LACK_THREAD_STORAGE;
    bool is_offset = offset < segment.p_memsz,
         is_address = place.may_be_address && offset - segment.p_vaddr < segment.p_memsz;
    if (is_offset == is_address)
        return LACK_METHOD;
    Address start = start_in_program(thread_pointer, &segment);
    Lack lack = module == scene->modules.program ? LACK_NONE : find_in_library(scene, thread_pointer, module, &start);
    *address = start + offset - (is_offset ? 0 : segment.p_vaddr);
    return lack;
}
