/* Reads a stack log, and reports on it. */
#include "fuzz.h"

#include "base/system.h"
#include "profile/rank.h"
#include "profile/saved.h"
#include "report/profile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(system_close) int fd = fuzz_file(data, size);
    AUTO_FREE char *path = format_text("/proc/self/fd/%d", fd);
    Symbolizer *symbolizer = symbolizer_create(&(OptionList){0});
    CLEANUP(profile_deinit) Profile profile;
    Error *error = profile_read_saved(&path, 1, symbolizer, &profile);
    FILE *nowhere = fopen("/dev/null", "w");
    if (!error) {
        profile_filter(&profile, &(ProfileFilter){.clean_names = true});
        profile_rank(&profile, 0);
        text_write_profile((TextOutput){nowhere, false}, &profile, true, 0);
        json_write_profile(nowhere, &profile);
    }
    fclose(nowhere);
    error_destroy(error);
    symbolizer_destroy(symbolizer);
    return 0;
}
