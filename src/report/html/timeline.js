// The timeline: threads in each activity at each probe, and under them the scheduler's delays. Dragging selects.
"use strict";

class Timeline {
    static LEFT = 52;
    static TITLE = 24;
    static AXIS = 22;
    static MAX_GAPS = 4;

    // onSelect(first, end) is given a range of probes.
    constructor(canvas, onSelect) {
        Object.assign(this, {canvas, onSelect, anchor: null});
        const {probes} = profile, last = probes.at(-1).time;
        this.start = probes[0].time;
        this.span = Math.max(1, last - this.start + (report.interval || (last - this.start) / probes.length));
        const gaps = Float64Array.from(probes.slice(1), ({time}, before) => time - probes[before].time).sort();
        this.usualGap = gaps[gaps.length >> 1];
        canvas.addEventListener("pointerdown", event => this.press(event));
        canvas.addEventListener("pointermove", event => this.move(event));
        canvas.addEventListener("pointerup", event => this.release(event));
        canvas.addEventListener("pointercancel", () => this.anchor = null);
        canvas.addEventListener("pointerleave", event => showTip(event));
        onRestyle(() => this.draw());
    }

    show(view) {
        if (view.threadName !== this.view?.threadName)
            this.counts = threadsByProbe(view);
        this.view = {...view};
        this.draw();
    }

    get width() {
        return Math.max(1, this.canvas.clientWidth - Timeline.LEFT);
    }

    // A probe stands for the time until the next.
    timeOf(probe) {
        return profile.probes[probe]?.time ?? this.start + this.span;
    }

    xOf(time) {
        return Timeline.LEFT + (time - this.start) / this.span * this.width;
    }

    probeAt(x) {
        const time = this.start + (x - Timeline.LEFT) / this.width * this.span;
        let low = 0;
        for (let high = profile.probes.length; high - low > 1;) {
            const middle = (low + high) >> 1;
            [low, high] = profile.probes[middle].time <= time ? [middle, high] : [low, middle];
        }
        return low;
    }

    // Where probes share a pixel, the worst of them is shown: an average would hide a short stall.
    worstAt(x, badness) {
        let worst = this.probeAt(x);
        for (let probe = worst + 1, last = this.probeAt(x + 1); probe <= last; probe++)
            worst = badness(probe) > badness(worst) ? probe : worst;
        return worst;
    }

    // When a probe came far too late, nothing is known of the threads meanwhile.
    isUnseen(probe, x) {
        return x > this.xOf(this.timeOf(probe) + Timeline.MAX_GAPS * this.usualGap);
    }

    blocked(probe) {
        return this.counts[LOCK][probe] + this.counts[WAIT][probe];
    }

    // What the next probe found to have accrued, as a share of the time until then.
    rate(probe, field) {
        const elapsed = this.timeOf(probe + 1) - this.timeOf(probe);
        return elapsed > 0 ? (profile.probes[probe + 1]?.[field] ?? 0) / elapsed : 0;
    }

    press(event) {
        if (event.button !== 0)
            return;
        this.anchor = event.offsetX;
        this.canvas.setPointerCapture(event.pointerId);
    }

    draggedRange({offsetX}) {
        const first = this.probeAt(Math.min(this.anchor, offsetX));
        return {first, end: this.probeAt(Math.max(this.anchor, offsetX)) + 1};
    }

    move(event) {
        showTip(event, ...this.describe(this.worstAt(event.offsetX, probe => this.blocked(probe))));
        if (this.anchor !== null)
            this.show({...this.view, ...this.draggedRange(event)});
    }

    // A click selects the one probe that is drawn there.
    release(event) {
        if (this.anchor === null)
            return;
        const clicked = this.worstAt(event.offsetX, probe => this.blocked(probe));
        const isClick = Math.abs(event.offsetX - this.anchor) < 2;
        const {first, end} = isClick ? {first: clicked, end: clicked + 1} : this.draggedRange(event);
        this.anchor = null;
        this.onSelect(first, end);
    }

    describe(probe) {
        const {time} = profile.probes[probe], {queued, throttled} = profile.probes[probe + 1] ?? {};
        const clock = report.start ? `, ${new Date((report.start + time) / 1000).toISOString().slice(11, 23)} UTC` : "";
        const threads = this.counts.flatMap((counts, activity) => counts[probe] ?
            [activityKey(activity, `${counted(counts[probe], "thread")} ${ACTIVITY_PHRASES[activity]}`)] : []);
        const delays = [[queued, "in the run queue"], [throttled, "throttled"]].filter(([amount]) => amount).map(
            ([amount, phrase]) => element("div", "faint", `${duration(amount)} ${phrase} until the next probe`));
        return [element("div", "", `at ${this.seconds(time)}${clock}`), ...threads, ...delays];
    }

