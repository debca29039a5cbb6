#include "target/write.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "target/proc.h"

/* The runtime keeps it open. map_files would take a capability. */
static int open_backing_file(const Target *target, const Mapping *mapping)
{
    IdList numbers = proc_descriptors(target_view(target));
    int fd = -ENOENT;
    for (size_t i = 0; i < numbers.count && fd < 0; i++) {
        AUTO_FREE char *path = format_text("/proc/%d/fd/%d", target_view(target), numbers.items[i]);
        char link[64] = "";
        struct stat status;
        if (readlink(path, link, sizeof link - 1) > 0 && text_equal(link, mapping->path) && stat(path, &status) == 0 &&
            status.st_ino == mapping->inode)
            fd = system_open(path, O_WRONLY, 0);
    }
    free(numbers.items);
    return fd;
}

Error *target_write(const Target *target, const MappingList *mappings, Address address, const void *bytes, size_t size)
{
    const Mapping *mapping = mappings_find(mappings, address);
    if (!target_is_live(target))
        return error_create(0, "only a live process can be changed");
    if (!mapping || size > mapping->range.end - address)
        return error_create(0, "cannot write at 0x%lx: %s", address,
                            mapping ? "its mapping ends first" : "nothing is mapped there");
    bool is_runtimes = mapping->shared && !mapping->writable && text_after(mapping->path, "/memfd:doublemapper");
    if (mapping_is_device(mapping) || (mapping->shared && !mapping->writable && !is_runtimes))
        return error_create(0, "cannot write at 0x%lx: that would change %s for others too", address, mapping->path);
    CLEANUP(system_close)
    int fd = is_runtimes ? open_backing_file(target, mapping) : target_open_file(target, "mem", O_WRONLY);
    uint64_t offset = is_runtimes ? mapping->offset + (address - mapping->range.start) : address;
    ssize_t done = fd < 0 ? -1 : pwrite(fd, bytes, size, (off_t)offset);
    return done == (ssize_t)size ? NULL
                                 : error_create(fd < 0     ? -fd
                                                : done < 0 ? errno
                                                           : EIO,
                                                "cannot write at 0x%lx in process %d", address, target_pid(target));
}
