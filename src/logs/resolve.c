#include "logs/resolve.h"

#include <stdlib.h>

#include "base/scan.h"
#include "base/system.h"

enum { METHOD_TABLE = 6, FIRST_IL_SENTINEL = INT32_MAX };

Resolver resolver_create(const OptionList *folders)
{
    return (Resolver){symbolizer_create(folders), managed_symbolizer_create(folders)};
}

void resolver_destroy(Resolver *resolver)
{
    symbolizer_destroy(resolver->native);
    managed_symbolizer_destroy(resolver->managed);
}

static void clear(FrameList *frames)
{
    frames_deinit(frames);
    *frames = (FrameList){0};
}

static bool refuse(const LoggedModule *module, const char *reason, TextList *notes)
{
    text_list_add_once(notes, format_text("the %s that was found is another build, since %s; give the right one's "
                                          "folder with --symbols",
                                          path_basename(module->name), reason));
    return false;
}

static bool is_managed(Reference reference)
{
    Form form = reference.item->form != FORM_CONSOLE ? reference.item->form : reference.form;
    if (form != FORM_CONSOLE || !reference.module || !reference.module->name)
        return form == FORM_DOTNET;
    return reference.module->is_guid || scan_is_done(scan_text(strrchr(reference.module->name, '.'), ".dll"));
}

static bool is_token(uint64_t value)
{
    return value >> 24 == METHOD_TABLE && (value & 0xffffff) != 0;
}

/* The compiler's own methods, constructors, accessors and operators have other names in the source. */
static bool names_agree(const char *logged, const char *found)
{
    AUTO_FREE char *name = copy_text_prefix(logged, strcspn(logged, "("));
    const char *dot = strrchr(name, '.');
    return !dot || strpbrk(name, "<+") || strpbrk(dot, "_[]`") || strstr(name, "..") || strstr(found, dot + 1);
}

static uint32_t il_offset_of(const LogItem *item)
{
    return item->has_il && item->il_offset < FIRST_IL_SENTINEL ? (uint32_t)item->il_offset : NO_IL_OFFSET;
}

static bool resolve_managed(Resolver *resolver, Reference reference, FrameList *frames, TextList *notes)
{
    const LogItem *item = reference.item;
    ManagedModule module = {reference.module->name, reference.module->id_size == MVID_BYTES, {0}};
    memcpy(module.mvid, reference.module->id, MVID_BYTES);
    Frame frame = {0};
    if (!is_token(item->value) ||
        !symbolize_managed(resolver->managed, &module, (uint32_t)item->value, il_offset_of(item), &frame, notes))
        return false;
    *VECTOR_ADD(frames) = frame;
    if (frame.unverified && item->text && !names_agree(item->text, frame.function))
        return refuse(reference.module, "it has another method under a token of the log", notes);
    return true;
}

static uint64_t mapped_size(const Elf64_Phdr *segment)
{
    return align_up(segment->p_vaddr + segment->p_memsz, PAGE_BYTES) - align_down(segment->p_vaddr, PAGE_BYTES);
}

/* The kernel gives the mapping, which is that of one segment. A debug file keeps no file offsets. */
static bool locate_in_mapping(Resolver *resolver, const LogItem *item, const RecordModule *module, Address *offset,
                              TextList *notes)
{
    const Elf64_Phdr *segments;
    size_t count = symbolizer_segments(resolver->native, module, &segments), fitting = 0;
    for (size_t i = 0; i < count; i++) {
        const Elf64_Phdr *segment = &segments[i];
        bool by_offset = item->has_file_offset && segment->p_filesz == segment->p_memsz;
        Address found = by_offset ? item->file_offset - segment->p_offset + segment->p_vaddr
                                  : align_down(segment->p_vaddr, PAGE_BYTES) + item->value;
        if ((segment->p_flags & PF_X) && found - segment->p_vaddr < segment->p_memsz &&
            mapped_size(segment) == item->mapping_size) {
            *offset = found;
            fitting++;
        }
    }
    if (count == 0) /* for the note that the file is missing */
        return true;
    if (fitting != 1)
        text_list_add_once(notes,
                           format_text("no one code segment of %s fits the mapping of 0x%lx bytes in the log: it "
                                       "is another build, or the fault was outside its code",
                                       item->module.name, item->mapping_size));
    return fitting == 1;
}

/* Modules are loaded at whole pages, so the address in the process is a check on the one in the file. */
static bool locate_in_function(Resolver *resolver, const LogItem *item, const RecordModule *module, Address *offset,
                               TextList *notes)
{
    Address start;
    const Elf64_Phdr *segments;
    if (symbolizer_segments(resolver->native, module, &segments) == 0)
        return true;
    if (!symbolizer_find_function(resolver->native, module, item->text, &start))
        return refuse(&item->module, "it lacks a function that the log names", notes);
    *offset = start + item->value;
    return (item->address - *offset) % PAGE_BYTES == 0 ||
           refuse(&item->module, "a function that the log names is elsewhere in it", notes);
}

