/* Files of suppressions, as far as matching a finding. */
#include "fuzz.h"

#include "diagnose/suppressions.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Frame frames[] = {{.function = "malloc"},
                             {.function = "parse_query", .module = "/lib/libz.so.1", .address = 1},
                             {.function = "freed_read", .file = "cache.c", .line = 28, .address = 2}};
    int fd = fuzz_file(data, size);
    AUTO_FREE char *path = format_text("/proc/self/fd/%d", fd);
    CLEANUP(suppressions_deinit) Suppressions suppressions = {0};
    error_destroy(suppressions_read(&suppressions, path));
    CallStack stack = {.present = true, .frames = {frames, COUNT_OF(frames), 0}};
    for (Kind kind = 0; kind < KIND_END_OF_RECORDED; kind++)
        suppressions_match(&suppressions, &(Finding){.incident.kind = kind,
                                                     .stacks = {[ROLE_ACCESS] = stack, [ROLE_ALLOCATED] = stack}});
    close(fd);
    return 0;
}
