#include "dump/relay.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/memory.h"

enum { PIECE_BYTES = MIB };

/* Whole pieces keep the pages of zeros aligned, so that they become holes. Returns -1 after an error. */
static ssize_t read_piece(int input, char *piece)
{
    ssize_t size = 0;
    while (size < PIECE_BYTES) {
        ssize_t more = read(input, piece + size, PIECE_BYTES - (size_t)size);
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

Error *dump_relay(int input, DumpOutput *output, uint64_t *bytes, bool *is_cut)
{
    AUTO_FREE char *piece = allocate(PIECE_BYTES, 1);
    ssize_t size = read_piece(input, piece);
    *bytes = 0;
    *is_cut = false;
    if (size >= 0 && !is_core(piece, (size_t)size))
        return error_create(0, "standard input is %s; --from-kernel is for the pipe of core_pattern",
                            size ? "not a core" : "empty");
    for (; size > 0 && !output->code && !(*is_cut = !has_room(output->fd)); size = read_piece(input, piece)) {
        dump_output_write(output, piece, (size_t)size);
        *bytes += (uint64_t)size;
    }
    int code = size < 0 ? errno : 0;
    dump_output_finish(output);
    return code ? error_create(code, "cannot read the core") : NULL;
}
