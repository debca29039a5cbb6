// How a finding is shown.
"use strict";

const ROLES = {access: "Where it happened", freed: "Freed", allocated: "Allocated", neighbour: "Its neighbour",
    locked: "Locked", closed: "Closed", opened: "Opened", unloaded: "Unloaded", loaded: "Loaded"};
const baseName = path => path.slice(path.lastIndexOf("/") + 1);

const REMARKS = ["inlined", "unloaded", "uncertain", "unverified"];

function placeOf(frame) {
    const within = frame.file ? frame.line && `:${frame.line}` : frame.offset && `+${frame.offset}`;
    const path = frame.file ?? frame.module;
    const remarks = REMARKS.filter(remark => frame[remark]).map(remark => ` (${remark})`).join("");
    return `${path ? baseName(path) + (within ?? "") : frame.address ?? ""}${remarks}   ${frame.source ?? ""}`;
}

const framesElement = frames =>
    stackElement(frames.map(frame => ({name: frame.function ?? "??", place: placeOf(frame)})));

const exhibit = (heading, frames) => [element("h3", "", heading), ...frames ? [framesElement(frames)] : []];
const advice = (label, className, text) => text ? [element("p", "advice", element("b", "", label), element("span", className, text))] : [];

const findingParts = finding => [
    ...finding.cause ? [element("p", "", finding.cause)] : [],
    ...(finding.evidence ?? []).flatMap(evidence => exhibit(evidence.text, evidence.frames)),
    ...Object.entries(finding.stacks).flatMap(([role, frames]) => exhibit(ROLES[role], frames)),
    ...(finding.notes ?? []).map(note => element("p", "note", note)),
    ...advice("Next", "", finding.next), ...advice("More", "code", finding.command?.replaceAll("\n", ", then "))];
