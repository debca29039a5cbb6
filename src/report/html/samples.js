// The profile, as html_profile.c packs it, and sums over its samples. Times are in microseconds.
"use strict";

const ACTIVITIES = ["lock", "wait", "running", "idle"];
const ACTIVITY_PHRASES = ["waiting for locks", "in other waits", "running", "idle"];
const [LOCK, WAIT, RUNNING, IDLE] = ACTIVITIES.keys();
const strings = report.strings;
const sum = numbers => numbers.reduce((total, number) => total + number, 0);

function unpack(text, Numbers = Float64Array) {
    const DIGITS = 32, LAST = 63, INNER = LAST + DIGITS;
    let count = 0;
    for (let at = 0; at < text.length; at++)
        count += text.charCodeAt(at) < INNER ? 1 : 0;
    const numbers = new Numbers(count);
    for (let at = 0, next = 0, scale = 1; at < text.length; at++) {
        const digit = text.charCodeAt(at) - LAST;
        numbers[next] += digit % DIGITS * scale;
        scale = digit < DIGITS ? 1 : scale * DIGITS;
        next += digit < DIGITS ? 1 : 0;
    }
    return numbers;
}

// Gives `make` as many numbers at a time as it has parameters.
function unpackRows(text, make) {
    const numbers = unpack(text), rows = [];
    for (let at = 0; at < numbers.length; at += make.length)
        rows.push(make(...numbers.subarray(at, at + make.length)));
    return rows;
}

function unpackStacks(text) {
    const numbers = unpack(text, Uint32Array), all = [];
    for (let at = 0; at < numbers.length; at += numbers[at] + 1)
        all.push(numbers.subarray(at + 1, at + 1 + numbers[at]));
    return all;
}

const profile = {
    frames: unpackRows(report.frames,
                       (name, place, system) => ({id: name, name: strings[name], place: strings[place], system})),
    stacks: unpackStacks(report.stacks),
    situations: unpackRows(report.situations, (stack, activity, label) => ({stack, activity, label})),
    probes: unpackRows(report.probes, (time, queued, throttled) => ({time, queued, throttled})),
    threadNames: unpack(report.threads, Uint32Array),
    spells: unpack(report.spells, Uint32Array),
    samples: unpack(report.samples),
};
const busySamples = sum(profile.samples.subarray(0, IDLE));

// A view is {first, end, threadName, idle}: a range of probes, a thread's name or -1, and whether idle threads count.
// Calls visit(situation, first, end) for each spell of the view's threads, at any time.
function eachSpell(view, visit) {
    const {spells, threadNames} = profile;
    for (let at = 0, first = 0; at < spells.length; at += 4) {
        first += spells[at + 2];
        if (view.threadName < 0 || threadNames[spells[at]] === view.threadName)
            visit(spells[at + 1], first, first + spells[at + 3]);
    }
}

function samplesBySituation(view) {
    const samples = new Float64Array(profile.situations.length);
    eachSpell(view, (situation, first, end) => {
        samples[situation] += Math.max(0, Math.min(end, view.end) - Math.max(first, view.first));
    });
    return samples.map((count, at) => view.idle || profile.situations[at].activity !== IDLE ? count : 0);
}

// For each activity, how many threads were in it at each probe.
function threadsByProbe(view) {
    const counts = ACTIVITIES.map(() => new Int32Array(profile.probes.length + 1));
    const countsOf = profile.situations.map(situation => counts[situation.activity]);
    eachSpell(view, (situation, first, end) => {
        countsOf[situation][first]++;
        countsOf[situation][end]--;
    });
    for (const changes of counts)
        for (let probe = 1; probe < changes.length; probe++)
            changes[probe] += changes[probe - 1];
    return counts;
}

const activityKey = (activity, text) => element("div", `key ${ACTIVITIES[activity]}`, text);
