#include "dump/headers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "target/proc.h"

static void pad(FILE *stream, size_t alignment)
{
    for (size_t at = (size_t)ftell(stream); at % alignment != 0; at++)
        fputc(0, stream);
}

static void begin_note(FILE *notes, const char *owner, uint32_t type, size_t size)
{
    fwrite(&(Elf64_Nhdr){(Elf64_Word)strlen(owner) + 1, (Elf64_Word)size, type}, sizeof(Elf64_Nhdr), 1, notes);
    fwrite(owner, strlen(owner) + 1, 1, notes);
    pad(notes, 4);
}

static void write_note(FILE *notes, const char *owner, uint32_t type, const void *data, size_t size)
{
    begin_note(notes, owner, type, size);
    fwrite(data, size, 1, notes);
    pad(notes, 4);
}

static void write_process(FILE *notes, const Target *target)
{
    int pid = target_pid(target);
    prpsinfo_t process = {.pr_sname = 'R',
                          .pr_pid = pid,
                          .pr_ppid = (int)proc_status_number(pid, "PPid"),
                          .pr_uid = (unsigned)proc_status_number(pid, "Uid"),
                          .pr_gid = (unsigned)proc_status_number(pid, "Gid")};
    size_t size = target_read_file(target, "comm", process.pr_fname, sizeof process.pr_fname);
    process.pr_fname[size ? size - 1 : 0] = '\0';
    size = target_read_file(target, "cmdline", process.pr_psargs, sizeof process.pr_psargs - 1);
    for (size_t i = 0; i + 1 < size; i++)
        process.pr_psargs[i] = (char)(process.pr_psargs[i] ? process.pr_psargs[i] : ' ');
    write_note(notes, "CORE", NT_PRPSINFO, &process, sizeof process);
    uint64_t auxv[128];
    write_note(notes, "CORE", NT_AUXV, auxv, target_read_file(target, "auxv", auxv, sizeof auxv));
}

static bool has_file(const Mapping *mapping)
{
    return mapping->path[0] == '/';
}

static void write_files(FILE *notes, const MappingList *mappings)
{
    uint64_t head[] = {0, PAGE_BYTES}, size = sizeof head;
    VECTOR_EACH (mapping, mappings) {
        head[0] += has_file(mapping);
        size += has_file(mapping) ? 3 * sizeof(uint64_t) + strlen(mapping->path) + 1 : 0;
    }
    begin_note(notes, "CORE", NT_FILE, size);
    fwrite(head, sizeof head, 1, notes);
    VECTOR_EACH (mapping, mappings)
        if (has_file(mapping))
            fwrite((uint64_t[]){mapping->range.start, mapping->range.end, mapping->offset / PAGE_BYTES},
                   sizeof(uint64_t), 3, notes);
    VECTOR_EACH (mapping, mappings)
        if (has_file(mapping))
            fwrite(mapping->path, strlen(mapping->path) + 1, 1, notes);
    pad(notes, 4);
}

/* As in the kernel's cores, every thread has the signal's number, and the first its details. */
static void write_thread(FILE *notes, const SavedThread *thread, const siginfo_t *signal, bool first)
{
    prstatus_t status = {.pr_info.si_signo = signal->si_signo,
                         .pr_cursig = (short)signal->si_signo,
                         .pr_pid = thread->label.tid,
                         .pr_fpvalid = thread->vector_bytes >= sizeof(elf_fpregset_t)};
    memcpy(status.pr_reg, thread->registers, sizeof status.pr_reg);
    write_note(notes, "CORE", NT_PRSTATUS, &status, sizeof status);
    if (first && signal->si_signo)
        write_note(notes, "CORE", NT_SIGINFO, signal, sizeof *signal);
    if (status.pr_fpvalid)
        write_note(notes, "CORE", NT_FPREGSET, thread->vectors, sizeof(elf_fpregset_t));
    if (thread->vector_bytes > sizeof(elf_fpregset_t))
        write_note(notes, "LINUX", CORE_VECTOR_NOTE, thread->vectors, thread->vector_bytes);
}

