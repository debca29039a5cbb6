#include "layout/statistics.h"

#include "base/system.h"

enum { BAR_WIDTH = 30 };

#define AS_NAME(id, name) name,
const char *const figure_names[] = {FIGURES(AS_NAME) NULL};
const char *const ranking_names[] = {"none", "peak", "busiest", "shortest_lived", NULL};

static uint64_t scaled(uint64_t value, uint64_t numerator, uint64_t denominator)
{
    return (uint64_t)((double)value * (double)numerator / (double)max_u64(denominator, value / (1UL << 32) + 1));
}

uint64_t statistics_rate(const Statistics *statistics, Figure figure)
{
    return scaled(statistics->figures[figure], NANOSECONDS, statistics->figures[FIGURE_ELAPSED]);
}

static void write_rate(Writer *writer, const Statistics *statistics, const char *label, Figure figure)
{
    writer_text(writer, label);
    writer_grouped(writer, statistics->figures[figure]);
    writer_text(writer, " (");
    writer_grouped(writer, statistics_rate(statistics, figure));
    writer_text(writer, " a second)");
}

static void write_padded(Writer *writer, void (*write)(Writer *, uint64_t), uint64_t value, size_t width)
{
    char buffer[32];
    Writer text = WRITER_OVER(buffer);
    write(&text, value);
    for (size_t i = text.length; i < width; i++)
        writer_char(writer, ' ');
    writer_text(writer, buffer);
}

static void write_histogram(Writer *writer, const uint64_t sizes[SIZE_BUCKETS])
{
    uint64_t most = 0;
    for (size_t i = 0; i < SIZE_BUCKETS; i++)
        most = max_u64(most, sizes[i]);
    for (size_t i = 0; i < SIZE_BUCKETS; i++) {
        if (sizes[i] == 0)
            continue;
        writer_text(writer, "  up to");
        write_padded(writer, writer_size, 1UL << (i + FIRST_BUCKET_SHIFT), 6);
        write_padded(writer, writer_grouped, sizes[i], 14);
        writer_char(writer, ' ');
        for (uint64_t length = max_u64(scaled(sizes[i], BAR_WIDTH, most), 1); length > 0; length--)
            writer_char(writer, '#');
        writer_char(writer, '\n');
    }
}

static void write_totals(Writer *writer, const Statistics *statistics)
{
    const uint64_t *figures = statistics->figures;
    writer_text(writer, "  time         ");
    writer_duration(writer, figures[FIGURE_ELAPSED]);
    write_rate(writer, statistics, "\n  allocations  ", FIGURE_ALLOCATIONS);
    writer_text(writer, ", of ");
    writer_count(writer, figures[FIGURE_ALLOCATED], "byte", "s");
    write_rate(writer, statistics, "\n  frees        ", FIGURE_FREES);
    writer_text(writer, "\n  paged        ");
    writer_count(writer, figures[FIGURE_PAGED], "block", "s");
    writer_text(writer, "\n  peak         ");
    writer_count(writer, figures[FIGURE_PEAK], "byte", "s");
    writer_text(writer, ", after ");
    writer_duration(writer, figures[FIGURE_PEAK_TIME]);
    writer_text(writer, "\n  in use       ");
    writer_count(writer, figures[FIGURE_IN_USE], "byte", "s");
    writer_text(writer, "\n  overhead     at least ");
    writer_size(writer, figures[FIGURE_HEAP_RESIDENT] - min_u64(figures[FIGURE_HEAP_RESIDENT], figures[FIGURE_IN_USE]));
    writer_text(writer, " of canaries, padding, quarantine and free slots; ");
    writer_size(writer, figures[FIGURE_TABLES_RESIDENT]);
    writer_text(writer, " of metadata, with ");
    writer_count(writer, figures[FIGURE_STACKS], "stack", "s");
    writer_text(writer, "\nallocations by size:\n");
    write_histogram(writer, statistics->sizes);
}

void statistics_write(Writer *writer, const Statistics *statistics)
{
    const uint64_t *figures = statistics->figures;
    if (statistics->ranking == RANKING_NONE) {
        write_totals(writer, statistics);
    } else if (statistics->ranking == RANKING_PEAK) {
        writer_text(writer, "held at the peak: ");
        writer_count(writer, figures[FIGURE_PEAK], "byte", "s");
    } else if (statistics->ranking == RANKING_BUSIEST) {
        writer_format(writer, "busy site %08x: ", statistics->site);
        writer_count(writer, figures[FIGURE_ALLOCATIONS], "allocation", "s");
        writer_text(writer, ", of ");
        writer_count(writer, figures[FIGURE_ALLOCATED], "byte", "s");
    } else {
        writer_format(writer, "short-lived site %08x: ", statistics->site);
        writer_count(writer, figures[FIGURE_FREES], "block", "s");
        writer_text(writer, " freed after ");
        writer_duration(writer, figures[FIGURE_LIFETIME]);
        writer_text(writer, " on average");
    }
}
