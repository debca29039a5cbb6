#include "cli/shell/dotnet/objects.h"

#include <stdlib.h>

#include "base/text.h"
#include "cli/shell/dotnet/fields.h"
#include "cli/shell/dotnet/operands.h"
#include "dotnet/collections.h"
#include "dotnet/gc.h"
#include "dotnet/value_text.h"

enum { MAX_SHOWN_TEXT = 64 * KIB, SHOWN_ITEMS = 100, COPIED_BYTES = 64 * KIB };

typedef struct {
    uint64_t start;
    uint64_t length;
    bool details;
} Slice;

#define FIELD(field) .offset = offsetof(Slice, field)

static const Option array_options[] = {
    {"start", "N", "begin with this item, counted from 0", OPTION_NUMBER, FIELD(start), .maximum = UINT32_MAX},
    {"length", "N", "show only this many", OPTION_NUMBER, FIELD(length), .maximum = UINT32_MAX},
    {"details", NULL, "also the fields of each", OPTION_FLAG, FIELD(details)},
    {0},
};

bool shell_means_managed(Shell *shell)
{
    if (shell->heap_choice != HEAP_USUAL)
        return shell->heap_choice == HEAP_MANAGED;
    Runtime *runtime;
    Error *error = subject_runtime(&shell->subject, &runtime);
    if (error && runtime)
        text_list_add_once(
            &shell->subject.notes,
            format_text("this is the native heap, as the managed one cannot be read: %s", error->message));
    bool is_ready = !error;
    error_destroy(error);
    return is_ready;
}

/* A pointer to a method table is found in many other places too. */
static Instance object_in_heap(Runtime *runtime, const GcLayout *layout, Address address)
{
    const GcRegion *region = gc_region_at(layout, address);
    Instance object = region && range_holds(region->objects, address) ? object_at(runtime, address) : (Instance){0};
    return object.type && object_size(runtime, object) <= region->objects.end - address ? object : (Instance){0};
}

static Error *find_object(Runtime *runtime, Address address, Instance *object)
{
    CLEANUP(gc_layout_deinit) GcLayout layout;
    Error *error = gc_layout_read(runtime, &layout);
    if (error || (*object = object_in_heap(runtime, &layout, address)).type)
        return error;
    return runtime_error(
        runtime,
        gc_region_at(&layout, address)
            ? "no object starts at 0x%lx; 'whatis %lx' tells which one holds it"
            : "0x%lx is not in the managed heap; try 'whatis %lx', or 'heap native' for a native block",
        address, address);
}

static void write_heading(Sheet *sheet, Runtime *runtime, Instance instance)
{
    write_type_heading(sheet, runtime, instance.type);
    sheet_field(sheet, "address", NULL, ADDRESS(instance.object ? instance.object : instance.fields));
    if (instance.object)
        sos_size_field(sheet, "size", "Size", object_size(runtime, instance));
}

static void write_shape(Sheet *sheet, Runtime *runtime, const ArrayLayout *array)
{
    sheet_line(sheet, "Array:       Rank %u, Number of elements %lu, Type %s", array->rank, array->count,
               array->element_type ? type_name(runtime, array->element_type) : "unknown");
    sheet_field(sheet, "rank", NULL, NUMBER(array->rank));
    sheet_field(sheet, "count", NULL, NUMBER(array->count));
    sos_field(sheet, "element_method_table", "Element Methodtable",
              array->element_type ? ADDRESS(array->element_type->address) : UNKNOWN);
}

/* As "[1][2]". */
static void write_index(Writer *out, const ArrayLayout *array, uint64_t index)
{
    int64_t indexes[MAX_RANK];
    for (size_t i = array->rank; i-- > 0;) {
        uint64_t length = max_u64(array->lengths[i], 1);
        indexes[i] = (int64_t)(index % length) + array->lower_bounds[i];
        index /= length;
    }
    for (size_t i = 0; i < array->rank; i++)
        writer_format(out, "[%ld]", indexes[i]);
}

/* An object's address or a value's; nothing for null. */
static Cell address_cell(Runtime *runtime, Place place)
{
    Address address = element_is_reference(place.element) ? (Address)place_number(runtime, place) : place.address;
    return address ? ADDRESS(address) : UNKNOWN;
}

static void write_details(Sheet *sheet, Runtime *runtime, Instance item)
{
    write_heading(sheet, runtime, item);
    write_managed_fields(sheet, runtime, item);
}

