#include "code/listing.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "dotnet/loader.h"
#include "dotnet/method_code.h"
#include "symbols/demangle.h"
#include "symbols/spelling.h"

enum { MAX_WORDING = 4 * KIB, MAX_SHOWN_TEXT = 80, MAX_IL_IN_A_ROW = 64 };

static char *operand_name(const Scene *scene, const Referent *referent)
{
    const char *route = referent->route ? referent->route : "";
    const RecordModule *module = referent->kind == REFERENT_FUNCTION ? scene_module_at(scene, referent->address) : NULL;
    AUTO_FREE char *name = referent->name ? spelling_shortened(referent->name)
                           : module
                               ? format_text("%s+0x%lx", path_basename(module->path), referent->address - module->bias)
                               : NULL;
    return name ? format_text("%s%s", name,
                              text_equal(route, "PLT")   ? "@plt"
                              : text_equal(route, "GOT") ? "@got"
                                                         : "")
                : NULL;
}

static void add_comment(Writer *comment, const char *text)
{
    if (text)
        writer_format(comment, "%s%s", comment->length ? ", " : "", text);
}

static char *neutral_name(const Referent *referent, const char *name)
{
    return referent->kind == REFERENT_NONE    ? NULL
           : referent->kind == REFERENT_LABEL ? copy_text("label")
           : referent->name                   ? copy_text(name)
           : referent->text                   ? referent_value(referent, MAX_WORDING / 4)
                                              : copy_text("address");
}

Wording wording_of(Namer *namer, const Step *step)
{
    char text[MAX_WORDING], neutral_text[MAX_WORDING], comment_text[MAX_WORDING];
    Writer writer = WRITER_OVER(text), neutral = WRITER_OVER(neutral_text), comment = WRITER_OVER(comment_text);
    char *names[MAX_REFERENCES], *neutral_names[MAX_REFERENCES], *first_value = NULL;
    for (size_t i = 0; i < MAX_REFERENCES; i++) {
        CLEANUP(referent_deinit) Referent referent = referent_of(namer, &step->instruction.references[i]);
        AUTO_FREE char *value = referent_value(&referent, MAX_SHOWN_TEXT);
        names[i] = operand_name(&namer->subject->scene, &referent);
        neutral_names[i] = neutral_name(&referent, names[i]);
        first_value = first_value ? first_value : copy_text(value);
        add_comment(&comment, value);
        add_comment(&comment, referent.remark);
    }
    add_comment(&comment, step->has_breakpoint ? "under a breakpoint (int3)" : NULL);
    instruction_write(&writer, &step->instruction, (const char *const *)names);
    instruction_write(&neutral, &step->instruction, (const char *const *)neutral_names);
    for (size_t i = 0; i < MAX_REFERENCES; i++) {
        free(names[i]);
        free(neutral_names[i]);
    }
    return (Wording){copy_text(text), copy_text(comment.length ? comment_text : NULL), first_value,
                     hash_text(0, neutral_text)};
}

void wording_deinit(Wording *wording)
{
    free(wording->text);
    free(wording->comment);
    free(wording->value);
}

static const ManagedPlace *managed_place(const SourceWalk *walk, Address address)
{
    return walk->function->descriptor ? managed_code_at(walk->subject->scene.managed, address, true).place : NULL;
}

static void find_il_starts(SourceWalk *walk, const Body *body)
{
    VECTOR_EACH (step, &body->steps) {
        const ManagedPlace *place = managed_place(walk, step->instruction.address);
        if (place && (!walk->il_starts.count || walk->il_starts.items[walk->il_starts.count - 1] != place->il_offset))
            *VECTOR_ADD(&walk->il_starts) = place->il_offset;
    }
}

/* Up to the next offset that has code of its own. */
static void list_il(SourceWalk *walk, uint32_t offset)
{
    Runtime *runtime = walk->subject->scene.runtime;
    SosMethod method;
    IlBody il;
    AUTO_FREE void *bytes = NULL;
    if (!method_at(runtime, walk->function->descriptor, &method))
        return;
    Error *error = method_il(runtime, &method, &il, &bytes);
    uint64_t end = error ? 0 : cursor_left(&il.code);
    error_destroy(error);
    VECTOR_EACH (start, &walk->il_starts)
        end = *start > offset ? min_u64(end, *start) : end;
    Metadata *metadata = method.is_dynamic ? NULL : loader_metadata(runtime, loader_module(runtime, method.module));
    for (uint32_t next; offset < end && walk->il.count < MAX_IL_IN_A_ROW; offset = next) {
        char text[MAX_WORDING];
        Writer writer = WRITER_OVER(text);
        if (!(next = il_write_instruction(&writer, &il, offset, metadata, method.token)))
            return;
        *VECTOR_ADD(&walk->il) = format_text("IL_%04x: %s", offset, text);
    }
}

static uint64_t line_hash(const CallStack *place)
{
    return place->frames.count ? frame_hash(place->frames.count, place->frames.items) : 0;
}

void source_walk_to(SourceWalk *walk, const Body *body, const Step *step)
{
    Subject *subject = walk->subject;
    Address address = step->instruction.address;
    if (!walk->scratch) {
        walk->scratch = NEW(RecordStack);
        walk->il_offset = NO_IL_OFFSET;
        find_il_starts(walk, body);
    }
    const ManagedPlace *place = managed_place(walk, address);
    walk->scratch->present = true;
    walk->scratch->count = 1;
    walk->scratch->frames[0] = (RecordFrame){
        .pc = address, .module = modules_at(&subject->scene.modules, address), .exact = true, .managed = place};
    CallStack stack = symbolize_stack(subject->symbolizer, walk->scratch, subject->scene.modules.records.items,
                                      subject->scene.view, &subject->notes);
    walk->is_new_line = line_hash(&stack) != line_hash(&walk->place);
    call_stack_deinit(&walk->place);
    walk->place = stack;
    text_list_deinit(&walk->il);
    walk->il = (TextList){0};
    if (place && place->il_offset != walk->il_offset && place->il_offset != NO_IL_OFFSET)
        list_il(walk, place->il_offset);
    walk->il_offset = place ? place->il_offset : NO_IL_OFFSET;
}

void source_walk_deinit(SourceWalk *walk)
{
    free(walk->scratch);
    free(walk->il_starts.items);
    call_stack_deinit(&walk->place);
    text_list_deinit(&walk->il);
}

char *source_walk_line(const SourceWalk *walk)
{
    const Frame *frame = walk->place.frames.items;
    if (!walk->place.frames.count || !frame->file || !frame->line)
        return NULL;
    AUTO_FREE char *callee = frame->inlined && frame->function ? clean_function_name(frame->function) : NULL,
                   *inlined = callee ? format_text(" (inlined %s)", callee) : copy_text("");
    return format_text("%s:%u%s%s%s", path_basename(frame->file), frame->line, inlined, frame->source ? "  " : "",
                       frame->source ? frame->source : "");
}