/* Finds the frame's address in the module's file. If there is no such file, that is left to the symbolizer to say. */
static bool locate(Resolver *resolver, const LogItem *item, const RecordModule *module, Address *offset,
                   TextList *notes)
{
    Address start;
    *offset = item->value;
    if (item->form == FORM_KERNEL)
        return locate_in_mapping(resolver, item, module, offset, notes);
    if (item->form == FORM_BACKTRACE && item->text)
        return locate_in_function(resolver, item, module, offset, notes);
    if (item->has_distance && item->text && module->build_id_size == 0 &&
        symbolizer_find_function(resolver->native, module, item->text, &start) && start + item->distance != *offset)
        return refuse(&item->module, "a function that the log names is elsewhere in it", notes);
    return true;
}

/* Whether the frames would be others if this were a return address. */
static bool differs_as_return(Resolver *resolver, const RecordModule *module, Address offset, const FrameList *frames)
{
    CLEANUP(frames_deinit) FrameList others = {0};
    CLEANUP(text_list_deinit) TextList notes = {0};
    symbolize_address(resolver->native, module, offset, false, &others, &notes);
    return others.count != frames->count || others.items[0].line != frames->items[0].line;
}

static bool resolve_native(Resolver *resolver, Reference reference, FrameList *frames, TextList *notes)
{
    const LogItem *item = reference.item;
    RecordModule module = {.path = reference.module->name,
                           .build_id_size = reference.module->id_size,
                           .unloaded = reference.module->unloaded};
    memcpy(module.build_id, reference.module->id, module.build_id_size);
    bool is_backtrace = item->form == FORM_BACKTRACE;
    SignalReturn before = is_backtrace ? *reference.interrupted : SIGNAL_RETURN_NO,
                 here = is_backtrace && !item->text ? signal_return_at(resolver->native, &module, item->value)
                                                    : SIGNAL_RETURN_NO;
    if (is_backtrace)
        *reference.interrupted = here;
    Address offset;
    if (!locate(resolver, item, &module, &offset, notes) ||
        !symbolize_address(resolver->native, &module, offset, item->exact || before || here == SIGNAL_RETURN_YES,
                           frames, notes))
        return false;
    bool is_doubtful = before == SIGNAL_RETURN_LIKELY && differs_as_return(resolver, &module, offset, frames);
    VECTOR_EACH (frame, frames)
        frame->uncertain |= is_doubtful;
    return !item->text || frames->items[0].file;
}

/* Reads back what frame_description wrote. */
static void read_place(const char *place, Frame *frame)
{
    frame->inlined = strstr(place, " (inlined)");
    frame->unloaded = strstr(place, " (unloaded)");
    frame->uncertain = strstr(place, " (uncertain)");
    frame->unverified = strstr(place, " (unverified)");
    uint64_t line;
    const char *colon = strrchr(place, ':'), *rest = scan_decimal(scan_text(colon, ":"), &line);
    if (scan_is_done(rest) || scan_text(rest, " (")) {
        frame->file = copy_text_prefix(place, (size_t)(colon - place));
        frame->line = (unsigned)line;
        return;
    }
    uint64_t offset;
    const char *plus = strrchr(place, '+'), *digits = scan_text(plus, "+0x");
    if (!frame->module && digits && text_number(digits, 16, &offset)) {
        frame->module = copy_text_prefix(place, (size_t)(plus - place));
        frame->offset = offset;
    }
}

static Frame as_logged(Reference reference)
{
    const LogItem *item = reference.item;
    bool managed = is_managed(reference),
         has_offset = item->form != FORM_KERNEL && !(item->form == FORM_BACKTRACE && item->text);
    Frame frame = {.function = item->text && !text_equal(item->text, "??") ? copy_text(item->text) : NULL,
                   .address = item->address,
                   .managed = managed && (item->text || is_token(item->value))};
    if (managed && !frame.managed && item->has_value)
        frame.address = item->value;
    else if (reference.module && item->has_value && has_offset)
        frame.module = copy_text(reference.module->name);
    frame.offset = frame.module && !managed ? item->value : 0;
    if (frame.managed && is_token(item->value)) {
        frame.token = (uint32_t)item->value;
        frame.il_offset = il_offset_of(item);
    }
    if (item->name)
        read_place(item->name, &frame);
    return frame;
}

/* A tombstone has "<unknown>" and "[anon:...]" for code in no file. */
static bool names_a_file(Reference reference, TextList *notes)
{
    const LoggedModule *module = reference.module;
    if (module && !module->name && reference.item->indexed && is_token(reference.item->value))
        text_list_add_once(notes, format_text("the report does not know its module [%lu], so those frames stay as "
                                              "they were",
                                              reference.item->index));
    return module && (module->name ? !strchr("<[", module->name[0]) || module->id_size : module->id_size);
}

bool resolve_frame(Resolver *resolver, Reference reference, FrameList *frames, TextList *notes)
{
    if (reference.item->form == FORM_BACKTRACE && !reference.item->has_value)
        *reference.interrupted = SIGNAL_RETURN_NO;
    if (reference.item->has_value && names_a_file(reference, notes) &&
        (is_managed(reference) ? resolve_managed : resolve_native)(resolver, reference, frames, notes))
        return true;
    clear(frames);
    *VECTOR_ADD(frames) = as_logged(reference);
    return false;
}
