#include "target/descriptors.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/lines.h"
#include "base/system.h"
#include "base/text.h"

enum { MAX_FIELDS = 10 };

/* "0100007F:0050": words of the address as the machine holds them, and the port. NULL for no port. */
static char *endpoint_in(const char *field)
{
    uint32_t words[4] = {0};
    size_t count = min_u64(strcspn(field, ":") / 8, COUNT_OF(words));
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *digits = copy_text_prefix(field + 8 * i, 8);
        words[i] = (uint32_t)strtoul(digits, NULL, 16);
    }
    char address[INET6_ADDRSTRLEN];
    unsigned long port = strchr(field, ':') ? strtoul(strchr(field, ':') + 1, NULL, 16) : 0;
    inet_ntop(count == 1 ? AF_INET : AF_INET6, words, address, sizeof address);
    return port ? format_text(count == 1 ? "%s:%lu" : "[%s]:%lu", address, port) : NULL;
}

static void add_socket(Descriptors *descriptors, const char *kind, char *line)
{
    bool local = text_equal(kind, "unix");
    size_t inode_field = local ? 6 : 9, count = 0;
    char *fields[MAX_FIELDS], *rest = NULL;
    while (count <= inode_field && (fields[count] = strtok_r(count ? NULL : line, " ", &rest)))
        count++;
    uint64_t inode;
    if (count <= inode_field || !text_number(fields[inode_field], 10, &inode))
        return;
    AUTO_FREE char *here = local ? copy_text(rest) : endpoint_in(fields[1]),
                   *peer = local ? NULL : endpoint_in(fields[2]);
    index_intern(&descriptors->places, inode, descriptors->sockets.count);
    *VECTOR_ADD(&descriptors->sockets) = format_text(
        "%.*s %s%s%s", local ? 4 : 3, kind, here && *here ? here : "socket", peer ? " -> " : "", peer ? peer : "");
}

static void read_sockets(Descriptors *descriptors)
{
    static const char *const kinds[] = {"tcp", "tcp6", "udp", "udp6", "unix"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        AUTO_FREE char *name = format_text("net/%s", kinds[i]);
        CLEANUP(line_reader_close)
        LineReader *lines = line_reader_adopt(target_open_file(descriptors->target, name, O_RDONLY), name);
        for (Line line; line_reader_next(lines, &line);)
            add_socket(descriptors, kinds[i], line.text);
    }
    descriptors->has_sockets = true;
}

char *descriptors_describe(Descriptors *descriptors, int fd)
{
    CLEANUP(system_close) int folder = target_open_file(descriptors->target, "fd", O_PATH | O_DIRECTORY);
    AUTO_FREE char *name = format_text("%d", fd);
    char link[PATH_MAX] = "";
    if (readlinkat(folder, name, link, sizeof link - 1) < 0)
        return NULL;
    uint64_t inode;
    const char *number = text_after(link, "socket:[");
    if (!number || !text_number(number, 10, &inode))
        return copy_text(link);
    if (!descriptors->has_sockets)
        read_sockets(descriptors);
    size_t place = index_find(&descriptors->places, inode);
    return copy_text(place == NOT_INDEXED ? link : descriptors->sockets.items[place]);
}

void descriptors_deinit(Descriptors *descriptors)
{
    VECTOR_EACH (text, &descriptors->sockets)
        free(*text);
    free(descriptors->sockets.items);
    index_deinit(&descriptors->places);
}