static void write_threads(FILE *notes, const CoreContents *contents)
{
    AUTO_FREE ThreadLabel *labels = allocate(contents->threads->count, sizeof *labels);
    size_t count = 0;
    for (int round = 0; round < 2; round++) {
        VECTOR_EACH (thread, contents->threads) {
            bool first = thread->label.tid == contents->first_tid;
            if (first != (round == 0))
                continue;
            write_thread(notes, thread, &contents->signal, first);
            labels[count++] = thread->label;
        }
    }
    uint32_t head[] = {CORE_FORMAT, sizeof *labels};
    begin_note(notes, CORE_NOTE_OWNER, CORE_THREADS_NOTE, sizeof head + count * sizeof *labels);
    fwrite(head, sizeof head, 1, notes);
    fwrite(labels, sizeof *labels, count, notes);
}

static void write_outer_roots(FILE *notes, const OuterRoots *roots)
{
    uint64_t head[] = {CORE_FORMAT, roots->withheld_bytes};
    begin_note(notes, CORE_NOTE_OWNER, CORE_ROOTS_NOTE, sizeof head + roots->kernel_words.count * sizeof(uint64_t));
    fwrite(head, sizeof head, 1, notes);
    VECTOR_EACH (word, &roots->kernel_words)
        fwrite(word, sizeof *word, 1, notes);
}

/* A count of segments that the header cannot hold stands in a section header. */
static void write_headers(FILE *stream, const RegionList *regions, const void *notes, size_t notes_size)
{
    size_t count = regions->count + 1, sections = count >= PN_XNUM;
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_CORE,
        .e_machine = CORE_MACHINE,
        .e_version = EV_CURRENT,
        .e_phoff = sizeof header + sections * sizeof(Elf64_Shdr),
        .e_shoff = sections * sizeof header,
        .e_ehsize = sizeof header,
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = (Elf64_Half)min_u64(count, PN_XNUM),
        .e_shentsize = (Elf64_Half)(sections * sizeof(Elf64_Shdr)),
        .e_shnum = (Elf64_Half)sections,
    };
    fwrite(&header, sizeof header, 1, stream);
    fwrite(&(Elf64_Shdr){.sh_size = sections, .sh_info = (Elf64_Word)count}, sizeof(Elf64_Shdr), sections, stream);
    Elf64_Phdr segment = {
        .p_type = PT_NOTE, .p_offset = header.e_phoff + count * sizeof segment, .p_filesz = notes_size, .p_align = 4};
    fwrite(&segment, sizeof segment, 1, stream);
    uint64_t offset = align_up(segment.p_offset + notes_size, PAGE_BYTES);
    VECTOR_EACH (region, regions) {
        const Mapping *mapping = region->mapping;
        size_t size = region->range.end - region->range.start;
        segment = (Elf64_Phdr){
            .p_type = PT_LOAD,
            .p_flags =
                (mapping->readable ? PF_R : 0) | (mapping->writable ? PF_W : 0) | (mapping->executable ? PF_X : 0),
            .p_offset = offset,
            .p_vaddr = region->range.start,
            .p_filesz = region->keeping == KEEP_NOTHING ? 0 : size,
            .p_memsz = size,
            .p_align = (offset | region->range.start | size) % PAGE_BYTES ? 1 : PAGE_BYTES,
        };
        offset += segment.p_filesz;
        fwrite(&segment, sizeof segment, 1, stream);
    }
    fwrite(notes, notes_size, 1, stream);
    pad(stream, PAGE_BYTES);
}

char *headers_make(const CoreContents *contents, size_t *size)
{
    AUTO_FREE char *notes = NULL;
    char *headers = NULL;
    size_t notes_size = 0;
    FILE *stream = open_memstream(&notes, &notes_size);
    if (!stream)
        return NULL;
    write_process(stream, contents->target);
    write_files(stream, contents->mappings);
    write_threads(stream, contents);
    if (contents->outer_roots->is_known)
        write_outer_roots(stream, contents->outer_roots);
    if (fclose(stream) != 0 || !(stream = open_memstream(&headers, size)))
        return NULL;
    write_headers(stream, contents->regions, notes, notes_size);
    fclose(stream);
    return headers;
}

void saved_threads_deinit(SavedThreads *threads)
{
    VECTOR_EACH (thread, threads)
        free(thread->vectors);
    free(threads->items);
}
