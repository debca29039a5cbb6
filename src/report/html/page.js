// What all pages share: the data, and ways to show text.
"use strict";

const byId = id => document.getElementById(id);
const report = JSON.parse(byId("report-data").textContent);
document.title = report.title;

// Children are elements or strings, and strings stay text.
function element(tag, className, ...children) {
    const made = document.createElement(tag);
    made.className = className;
    made.append(...children);
    return made;
}

const grouped = number => number.toLocaleString("en-US");
const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;

// Only nothing is 0%, and only everything is 100%.
function percent(part, whole) {
    const share = whole ? 100 * part / whole : 0;
    if (part === 0 || part === whole)
        return `${share}%`;
    return share < 0.1 ? "<0.1%" : share > 99.9 && share < 100 ? ">99.9%" : `${share.toFixed(1)}%`;
}

function duration(microseconds) {
    const [size, unit] = microseconds >= 1e6 ? [1e6, "s"] : microseconds >= 1e3 ? [1e3, "ms"] : [1, "µs"];
    const amount = microseconds / size;
    return `${grouped(amount >= 100 ? Math.round(amount) : Number(amount.toPrecision(3)))} ${unit}`;
}

// A closed <details>, whose content is made when it is first opened.
function folded(summary, makeContent) {
    const details = element("details", "", summary);
    details.addEventListener("toggle", () => details.append(...makeContent()), {once: true});
    return details;
}

// The first few items, and a button for more.
function listed(items, few, makeItem) {
    const list = element("div", "", ...items.slice(0, few).map(makeItem));
    if (items.length > few) {
        const more = element("button", "more", `${grouped(items.length - few)} more`);
        more.addEventListener("click", () => more.replaceWith(listed(items.slice(few), 10 * few, makeItem)));
        list.append(more);
    }
    return list;
}

// One line, cut to fit; hovering shows all of it.
const clipped = (className, text) => Object.assign(element("span", `clipped ${className}`, text), {title: text});

// Several notes are folded away, so that they do not push the report off the screen.
function notesElement(notes) {
    const lines = () => notes.map(note => element("p", "note", note));
    return notes.length < 2 ? element("div", "", ...lines()) :
        folded(element("summary", "note", `${notes.length} notes on what is missing or uncertain`), lines);
}

// Frames are {name, place, system}, innermost first.
function stackElement(frames) {
    const stack = element("div", "stack code");
    frames.forEach(({name, place, system}, index) => stack.append(
        element("span", "faint", `#${index}`), clipped(system ? "faint" : "", name),
        element("span", "faint", place === name ? "" : place)));
    return stack;
}

const tip = document.body.appendChild(Object.assign(element("div", ""), {id: "tip", hidden: true}));

// Beside the pointer. With no lines it is hidden.
function showTip(event, ...lines) {
    tip.hidden = lines.length === 0;
    tip.replaceChildren(...lines);
    tip.style.left = tip.style.top = 0;
    const fit = (at, size, room) => Math.max(0, at + 14 + size < room ? at + 14 : at - 14 - size);
    const left = fit(event.clientX, tip.offsetWidth, document.documentElement.clientWidth);
    const top = fit(event.clientY, tip.offsetHeight, innerHeight);
    Object.assign(tip.style, {left: `${left}px`, top: `${top}px`});
}

const styleValue = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

// Clears the canvas, and gives a context that draws in CSS pixels.
function freshContext(canvas, height) {
    canvas.style.height = `${height}px`;
    const scale = Math.min(devicePixelRatio, 16000 / height);
    canvas.width = canvas.clientWidth * scale;
    canvas.height = height * scale;
    const context = canvas.getContext("2d");
    context.scale(scale, scale);
    context.font = `12px ${styleValue("code")}`;
    context.textBaseline = "middle";
    return context;
}

// A canvas does not follow the window's size or colours by itself.
function onRestyle(draw) {
    addEventListener("resize", draw);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
}
