#include "dump/relay.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/system.h"
#include "target/core.h"

/* The head has room for as many segments as an ELF header can count. */
enum { PIECE_BYTES = MIB, HEAD_BYTES = 4 * MIB };

/* Whole pieces keep the pages of zeros aligned, so that they become holes. Returns -1 after an error. */
static ssize_t read_piece(int input, char *piece, ssize_t capacity)
{
    ssize_t size = 0;
    while (size < capacity) {
        ssize_t more = read(input, piece + size, (size_t)(capacity - size));
        if (more == 0 || (more < 0 && errno != EINTR))
            return more < 0 ? more : size;
        size += more > 0 ? more : 0;
    }
    return size;
}

static bool is_core(const char *piece, size_t size)
{
    Elf64_Ehdr header = {0};
    memcpy(&header, piece, min_u64(size, sizeof header));
    return memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type == ET_CORE;
}

static bool has_room(int fd)
{
    struct stat status;
    struct statvfs disk;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || fstatvfs(fd, &disk) != 0 || disk.f_blocks == 0)
        return true;
    return disk.f_bavail * disk.f_frsize >= min_u64(disk.f_blocks * disk.f_frsize / 20, GIB) + PIECE_BYTES;
}

/* The head is a truncated core, so whatever else is wrong with it does not matter. */
static void study_head(Relay *relay)
{
    CLEANUP(system_close) int fd = memfd_create("core", MFD_CLOEXEC);
    if (system_write_all(fd, relay->head, relay->head_size) != 0)
        return;
    AUTO_FREE char *path = format_text("/proc/self/fd/%d", fd);
    Core *core;
    error_destroy(core_open(path, &core));
    relay->pid = core->pid > 0 ? core->pid : 0;
    relay->whole_size = core->whole_size;
    core_destroy(core);
}

Error *relay_init(Relay *relay, int input)
{
    *relay = (Relay){input, .head = allocate_pages(HEAD_BYTES)};
    ssize_t size = read_piece(input, relay->head, HEAD_BYTES);
    if (size < 0)
        return error_create(errno, "cannot read the core");
    if (!is_core(relay->head, relay->head_size = (size_t)size))
        return error_create(0, "standard input is %s; --from-kernel is for the pipe of core_pattern",
                            size ? "not a core" : "empty");
    study_head(relay);
    return NULL;
}

void relay_deinit(Relay *relay)
{
    free(relay->head);
}

Error *relay_store(Relay *relay, DumpOutput *output)
{
    ssize_t size = 0;
    while (!output->code) {
        bool is_in_head = relay->stored < relay->head_size;
        char *piece = relay->head + (is_in_head ? relay->stored : 0);
        size = is_in_head ? (ssize_t)min_u64(relay->head_size - relay->stored, PIECE_BYTES)
                          : read_piece(relay->input, piece, PIECE_BYTES);
        if (size <= 0 || (relay->lacks_room = !has_room(output->fd)))
            break;
        dump_output_write(output, piece, (size_t)size);
        relay->stored += (uint64_t)size;
    }
    int code = size < 0 ? errno : 0;
    dump_output_finish(output);
    return code ? error_create(code, "cannot read the core") : NULL;
}
