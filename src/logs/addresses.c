#include "logs/addresses.h"

#include <errno.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"

bool address_parse(const char *text, Address *address)
{
    const char *digits = text_after_any_case(text, "0x"), *end = text_number(digits ? digits : text, 16, address);
    return end && !*end;
}

Error *address_namer_init(AddressNamer *namer, const char *path, Address base, const OptionList *folders)
{
    *namer = (AddressNamer){symbolizer_create(folders), {.path = path}, {0}};
    if (access(path, R_OK) != 0)
        return error_create(errno, "cannot read %s", path);
    const Elf64_Phdr *segments;
    if (symbolizer_segments(namer->symbolizer, &namer->module, &segments) == 0)
        return error_create(0, "%s is not an ELF program, library or debug file", path);
    namer->module.bias = base ? base - align_down(segments[0].p_vaddr, PAGE_BYTES) : 0;
    return NULL;
}

void address_namer_deinit(AddressNamer *namer)
{
    if (namer->symbolizer)
        symbolizer_destroy(namer->symbolizer);
    text_list_deinit(&namer->notes);
}

NamedAddress address_namer_name(AddressNamer *namer, Address address)
{
    NamedAddress named = {.address = address};
    symbolize_address(namer->symbolizer, &namer->module, address - namer->module.bias, true, &named.frames,
                      &namer->notes);
    VECTOR_EACH (frame, &named.frames)
        frame->unverified = false;
    return named;
}