/* Returns false if it cannot be read. */
static bool write_item(Sheet *sheet, Runtime *runtime, const ArrayLayout *array, uint64_t index, bool details)
{
    char place_name[KIB];
    Writer writer = WRITER_OVER(place_name);
    write_index(&writer, array, index);
    Place place = array_place(array, index);
    AUTO_FREE char *text = place_text(runtime, place);
    if (!text)
        return false;
    Cell address = address_cell(runtime, place);
    AUTO_FREE char *line = address.type ? format_text("%s %016lx %s", place_name, address.number, text)
                                        : format_text("%s %s", place_name, text);
    Instance item = details ? place_instance(runtime, place) : (Instance){0};
    sheet_object(sheet, NULL, line);
    sheet_field(sheet, "index", NULL, TEXT(place_name));
    sheet_field(sheet, "value", NULL, TEXT(text));
    if (item.type)
        write_details(sheet, runtime, item);
    else
        sheet_field(sheet, "address", NULL, address);
    sheet_end(sheet);
    return true;
}

static Error *write_items(Sheet *sheet, Runtime *runtime, const ArrayLayout *array, Slice slice)
{
    uint64_t end = min_u64(array->count, slice.start + slice.length), index = slice.start;
    sheet_list(sheet, "items", NULL);
    AUTO_FREE uint8_t *copy = allocate(COPIED_BYTES, 1);
    for (; index < end && !sheet_is_abandoned(sheet); index++) {
        Address item = array_place(array, index).address;
        if (!range_holds(runtime->copy.range, item)) {
            size_t size = runtime_read(runtime, item, copy, min_u64(COPIED_BYTES, (end - index) * array->stride));
            runtime->copy.range = (Range){item, item + size};
            runtime->copy.bytes = copy;
        }
        if (!write_item(sheet, runtime, array, index, slice.details))
            break;
    }
    runtime->copy.range = (Range){0};
    sheet_end(sheet);
    return index >= end || sheet_is_abandoned(sheet) ? NULL : error_create(0, "item %lu cannot be read", index);
}

static void write_omitted(Sheet *sheet, uint64_t count)
{
    if (count > SHOWN_ITEMS)
        sheet_field(sheet, "omitted", "more items, which 'dumparray' shows", NUMBER(count - SHOWN_ITEMS));
}

static void write_entry(Sheet *sheet, Runtime *runtime, uint64_t index, Place key, Place value)
{
    AUTO_FREE char *key_text = place_text(runtime, key), *text = place_text(runtime, value),
                   *name = key_text ? format_text("[%s]", key_text) : format_text("[%lu]", index);
    SHEET_ROW(sheet, address_cell(runtime, value), TEXT(name), TEXT(key_text), address_cell(runtime, key), TEXT(text));
}

static void write_collection(Sheet *sheet, Runtime *runtime, Collection *collection)
{
    static const Column columns[] = {{"address", "", 16},      {NULL, "", -1},   {"key", NULL, 0},
                                     {"key_address", NULL, 0}, {"value", "", 0}, {0}};
    Place key, value;
    sos_field(sheet, "count", "Count", NUMBER(collection->count));
    sheet_table(sheet, "items", columns);
    for (uint64_t i = 0; i < SHOWN_ITEMS && collection_next(runtime, collection, &key, &value); i++)
        write_entry(sheet, runtime, i, key, value);
    sheet_end(sheet);
    write_omitted(sheet, collection->count);
}

static void write_string(Sheet *sheet, Runtime *runtime, Instance object)
{
    AUTO_FREE char *text = string_text(runtime, object, MAX_SHOWN_TEXT);
    uint64_t length = text ? object_length(runtime, object) : 0;
    sos_field(sheet, "text", "String", TEXT(text));
    if (length > MAX_SHOWN_TEXT)
        sheet_field(sheet, "omitted", "characters not shown", NUMBER(length - MAX_SHOWN_TEXT));
}

Error *shell_dump_managed(Shell *shell, Address address)
{
    Runtime *runtime;
    Instance object = {0};
    Error *error = subject_runtime(&shell->subject, &runtime);
    if (!error)
        error = find_object(runtime, address, &object);
    if (!object.type)
        return error;
    Sheet *sheet = &shell->sheet;
    ArrayLayout array = array_layout(runtime, object);
    write_heading(sheet, runtime, object);
    if (array.rank) {
        write_shape(sheet, runtime, &array);
        if (!(error = write_items(sheet, runtime, &array, (Slice){.length = SHOWN_ITEMS})))
            write_omitted(sheet, array.count);
    }
    if (array.rank || object.type->data.is_free)
        return error;
    write_type_file(sheet, runtime, object.type);
    write_string(sheet, runtime, object);
    sheet_line(sheet, "Fields:");
    write_managed_fields(sheet, runtime, object);
    Collection collection = collection_at(runtime, object);
    if (collection.kind)
        write_collection(sheet, runtime, &collection);
    return NULL;
}

