/* Snapshots and GuardRails' tracks. */
#include "fuzz.h"

#include "diagnose/holdings.h"
#include "heap/snapshot_reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(line_reader_close) LineReader *lines = line_reader_adopt(fuzz_file(data, size), "/nowhere/input");
    CLEANUP(snapshot_deinit) Snapshot snapshot;
    Error *error = snapshot_read(lines, &(SnapshotFilter){.lost = size % 4 == 0}, &snapshot);
    if (!error) {
        const OptionList folders = {0};
        Symbolizer *symbolizer = symbolizer_create(&folders);
        Holdings holdings = diagnose_holdings(symbolizer, &snapshot, 1, 0, &(Ranker){0});
        holdings_deinit(&holdings);
        symbolizer_destroy(symbolizer);
    }
    error_destroy(error);
    return 0;
}
