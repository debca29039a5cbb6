#include "dotnet/dac/data_target.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/index.h"
#include "base/memory.h"
#include "base/system.h"
#include "dotnet/dac/protocol.h"
#include "dotnet/sos.h"

enum { MAX_KEPT_PAGES = 16384 };

static Address base;
static Index places;
static VECTOR(uint8_t *) pages; /* NULL: it cannot be read */

static void *exchange(MessageHead head, const void *sent, size_t *size)
{
    void *bytes = NULL;
    if (!message_send(HELPER_SOCKET, head, sent) || !message_receive(HELPER_SOCKET, &head, &bytes))
        _exit(EXIT_FAILURE);
    *size = head.size;
    return bytes;
}

static void *ask(MessageKind kind, uint64_t first, uint64_t second, size_t *size)
{
    return exchange((MessageHead){kind, 0, {first, second}}, NULL, size);
}

void data_target_forget(void)
{
    VECTOR_EACH (page, &pages)
        free(*page);
    pages.count = 0;
    index_deinit(&places);
    places = (Index){0};
}

/* The pages after it are likely to be wanted too. */
static const uint8_t *page_at(Address page)
{
    if (index_find(&places, page) == NOT_INDEXED) {
        if (pages.count > MAX_KEPT_PAGES)
            data_target_forget();
        size_t size;
        AUTO_FREE uint8_t *bytes = ask(MESSAGE_READ, page, DAC_READ_BYTES, &size);
        for (size_t at = 0; at == 0 || at + PAGE_BYTES <= size; at += PAGE_BYTES)
            if (index_intern(&places, page + at, pages.count) == pages.count)
                *VECTOR_ADD(&pages) =
                    size >= PAGE_BYTES ? memcpy(allocate(PAGE_BYTES, 1), bytes + at, PAGE_BYTES) : NULL;
    }
    return pages.items[index_find(&places, page)];
}

/* Some cores hold parts of pages. */
static int32_t read_virtual(void *self, Address address, uint8_t *out, uint32_t size, uint32_t *done)
{
    (void)self;
    size_t at = 0;
    for (size_t part = 1; at < size && part > 0; at += part) {
        size_t offset = (address + at) % PAGE_BYTES;
        const uint8_t *page = page_at(address + at - offset);
        part = min_u64(size - at, PAGE_BYTES - offset);
        AUTO_FREE uint8_t *exact = page ? NULL : ask(MESSAGE_READ, address + at, part, &part);
        memcpy(out + at, page ? page + offset : exact, part);
    }
    if (done)
        *done = (uint32_t)at;
    return at > 0 || size == 0 ? RESULT_OK : RESULT_FAILED;
}

static int32_t write_virtual(void *self, Address address, const uint8_t *bytes, uint32_t size, uint32_t *done)
{
    (void)self;
    size_t is_done;
    free(exchange((MessageHead){MESSAGE_WRITE, size, {address}}, bytes, &is_done));
    data_target_forget();
    if (done)
        *done = is_done ? size : 0;
    return is_done ? RESULT_OK : RESULT_FAILED;
}

static int32_t get_context(void *self, uint32_t tid, uint32_t flags, uint32_t capacity, uint8_t *out)
{
    (void)self, (void)flags;
    size_t size;
    AUTO_FREE void *context = ask(MESSAGE_CONTEXT, tid, 0, &size);
    memset(out, 0, capacity);
    memcpy(out, context, min_u64(size, capacity));
    return size > 0 ? RESULT_OK : RESULT_FAILED;
}

static int32_t get_machine(void *self, uint32_t *machine)
{
    (void)self;
    *machine = DAC_MACHINE;
    return RESULT_OK;
}

static int32_t get_pointer_size(void *self, uint32_t *size)
{
    (void)self;
    *size = sizeof(Address);
    return RESULT_OK;
}

/* It asks about the runtime alone. */
static int32_t get_image_base(void *self, const uint16_t *name, Address *out)
{
    (void)self, (void)name;
    *out = base;
    return RESULT_OK;
}

static int32_t refuse(void)
{
    return RESULT_NOT_IMPLEMENTED;
}

static uint32_t count_reference(void)
{
    return 1;
}

static int32_t query(void *self, const InterfaceId *id, void **out)
{
    static const InterfaceId unknown = {0, 0, 0, {0xc0, 0, 0, 0, 0, 0, 0, 0x46}},
                             target = {0x3e11ccee, 0xd08b, 0x43e5, {0xaf, 0x01, 0x32, 0x71, 0x7a, 0x64, 0xda, 0x03}};
    *out = memcmp(id, &unknown, sizeof *id) == 0 || memcmp(id, &target, sizeof *id) == 0 ? self : NULL;
    return *out ? RESULT_OK : RESULT_NO_INTERFACE;
}

void *data_target_create(Address runtime_base)
{
    typedef void (*Method)(void);
    static const Method methods[] = {(Method)query,
                                     (Method)count_reference,
                                     (Method)count_reference,
                                     (Method)get_machine,
                                     (Method)get_pointer_size,
                                     (Method)get_image_base,
                                     (Method)read_virtual,
                                     (Method)write_virtual,
                                     (Method)refuse,
                                     (Method)refuse,
                                     (Method)refuse,
                                     (Method)get_context,
                                     (Method)refuse,
                                     (Method)refuse};
    static const Method *object = methods;
    base = runtime_base;
    return &object;
}
