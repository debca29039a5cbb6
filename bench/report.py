"""Prints a job's tables and targets, and puts them into the marked places of a page."""
from dataclasses import dataclass, field

TARGETS_HEAD = ["job", "measure", "result", "target", ""]


def markdown(rows: list[list[str]]) -> str:
    """The first row is the table's head."""
    return "".join("| " + " | ".join(row) + " |\n" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]])


def print_rows(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        print("  ".join(text.ljust(width) for text, width in zip(row, widths)).rstrip())
    print(flush=True)


def replace_block(page: str, name: str, text: str) -> str:
    before, mark, rest = page.partition(f"<!-- {name} -->\n")
    if not mark:
        raise ValueError(f"the page has no place marked <!-- {name} -->")
    return before + mark + text + rest[rest.index("<!-- end -->"):]


@dataclass
class Report:
    job: str
    tables: dict[str, list[list[str]]] = field(default_factory=dict)
    targets: list[list[str]] = field(default_factory=list)
    chart: str = ""

    def table(self, rows: list[list[str]], name: str = "") -> None:
        self.tables[name or self.job] = rows
        print_rows(rows)

    def verdict(self, measure: str, result: str, target: str, is_met: bool) -> None:
        self.targets.append([self.job, measure, result, target, "met" if is_met else "**missed**"])

    def at_most(self, measure: str, value: float, limit: float, unit: str) -> None:
        self.verdict(measure, f"{value:.2f}{unit}", f"at most {limit:g}{unit}", value <= limit)

    def at_least(self, measure: str, value: float, limit: float, unit: str) -> None:
        self.verdict(measure, f"{value:.1f}{unit}", f"at least {limit:g}{unit}", value >= limit)

    def written_into(self, page: str, jobs: list[str]) -> str:
        """The targets of the other jobs stay, in the order of `jobs`."""
        for name, rows in self.tables.items():
            page = replace_block(page, name, markdown(rows))
        lines = page.split("<!-- targets -->\n")[1].split("<!-- end -->")[0].splitlines()[2:]
        rows = [row for row in (line[2:-2].split(" | ") for line in lines) if row[0] in jobs and row[0] != self.job]
        return replace_block(page, "targets",
                             markdown([TARGETS_HEAD, *sorted(rows + self.targets, key=lambda row: jobs.index(row[0]))]))
