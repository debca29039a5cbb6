// The page of `inquest analyze`. Nothing is folded away, so that it prints and can be searched.
"use strict";

const ROLES = {access: "Where it happened", freed: "Freed", allocated: "Allocated", neighbour: "Its neighbour"};
const baseName = path => path.slice(path.lastIndexOf("/") + 1);

function framesElement(frames) {
    return stackElement(frames.map(frame => ({
        name: frame.function ?? "??",
        place: frame.file ? `${baseName(frame.file)}:${frame.line}   ${frame.source ?? ""}` :
            frame.module ? `${baseName(frame.module)}+${frame.offset ?? ""}` : frame.address ?? "",
    })));
}

const exhibit = (heading, frames) => [element("h3", "", heading), ...frames ? [framesElement(frames)] : []];
const advice = (label, className, text) => text ? [element("p", "advice", element("b", "", label), element("span", className, text))] : [];

function findingElement(finding, index) {
    return element("section", "finding",
        element("h2", "", element("span", "kind", `${index + 1}. ${finding.kind}`), finding.verdict),
        ...finding.cause ? [element("p", "", finding.cause)] : [],
        ...(finding.evidence ?? []).flatMap(evidence => exhibit(evidence.text, evidence.frames)),
        ...Object.entries(finding.stacks).flatMap(([role, frames]) => exhibit(ROLES[role], frames)),
        ...finding.notes.map(note => element("p", "note", note)),
        ...advice("Next", "", finding.next), ...advice("More", "code", finding.command));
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
