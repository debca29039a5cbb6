// The page of `inquest analyze`. Nothing is folded away, so that it prints and can be searched.
"use strict";

function findingElement(finding, index) {
    return element("section", "finding",
        element("h2", "", element("span", "kind", `${index + 1}. ${finding.kind}`), finding.verdict),
        ...findingParts(finding));
}

byId("subject").textContent = `${report.program ?? "unknown program"}, process ${report.pid}`;
byId("verdict").textContent = report.verdict;
byId("notes").append(notesElement(report.notes));
byId("findings").append(...report.findings.map(findingElement));
byId("owners").hidden = report.owners.length === 0;
byId("owners").append(element("div", "rows", ...report.owners.flatMap(owner => [
    element("span", "amount", counted(owner.bytes, "byte")), element("span", "amount faint", counted(owner.blocks, "block")),
    element("span", "code", owner.address ? `${owner.name} at ${owner.address}` : owner.name)])));
byId("checks").append(element("div", "rows", ...report.checks.flatMap(check => [
    element("span", "", check.name),
    element("span", check.made ? "faint" : "missed", check.made ? check.result : `not checked: ${check.result}`)])));
