/* One text as the registers that gdb hands over, and as a list of mappings. */
#include "fuzz.h"

#include "base/maps.h"
#include "target/handover.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    MapsReader reader = {.fd = fuzz_file(data, size)};
    AUTO_FREE char *path = format_text("/proc/self/fd/%d", reader.fd);
    CLEANUP(handover_deinit) Handover handover;
    error_destroy(handover_read(path, &handover));
    for (Mapping mapping; maps_next(&reader, &mapping);)
        if (!mapping.path)
            __builtin_trap();
    close(reader.fd);
    return 0;
}
