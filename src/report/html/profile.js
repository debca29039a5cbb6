// Puts the profile's page together, and keeps the view that its controls choose.
"use strict";

function showSubject() {
    const {probes, threadNames} = profile;
    const length = report.timed && probes.length > 0 ? probes.at(-1).time - probes[0].time + report.interval : 0;
    const start = report.start && new Date(report.start / 1000).toISOString().slice(0, 19).replace("T", " ");
    byId("subject").textContent = [
        "inquest profile",
        strings[report.program],
        report.pid && `pid ${report.pid}`,
        counted(threadNames.length, "thread"),
        counted(probes.length, "probe") + (length ? ` in ${duration(length)}` : ""),
        start && `${start} UTC`,
    ].filter(Boolean).join(" · ");
}

function showShares() {
    const {samples} = profile;
    for (const activity of [LOCK, WAIT, RUNNING]) {
        const share = element("div", ACTIVITIES[activity]);
        share.style.flexGrow = samples[activity];
        share.hidden = samples[activity] === 0;
        byId("shares").append(share);
        const text = `${percent(samples[activity], busySamples)} ${ACTIVITY_PHRASES[activity]}`;
        byId("legend").append(activityKey(activity, text));
    }
    byId("shares").hidden = busySamples === 0;
    const always = report.idleThreads ? `, with ${counted(report.idleThreads, "thread")} that did nothing else` : "";
    if (samples[IDLE])
        byId("legend").append(activityKey(IDLE, `idle time is set aside${always}`));
}

function listThreadNames() {
    const counts = new Map();
    for (const name of profile.threadNames)
        counts.set(name, (counts.get(name) ?? 0) + 1);
    byId("thread").append(new Option("All threads", -1));
    const {compare} = new Intl.Collator("en", {numeric: true});
    for (const [name, count] of [...counts].sort(([a], [b]) => compare(strings[a], strings[b])))
        byId("thread").append(new Option(`${strings[name] || "unnamed"} (${grouped(count)})`, name));
    byId("thread").hidden = counts.size < 2;
}

function onKey(event, flame) {
    if (event.target === byId("search") || event.ctrlKey || event.metaKey)
        return;
    if (event.key === "Escape")
        flame.zoom(0);
    if (event.key === "/") {
        event.preventDefault();
        byId("search").focus();
    }
}

function start() {
    const whole = {first: 0, end: profile.probes.length};
    const view = {...whole, threadName: -1, idle: Boolean(report.showIdle) || busySamples === 0};
    const flame = new FlameGraph(byId("flame"));
    const select = (first, end) => change({first, end});
    const timeline = report.timed && whole.end > 1 ? new Timeline(byId("timeline"), select) : null;

    function change(changes) {
        Object.assign(view, changes);
        byId("entries").querySelector("section.idle")?.toggleAttribute("hidden", !view.idle);
        timeline?.show(view);
        flame.show(view);
    }

    showSubject();
    showShares();
    byId("verdict").textContent = strings[report.verdict];
    byId("notes").append(notesElement(unpackRows(report.notes, note => strings[note])));
    listThreadNames();
    byId("entries").append(...entrySections());
    byId("timeline-section").hidden = !timeline;
    byId("select-stall").hidden = !report.stall;
    byId("idle").checked = view.idle;
    byId("idle").onchange = event => change({idle: event.target.checked});
    byId("thread").onchange = event => change({threadName: Number(event.target.value)});
    byId("search").oninput = event => flame.search(event.target.value);
    byId("reset").onclick = () => flame.zoom(0);
    byId("select-all").onclick = () => change(whole);
    byId("select-stall").onclick = () => select(report.stall.first, report.stall.first + report.stall.count);
    addEventListener("keydown", event => onKey(event, flame));
    change({});
}

start();
