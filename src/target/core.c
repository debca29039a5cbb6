#include "target/core.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/procfs.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/stored_format.h"
#include "base/system.h"
#include "base/text.h"
#include "target/unpack.h"

enum { MAX_SEGMENTS = 1 << 22, MAX_NOTE_BYTES = GIB };

static void read_files(MappingList *files, Cursor note)
{
    uint64_t count = cursor_unsigned(&note, 8), page = cursor_unsigned(&note, 8);
    Cursor ranges = cursor_take(&note, saturating_product(count, 3 * sizeof(uint64_t)));
    for (uint64_t i = 0; i < count && !note.failed; i++) {
        Mapping mapping = {.readable = true, .inode = 1};
        mapping.range.start = cursor_unsigned(&ranges, 8);
        mapping.range.end = cursor_unsigned(&ranges, 8);
        mapping.offset = cursor_unsigned(&ranges, 8) * page;
        mapping.path = copy_text(cursor_string(&note));
        *VECTOR_ADD(files) = mapping;
    }
}

static void read_signal(Core *core, Cursor note)
{
    siginfo_t info;
    if (cursor_left(&note) < sizeof info)
        return;
    memcpy(&info, note.at, sizeof info);
    core->has_signal_details = info.si_signo != 0 && info.si_signo == core->signal.si_signo;
    if (core->has_signal_details)
        core->signal = info;
}

static bool accept_format(Core *core, uint64_t format)
{
    core->format = max_u64(core->format, format);
    return format == CORE_FORMAT;
}

static void read_labels(Core *core, Cursor note)
{
    uint64_t format = cursor_unsigned(&note, 4), size = cursor_unsigned(&note, 4);
    if (!accept_format(core, format) || size < sizeof(ThreadLabel))
        return;
    for (size_t i = 0; i < core->threads.count && cursor_left(&note) >= size; i++) {
        ThreadLabel label;
        memcpy(&label, cursor_take(&note, size).at, sizeof label);
        label.name[sizeof label.name - 1] = '\0';
        if (label.tid != core->threads.items[i].tid)
            return;
        core->labels.items[i] = label;
        core->threads.items[i].registers.known &= label.known_registers;
    }
}

static void read_vectors(Core *core, Cursor note)
{
    const TargetThread *thread = core->threads.count ? &core->threads.items[core->threads.count - 1] : NULL;
    while (thread && thread_may_use_vectors(thread) && cursor_left(&note) >= sizeof(uint64_t)) {
        uint64_t word = cursor_unsigned(&note, sizeof word);
        if (word)
            *VECTOR_ADD(&core->vector_words) = (VectorWord){thread->tid, word};
    }
}

static void read_outer_roots(Core *core, Cursor note)
{
    OuterRoots *roots = &core->outer_roots;
    if (!accept_format(core, cursor_unsigned(&note, 8)))
        return;
    roots->withheld_bytes = cursor_unsigned(&note, 8);
    roots->is_known = !note.failed;
    while (cursor_left(&note) >= sizeof(uint64_t)) {
        uint64_t word = cursor_unsigned(&note, sizeof word);
        *VECTOR_ADD(&roots->kernel_words) = word;
    }
}

static void read_note(Core *core, uint64_t type, Cursor note, MappingList *files)
{
    prstatus_t status;
    prpsinfo_t process;
    if (type == NT_PRSTATUS && cursor_left(&note) >= sizeof status) {
        memcpy(&status, note.at, sizeof status);
        if (core->threads.count == 0)
            core->signal =
                (siginfo_t){.si_signo = status.pr_cursig > 0 && status.pr_cursig < NSIG ? status.pr_cursig : 0};
        *VECTOR_ADD(&core->threads) = thread_from_saved(status.pr_pid, status.pr_reg);
        *VECTOR_ADD(&core->labels) = (ThreadLabel){.tid = status.pr_pid};
    } else if (type == NT_SIGINFO && core->threads.count == 1) {
        read_signal(core, note);
    } else if (type == NT_PRPSINFO && cursor_left(&note) >= sizeof process) {
        memcpy(&process, note.at, sizeof process);
        core->pid = process.pr_pid;
        memcpy(core->name, process.pr_fname, sizeof process.pr_fname);
    } else if (type == NT_FILE) {
        read_files(files, note);
    }
    while (type == NT_AUXV && cursor_left(&note) >= sizeof(uint64_t)) {
        uint64_t word = cursor_unsigned(&note, sizeof word);
        *VECTOR_ADD(&core->auxv) = word;
    }
}

