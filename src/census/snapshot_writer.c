#include "census/snapshot_writer.h"

#include <limits.h>

/* A field has no spaces, so %XX stands for any byte that is not plain. */
static void write_text(Writer *writer, const char *text)
{
    writer_char(writer, ' ');
    for (size_t i = 0; text[i] && i < PATH_MAX; i++) {
        uint8_t byte = (uint8_t)text[i];
        if (byte <= ' ' || byte == '%' || byte >= 0x7f)
            writer_format(writer, "%%%02x", byte);
        else
            writer_char(writer, text[i]);
    }
}

static void write_header(Writer *writer, const SnapshotHeader *header, const StackTables *store)
{
    RecordModule program;
    writer_format(writer, SNAPSHOT_MAGIC " %d\npid %d\ntime %lu\nhost", SNAPSHOT_FORMAT, header->pid, header->time);
    write_text(writer, header->host);
    writer_text(writer, "\nprogram");
    write_text(writer, store_module(store, store->directory.program, &program) ? program.path : "");
    writer_text(writer, header->judged ? "\njudged\n" : "\n");
    writer_text(writer, store->directory.own_malloc ? "own-malloc\n" : store->directory.sampled ? "sampled\n" : "");
}

static void write_totals(Writer *writer, const Census *census)
{
    LeakFacts totals[SOURCE_COUNT] = {0};
    census_totals(census, totals);
    for (Source source = 0; source < SOURCE_COUNT; source++)
        writer_format(writer, "total %s %lu %lu\n", source_names[source], totals[source].bytes, totals[source].blocks);
}

static void write_module(Writer *writer, size_t id, const RecordModule *module)
{
    writer_format(writer, "module %zu %lx %lx %lx ", id, module->bias, module->range.start, module->range.end);
    writer_hex_bytes(writer, module->build_id, module->build_id_size);
    writer_format(writer, "%s %lx %s", module->build_id_size ? "" : "-", module->modified,
                  module->unloaded ? "unloaded" : "loaded");
    write_text(writer, module->path);
    writer_char(writer, '\n');
}

static void write_frame(Writer *writer, const VisibleFrame *frame, const StackTables *store)
{
    RecordModule module;
    Address pc = frame->pc & ~PC_EXACT;
    if (frame->function)
        write_text(writer, frame->function);
    else if (store_module(store, frame->module, &module))
        writer_format(writer, " %u%c%lx", frame->module, frame->pc & PC_EXACT ? '@' : '+', pc - module.bias);
    else
        writer_format(writer, " 0+%lx", pc);
}

static void write_group(Writer *writer, const CensusGroup *group, const StackTables *store)
{
    const LeakFacts *facts = &group->facts;
    writer_format(writer, "group %s %s %lu %lu %s", source_names[facts->source], leak_class_names[facts->leak_class],
                  facts->bytes, facts->blocks, facts->uniform ? "equal" : "mixed");
    TraceView trace = store_trace(store, group->stack);
    FrameReader reader = {.trace = &trace, .replaced = &store->replaced};
    VisibleFrame frame;
    size_t room = min_u64(store->directory.frames, MAX_FRAMES);
    for (; room > 0 && frames_next(&reader, &frame); room--)
        write_frame(writer, &frame, store);
    writer_format(writer, " ;%s\n", stack_end_names[frames_next(&reader, &frame) ? STACK_TOO_DEEP : trace.end]);
}

bool snapshot_write(Sink *sink, const SnapshotHeader *header, const Census *census, const HeapView *view)
{
    StackTables store;
    if (!view_stacks(view, &store))
        return false;
    write_header(&sink->writer, header, &store);
    if (census)
        write_totals(&sink->writer, census);
    RecordModule module;
    for (size_t id = MODULE_AGENT + 1; id < store.directory.modules.count; id++) {
        if (store_module(&store, id, &module))
            write_module(&sink->writer, id, &module);
    }
    for (size_t i = 0; census && i < census->count; i++) {
        write_group(&sink->writer, &census->groups[i], &store);
    }
    writer_text(&sink->writer, "end\n");
    return true;
}

typedef struct {
    Sink *sink;
    size_t frames;
    const HeapView *view;
    StackTables store;
} Track;

static void write_track_line(void *context, const LiveBlock *block)
{
    Track *track = context;
    if (block->source != SOURCE_HEAP ||
        (block->stack >= track->store.directory.depot.count && !view_stacks(track->view, &track->store)))
        return;
    Writer *writer = &track->sink->writer;
    writer_format(writer, "%lu,", block->range.end - block->range.start);
    TraceView trace = store_trace(&track->store, block->stack);
    FrameReader reader = {.trace = &trace, .replaced = &track->store.replaced};
    size_t count = 0;
    for (VisibleFrame frame; count < track->frames && frames_next(&reader, &frame); count += !frame.function)
        if (!frame.function) /* as a return address */
            writer_format(writer, "0x%lx,", pc_instruction(frame.pc) + 1);
    for (; count < track->frames; count++)
        writer_char(writer, ',');
    writer_char(writer, '\n');
}

bool track_write(Sink *sink, size_t frames, const HeapView *view)
{
    Track track = {.sink = sink, .frames = frames, .view = view};
    return view_stacks(view, &track.store) && view_each_block(view, write_track_line, &track);
}
