// The page of `inquest triage`: a section for each cause, with its example folded away.
"use strict";

const fact = (name, text) => [element("span", "faint", name), element("span", "code", text)];
const sighting = ({time, path}) => `${new Date(time * 1000).toJSON()?.replace(".000", "") ?? "unknown"}  ${path}`;

function causeElement(cause) {
    const {example, first, last, programs} = cause;
    return element("section", "finding",
        element("h2", "", element("span", "kind", `${grouped(cause.count)}\u00d7`), cause.cause),
        element("div", "rows facts",
            ...fact("signature", cause.signature),
            ...fact("seen in", [counted(cause.files, "file"), programs.join(", ")].filter(Boolean).join(", of ")),
            ...fact("first", sighting(first)), ...fact("last", sighting(last))),
        folded(element("summary", "", `Example: ${example.path}`),
            () => [element("p", "", example.verdict ?? ""), ...findingParts(example)]));
}

byId("verdict").textContent = report.verdict;
byId("notes").append(notesElement(report.notes));
byId("causes").append(listed(report.causes, 200, causeElement));
for (const [id, lines] of [["skipped", report.skipped], ["clean", report.nothing_found]]) {
    byId(id).hidden = lines.length === 0;
    byId(id).append(listed(lines, 20, line => element("p", "code", line)));
}
