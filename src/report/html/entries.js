// The ranked locks, waits and running code of the whole profile, with their stacks folded away.
"use strict";

const ENTRY_HEADINGS = ["Contended locks", "Other waits", "Running code", "Idle"];
const FEW_ENTRIES = 5;

// All that wait begin with the same frames of libc, which would tell no stack from another.
function gist(frames) {
    const own = Math.max(0, frames.findIndex(frame => !frame.system));
    return frames.slice(own, own + 12).map(frame => frame.name).join(" ← ");
}

function foldedStack({stack, count}, whole, noun, isOpen) {
    const frames = Array.from(profile.stacks[stack], frame => profile.frames[frame]);
    const summary = element("summary", "", element("span", "share", percent(count, whole)),
                            clipped("title code", gist(frames)),
                            element("span", "faint", counted(count, noun)));
    return Object.assign(folded(summary, () => [stackElement(frames)]), {open: isOpen});
}

function stackList(heading, packed, whole, noun) {
    const counts = unpackRows(packed, (stack, count) => ({stack, count}));
    return element("div", "", element("h3", "", heading),
                   listed(counts, FEW_ENTRIES, count => foldedStack(count, whole, noun, count === counts[0])));
}

function entryStacks(entry) {
    const heading = entry.activity === RUNNING ? "Running in" : "Waiting in";
    const sides = element("div", "sides", stackList(heading, entry.stacks, entry.samples, "sample"));
    if (entry.holders)
        sides.append(stackList("Held meanwhile by", entry.holders, entry.probes, "probe"));
    else if (entry.unheld)
        sides.append(element("p", "faint", `Its holder is unknown: ${entry.unheld}.`));
    return [sides];
}

// Idle threads are no part of the time that the other shares are taken of.
function entryElement(entry) {
    const whole = entry.activity === IDLE ? profile.samples[IDLE] : busySamples, bar = element("div", "");
    bar.style.width = `${100 * entry.samples / whole}%`;
    const longest = entry.longest ? `, up to ${duration(entry.longest)} at a stretch` : "";
    const summary = element("summary", "", element("span", "share", percent(entry.samples, whole)),
                            element("div", "meter", bar), clipped("title code", strings[entry.title]),
                            element("span", "faint", counted(entry.threads, "thread") + longest));
    return folded(summary, () => entryStacks(entry));
}

function entrySections() {
    return ACTIVITIES.flatMap((name, activity) => {
        const entries = report.entries.filter(entry => entry.activity === activity);
        const section = element("section", name, element("h2", "", ENTRY_HEADINGS[activity]),
                                listed(entries, FEW_ENTRIES, entryElement));
        return entries.length > 0 ? [section] : [];
    });
}
