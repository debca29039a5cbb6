#include "logs/signal_return_x86_64.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"

enum { FUNCTION_ALIGNMENT = 16 };

static bool file_has_it_at(const char *path, uint64_t position)
{
    static const uint8_t code[] = {0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0, 0, 0x0f, 0x05}; /* mov to rax; syscall */
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    CLEANUP(system_close) int fd = system_open(path, O_RDONLY | O_NONBLOCK, 0);
    uint8_t found[sizeof code];
    return pread(fd, found, sizeof found, (off_t)position) == sizeof found && memcmp(found, code, sizeof code) == 0;
}

SignalReturn signal_return_at(Symbolizer *symbolizer, const RecordModule *module, Address offset)
{
    const char *name = path_basename(module->path);
    if (offset % FUNCTION_ALIGNMENT != 0 ||
        !(text_after(name, "libc.so") || text_after(name, "libc-") || text_after(name, "libpthread")))
        return SIGNAL_RETURN_NO;
    Address start;
    if (symbolizer_find_function(symbolizer, module, "__restore_rt", &start) && start == offset)
        return SIGNAL_RETURN_YES;
    const Elf64_Phdr *segments;
    for (size_t i = symbolizer_segments(symbolizer, module, &segments); i-- > 0;)
        if (offset - segments[i].p_vaddr < segments[i].p_filesz &&
            file_has_it_at(module->path, offset - segments[i].p_vaddr + segments[i].p_offset))
            return SIGNAL_RETURN_YES;
    return SIGNAL_RETURN_LIKELY;
}
