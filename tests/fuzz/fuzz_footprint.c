/* The files that `inquest memory -o` saves, as far as the report of growth. */
#include "fuzz.h"

#include "base/system.h"
#include "footprint/footprint.h"
#include "report/footprint.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(system_close) int fd = fuzz_file(data, size);
    AUTO_FREE char *path = format_text("/proc/self/fd/%d", fd);
    CLEANUP(footprint_deinit) Footprint saved, now = {.has_residence = true};
    Error *error = footprint_read(path, &saved);
    FILE *sink = error ? NULL : fopen("/dev/null", "we");
    if (sink) {
        VECTOR_ADD(&now.heaps)->name = copy_text("heap");
        footprint_compare(&now, &saved);
        text_write_footprint((TextOutput){.stream = sink}, &now, 0);
        json_write_footprint(sink, &now);
        fclose(sink);
    }
    error_destroy(error);
    return 0;
}