static Error *dump_array(Shell *shell, const Request *request)
{
    Slice slice = {.length = UINT32_MAX};
    Runtime *runtime;
    Address address;
    Instance object;
    Error *error = managed_operands(shell, request, &slice, 1, &address, &runtime);
    if (error || (error = find_object(runtime, address, &object)))
        return error;
    ArrayLayout array = array_layout(runtime, object);
    if (!array.rank)
        return runtime_error(runtime, "0x%lx is a %s and no array; 'dumpobj' shows it", address,
                             type_name(runtime, object.type));
    if (slice.start > 0 && slice.start >= array.count)
        return error_create(0, "-start is beyond its %lu items", array.count);
    write_heading(&shell->sheet, runtime, object);
    write_shape(&shell->sheet, runtime, &array);
    return write_items(&shell->sheet, runtime, &array, slice);
}

static Error *dump_value(Shell *shell, const Request *request)
{
    Runtime *runtime;
    Address operands[2];
    ManagedType *type;
    Error *error = managed_operands(shell, request, NULL, COUNT_OF(operands), operands, &runtime);
    if (error || (error = find_method_table(runtime, operands[0], &type)))
        return error;
    if (!type_is_a(runtime, type, "System.ValueType"))
        return error_create(0, "%s is no value type; 'dumpobj' shows objects", type_name(runtime, type));
    if (!operands[1] || !runtime_read(runtime, operands[1], &(char){0}, 1))
        return error_create(0, "0x%lx cannot be read", operands[1]);
    Instance value = {type, 0, operands[1]};
    write_heading(&shell->sheet, runtime, value);
    write_type_file(&shell->sheet, runtime, type);
    sheet_line(&shell->sheet, "Fields:");
    write_managed_fields(&shell->sheet, runtime, value);
    return NULL;
}

static void write_stack_object(Sheet *sheet, Runtime *runtime, const char *holder, Instance object)
{
    if (!object.type || object.type->data.is_free)
        return;
    AUTO_FREE char *text = object.type->address == runtime->globals.string ? instance_text(runtime, object) : NULL,
                   *name = format_text("%s%s%s", type_name(runtime, object.type), text ? " " : "", text ? text : "");
    SHEET_ROW(sheet, TEXT(holder), ADDRESS(object.object), TEXT(type_name(runtime, object.type)), TEXT(text),
              TEXT(name));
}

static Error *dump_stack_objects(Shell *shell, const Request *request)
{
    static const Column columns[] = {{"holder", "SP/REG", 16}, {"address", "Object", 16}, {"type", NULL, 0},
                                     {"value", NULL, 0},       {NULL, "Name", 0},         {0}};
    Runtime *runtime;
    SubjectThread *thread;
    CLEANUP(gc_layout_deinit) GcLayout layout = {0};
    Error *error = managed_operands(shell, request, NULL, 0, NULL, &runtime);
    if (error || (error = shell_thread(shell, &thread)) || (error = gc_layout_read(runtime, &layout)))
        return error;
    Sheet *sheet = &shell->sheet;
    const Registers *registers = &thread->thread.registers;
    Range stack = subject_live_stack(&shell->subject, thread);
    sheet_line(sheet, "OS Thread Id: 0x%x (%zu)", thread->thread.tid, (size_t)(thread - shell->subject.threads.items));
    sheet_field(sheet, "tid", NULL, NUMBER(thread->thread.tid));
    sheet_table(sheet, "objects", columns);
    for (unsigned i = 0; register_names[i]; i++)
        if (register_known(registers, i))
            write_stack_object(sheet, runtime, register_names[i],
                               object_in_heap(runtime, &layout, registers->values[i]));
    Address word, at = max_u64(stack.start, registers->values[REGISTER_SP]) & ~(sizeof word - 1);
    for (; at < stack.end && !sheet_is_abandoned(sheet) && runtime_read(runtime, at, &word, sizeof word) == sizeof word;
         at += sizeof word)
        write_stack_object(sheet, runtime, write_hex_text(&(HexText){""}, at, 2 * sizeof at),
                           object_in_heap(runtime, &layout, word));
    sheet_end(sheet);
    return NULL;
}

const ShellCommand object_commands[] = {
    {"dumparray da", "[OPTION]... ADDRESS", "list the items of an array", "dumparray -length 10 7f7fb9c09a68",
     NEEDS_STILLNESS, dump_array, array_options},
    {"dumpvc", "METHODTABLE ADDRESS", "show the fields of a value of a value type", "dumpvc 7f8b81f24820 7f7fb9c09830",
     NEEDS_STILLNESS, dump_value, NULL},
    {"dumpstackobjects dso", "", "list the objects that the thread's registers and stack point to", "dso",
     NEEDS_STILLNESS, dump_stack_objects, NULL},
    {0},
};
