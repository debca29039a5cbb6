/* Core files, as far as their stacks. */
#include "fuzz.h"

#include "base/system.h"
#include "stacks/stacks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(system_close) int fd = fuzz_file(data, size);
    AUTO_FREE char *path = format_text("/proc/self/fd/%d", fd);
    CLEANUP(target_close) Target *target;
    Error *error = target_open_core(path, &target);
    if (!error) {
        const OptionList folders = {0};
        Symbolizer *symbolizer = symbolizer_create(&folders);
        CLEANUP(thread_report_deinit) ThreadReport report;
        error = stacks_take(target, symbolizer, false, &report);
        symbolizer_destroy(symbolizer);
    }
    error_destroy(error);
    return 0;
}