static void read_notes(Core *core, const Elf64_Phdr *segment, uint64_t size, MappingList *files)
{
    AUTO_FREE uint8_t *bytes = allocate(size, 1);
    ssize_t got = pread(core->fd, bytes, size, (off_t)segment->p_offset);
    for (Cursor notes = cursor_over(bytes, got > 0 ? (size_t)got : 0); cursor_left(&notes) > 0;) {
        uint64_t owner_size = cursor_unsigned(&notes, 4), note_size = cursor_unsigned(&notes, 4),
                 type = cursor_unsigned(&notes, 4);
        Cursor owner_bytes = cursor_take(&notes, align_up(owner_size, 4)), note = cursor_take(&notes, note_size);
        const char *owner = cursor_string(&owner_bytes);
        if (!note.failed && text_equal(owner, "CORE"))
            read_note(core, type, note, files);
        if (!note.failed && text_equal(owner, "LINUX") && type == CORE_VECTOR_NOTE)
            read_vectors(core, note);
        if (!note.failed && text_equal(owner, CORE_NOTE_OWNER) && type == CORE_THREADS_NOTE)
            read_labels(core, note);
        if (!note.failed && text_equal(owner, CORE_NOTE_OWNER) && type == CORE_ROOTS_NOTE)
            read_outer_roots(core, note);
        cursor_take(&notes, align_up(note_size, 4) - note_size);
    }
}

/* Some writers give no segment for a file's unchanged pages, and some give several for one mapping. */
static void merge_mappings(Core *core, MappingList *loaded, MappingList *files)
{
    ranges_sort(files->items, files->count, sizeof(Mapping));
    VECTOR_EACH (segment, loaded) {
        Mapping *file = (Mapping *)mappings_find(files, segment->range.start);
        if (file) {
            file->readable = segment->readable;
            file->writable = segment->writable;
            file->executable = segment->executable;
        } else {
            segment->path = copy_text("");
            *VECTOR_ADD(&core->mappings) = *segment;
        }
    }
    VECTOR_EACH (file, files)
        *VECTOR_ADD(&core->mappings) = *file;
    ranges_sort(core->mappings.items, core->mappings.count, sizeof(Mapping));
    free(files->items);
    free(loaded->items);
}

static void read_segments(Core *core, const Elf64_Phdr *headers, size_t count, uint64_t file_size)
{
    MappingList loaded = {0}, files = {0};
    uint64_t note_room = MAX_NOTE_BYTES;
    for (const Elf64_Phdr *header = headers; header < headers + count; header++) {
        uint64_t size = min_u64(header->p_filesz, file_size - min_u64(file_size, header->p_offset));
        core->truncated |= size < header->p_filesz;
        core->whole_size = max_u64(core->whole_size, header->p_filesz ? header->p_offset + header->p_filesz : 0);
        if (header->p_type == PT_NOTE && !core->is_file && size <= note_room) {
            note_room -= size;
            read_notes(core, header, size, &files);
        }
        if (header->p_type != PT_LOAD || header->p_vaddr + header->p_memsz <= header->p_vaddr)
            continue;
        *VECTOR_ADD(&loaded) = (Mapping){.range = {header->p_vaddr, header->p_vaddr + header->p_memsz},
                                         .readable = header->p_flags & PF_R,
                                         .writable = header->p_flags & PF_W,
                                         .executable = header->p_flags & PF_X};
        if (size > 0)
            *VECTOR_ADD(&core->segments) =
                (CoreSegment){{header->p_vaddr, header->p_vaddr + min_u64(size, header->p_memsz)}, header->p_offset};
    }
    ranges_sort(core->segments.items, core->segments.count, sizeof(CoreSegment));
    merge_mappings(core, &loaded, &files);
}

static void name_mappings(Core *core, const Elf64_Ehdr *header, const Elf64_Phdr *segments, const char *path)
{
    AUTO_FREE char *whole = realpath(path, NULL);
    VECTOR_EACH (mapping, &core->mappings) {
        free((char *)mapping->path);
        mapping->path = copy_text(whole ? whole : path);
        mapping->inode = 1;
        for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum; segment++)
            if (segment->p_type == PT_LOAD && segment->p_vaddr == mapping->range.start)
                mapping->offset = segment->p_offset;
    }
    *VECTOR_ADD(&core->auxv) = AT_ENTRY;
    *VECTOR_ADD(&core->auxv) = header->e_entry;
}

