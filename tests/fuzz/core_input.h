/* For the fuzz targets whose input is a core. */
#pragma once

#include "fuzz.h"

#include "base/system.h"
#include "stacks/subject.h"

/* `damage`, if it is not NULL, may first change the file further. */
static inline void fuzz_core(const uint8_t *data, size_t size,
                             void (*damage)(const struct Core *core, int fd, const uint8_t *data, size_t size),
                             Error *(*examine)(Subject *subject))
{
    static const OptionList folders;
    static Symbolizer *symbolizer;
    symbolizer = symbolizer ? symbolizer : symbolizer_create(&folders);
    CLEANUP(system_close) int fd = fuzz_file(data, size);
    AUTO_FREE char *path = format_text("/proc/self/fd/%d", fd);
    Target *target;
    Error *error = target_open_core(path, &target);
    if (!error) {
        if (damage)
            damage(target_core(target), fd, data, size);
        CLEANUP(subject_deinit) Subject subject;
        error = subject_init(&subject, target, symbolizer);
        error = error ? error : examine(&subject);
    }
    error_destroy(error);
}
