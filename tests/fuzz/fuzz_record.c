/* Records, from their JSON to a finding in text and JSON. */
#include "fuzz.h"

#include "diagnose/finding.h"
#include "diagnose/record_reader.h"
#include "report/symbolized.h"

static void report(const Record *record)
{
    FILE *nowhere = fopen("/dev/null", "we");
    Options options = options_default();
    Symbolizer *symbolizer = symbolizer_create(&options.symbols);
    Finding finding = diagnose_record(symbolizer, record, &options);
    text_write_finding((TextOutput){nowhere, false}, &finding);
    json_write_log(nowhere, &(LogSummary){.findings = {&finding, 1, 1}});
    finding_deinit(&finding);
    symbolizer_destroy(symbolizer);
    fclose(nowhere);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ParsedRecord *parsed;
    Error *error = record_parse((const char *)data, size, &parsed);
    if (!error) {
        report(&parsed->record);
        parsed_record_destroy(parsed);
    }
    error_destroy(error);
    return 0;
}
