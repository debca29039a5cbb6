// How a finding is shown.
"use strict";

const ROLES = {access: "Where it happened", freed: "Freed", allocated: "Allocated", neighbour: "Its neighbour",
    locked: "Locked", closed: "Closed", opened: "Opened", unloaded: "Unloaded", loaded: "Loaded"};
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

const findingParts = finding => [
    ...finding.cause ? [element("p", "", finding.cause)] : [],
    ...(finding.evidence ?? []).flatMap(evidence => exhibit(evidence.text, evidence.frames)),
    ...Object.entries(finding.stacks).flatMap(([role, frames]) => exhibit(ROLES[role], frames)),
    ...(finding.notes ?? []).map(note => element("p", "note", note)),
    ...advice("Next", "", finding.next), ...advice("More", "code", finding.command?.replaceAll("\n", ", then "))];