static Error *read_core(Core *core, const char *path, bool may_be_file)
{
    Elf64_Ehdr header;
    if (pread(core->fd, &header, sizeof header, 0) != sizeof header || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return error_create(0, "%s is no core file", path);
    core->is_file = may_be_file && header.e_type != ET_CORE;
    if (core->is_file && header.e_type != ET_EXEC && header.e_type != ET_DYN)
        return error_create(0, "%s is an object file; link it first", path);
    if (header.e_type != ET_CORE && !core->is_file)
        return error_create(0, "%s is a program or library, and no core file", path);
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != CORE_MACHINE)
        return error_create(0, "%s is %s another kind of processor; only x86-64 is read", path,
                            core->is_file ? "for" : "the core of");
    core->whole_size = max_u64(header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr),
                               header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr));
    Elf64_Shdr first = {.sh_info = header.e_phnum};
    if (header.e_phnum == PN_XNUM && pread(core->fd, &first, sizeof first, (off_t)header.e_shoff) != sizeof first)
        first.sh_info = (Elf64_Word)(MAX_SEGMENTS + 1);
    struct stat status = {0};
    fstat(core->fd, &status);
    size_t size = first.sh_info * sizeof(Elf64_Phdr);
    AUTO_FREE Elf64_Phdr *headers =
        first.sh_info <= MAX_SEGMENTS && size <= (size_t)status.st_size ? allocate(size, 1) : NULL;
    if (!headers || pread(core->fd, headers, size, (off_t)header.e_phoff) != (ssize_t)size)
        return error_create(0, "%s is truncated or damaged within its list of segments", path);
    read_segments(core, headers, first.sh_info, (uint64_t)status.st_size);
    if (core->is_file) {
        header.e_phnum = (Elf64_Half)min_u64(header.e_phnum, first.sh_info);
        name_mappings(core, &header, headers, path);
        return core->truncated ? error_create(0, "%s is truncated", path) : NULL;
    }
    if (core->format > CORE_FORMAT)
        return stored_format_refuse(path, core->format, CORE_FORMAT);
    return core->threads.count ? NULL
                               : error_create(0, "%s %s", path,
                                              core->truncated ? "is truncated before the registers of its threads"
                                                              : "holds no threads");
}

static Error *open_either(const char *path, bool may_be_file, Core **core)
{
    *core = NEW(Core);
    (*core)->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if ((*core)->fd < 0 || fstat((*core)->fd, &status) != 0)
        return error_create(errno, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return error_create(0, "%s is not a regular file", path);
    (*core)->time = modified_nanoseconds(&status);
    Error *error = unpack_if_compressed(&(*core)->fd, path);
    return error ? error : read_core(*core, path, may_be_file);
}

Error *core_open(const char *path, Core **core)
{
    return open_either(path, false, core);
}

Error *core_open_file(const char *path, Core **core)
{
    return open_either(path, true, core);
}

void core_destroy(Core *core)
{
    if (!core)
        return;
    if (core->fd >= 0)
        close(core->fd);
    free(core->threads.items);
    free(core->labels.items);
    free(core->segments.items);
    free(core->auxv.items);
    free(core->vector_words.items);
    free(core->outer_roots.kernel_words.items);
    mappings_deinit(&core->mappings);
    free(core);
}

/* What a file leaves out of a writable segment starts as zeros. */
static ssize_t read_zeros(const Core *core, Address address, void *out, size_t size)
{
    const Mapping *mapping = core->is_file ? mappings_find(&core->mappings, address) : NULL;
    size = mapping && mapping->writable ? min_u64(size, mapping->range.end - address) : 0;
    memset(out, 0, size);
    return (ssize_t)size;
}

size_t core_read(const Core *core, Address address, void *out, size_t size)
{
    size_t done = 0;
    while (done < size) {
        const CoreSegment *segment =
            ranges_find(core->segments.items, core->segments.count, sizeof *segment, address + done);
        ssize_t got =
            segment ? pread(core->fd, (char *)out + done, min_u64(size - done, segment->range.end - address - done),
                            (off_t)(segment->offset + address + done - segment->range.start))
                    : read_zeros(core, address + done, (char *)out + done, size - done);
        if (got <= 0)
            break;
        done += (size_t)got;
    }
    return done;
}

Address core_next_segment(const Core *core, Address address)
{
    size_t low = 0;
    for (size_t high = core->segments.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (core->segments.items[middle].range.start > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low < core->segments.count ? core->segments.items[low].range.start : UINT64_MAX;
}

bool core_holds_some(const Core *core, Range range)
{
    return ranges_find(core->segments.items, core->segments.count, sizeof(CoreSegment), range.start) ||
           core_next_segment(core, range.start) < range.end;
}