    seconds(time) {
        return `${(time / 1e6).toFixed(this.span / profile.probes.length < 1e4 ? 3 : 2)} s`;
    }

    // Each is {title, height, layers, badness, isSampled}; a layer is a colour and a value for each probe.
    charts() {
        const shown = ACTIVITIES.slice(0, this.view.idle ? undefined : IDLE);
        const layers = shown.map((colour, activity) => [colour, probe => this.counts[activity][probe]]);
        const delay = (title, colour, field) => {
            const value = probe => this.rate(probe, field);
            return {title, height: 36, layers: [[colour, value]], badness: value};
        };
        return [{title: "threads", height: 110, layers, badness: probe => this.blocked(probe), isSampled: true},
                report.scheduled && delay("run-queue delay of the process, seconds per second", "queue", "queued"),
                report.limited && delay("throttling of its cgroup, seconds per second", "throttled", "throttled"),
        ].filter(Boolean);
    }

    drawChart(context, {title, height, layers, badness, isSampled}, top) {
        const {LEFT, TITLE} = Timeline, bottom = top + TITLE + height;
        const probes = Array.from({length: this.width}, (_, x) => this.worstAt(LEFT + x, badness));
        const peak = Math.ceil(Math.max(1, ...probes.map(probe => sum(layers.map(([, value]) => value(probe))))));
        const floors = probes.map(() => bottom);
        for (const [colour, value] of layers) {
            context.fillStyle = styleValue(colour);
            probes.forEach((probe, x) => {
                const size = isSampled && this.isUnseen(probe, LEFT + x) ? 0 : value(probe) / peak * height;
                context.globalAlpha = probe >= this.view.first && probe < this.view.end ? 1 : 0.35;
                context.fillRect(LEFT + x, floors[x] -= size, 1, size);
            });
        }
        context.globalAlpha = 1;
        context.fillStyle = styleValue("rule");
        context.fillRect(LEFT, bottom, this.width, 1);
        context.fillStyle = styleValue("faint");
        context.textAlign = "left";
        context.fillText(title, LEFT, top + TITLE - 9);
        context.textAlign = "right";
        context.fillText(grouped(peak), LEFT - 8, top + TITLE + 5);
        context.fillText("0", LEFT - 8, bottom - 4);
        return bottom;
    }

    drawAxis(context, top) {
        const least = this.span / this.width * 90, power = 10 ** Math.floor(Math.log10(least));
        const step = power * [1, 2, 5, 10].find(factor => factor * power >= least);
        context.textAlign = "center";
        for (let tick = Math.ceil(this.start / step); this.xOf(tick * step) < Timeline.LEFT + this.width - 24; tick++) {
            context.fillRect(this.xOf(tick * step), top, 1, 5);
            context.fillText(`${grouped(tick * step / 1e6)} s`, this.xOf(tick * step), top + 14);
        }
    }

    edges(first, end) {
        const left = this.xOf(this.timeOf(first));
        return [left, Math.max(left + 2, this.xOf(this.timeOf(end)))];
    }

    drawStall(context, bottom) {
        const [left, right] = this.edges(report.stall.first, report.stall.first + report.stall.count);
        context.strokeStyle = context.fillStyle = styleValue("ink");
        context.setLineDash([4, 3]);
        context.strokeRect(left - 2, Timeline.TITLE - 2, right - left + 4, bottom - Timeline.TITLE + 2);
        const middle = Math.max((left + right) / 2, Timeline.LEFT + 80);
        context.fillText("stall", Math.min(middle, Timeline.LEFT + this.width - 20), Timeline.TITLE - 11);
    }

    drawSelection(context, bottom) {
        const [left, right] = this.edges(this.view.first, this.view.end), {TITLE} = Timeline;
        context.fillStyle = styleValue("accent");
        for (const x of [left - 1, right - 1])
            context.fillRect(x, TITLE, 2, bottom - TITLE);
    }

    draw() {
        const {first, end} = this.view, whole = end - first === profile.probes.length, charts = this.charts();
        const height = sum(charts.map(chart => chart.height + Timeline.TITLE)) + Timeline.AXIS;
        const context = freshContext(this.canvas, height);
        const bottom = charts.reduce((top, chart) => this.drawChart(context, chart, top), 0);
        this.drawAxis(context, bottom);
        if (!whole)
            this.drawSelection(context, bottom);
        if (report.stall)
            this.drawStall(context, bottom);
        byId("select-all").disabled = whole;
        const times = [first, end].map(probe => this.seconds(this.timeOf(probe))).join(" to ");
        byId("range").textContent =
            whole ? "drag to choose the time that the flame graph shows" : `${times}, ${counted(end - first, "probe")}`;
    }
}
