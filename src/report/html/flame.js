// The flame graph: all stacks merged by function, callers on top, each ending in what it waits for.
"use strict";

// Nodes are numbers, and each is higher than its parent. The shape is made once; only the weights follow the view.
class CallTree {
    constructor() {
        const room = 1 + profile.situations.length + sum(profile.stacks.map(stack => stack.length));
        for (const field of ["parent", "name", "firstChild", "nextSibling"])
            this[field] = new Uint32Array(room);
        this.isWait = new Uint8Array(room);
        this.count = 1;
        const others = new Map();
        const ends = profile.stacks.map(
            stack => stack.reduceRight((node, frame) => this.child(node, profile.frames[frame].id, 0, others), 0));
        this.leaves = profile.situations.map(
            ({stack, label}) => label ? this.child(ends[stack], label, 1, others) : ends[stack]);
        this.weights = ACTIVITIES.map(() => new Float64Array(this.count));
        this.totals = new Float64Array(this.count);
    }

    // Most nodes have one child, so only further ones are kept in the map.
    child(parent, name, isWait, others) {
        const first = this.firstChild[parent];
        if (first && this.name[first] === name && this.isWait[first] === isWait)
            return first;
        const key = (parent * strings.length + name) * 2 + isWait;
        if (first && others.has(key))
            return others.get(key);
        const node = this.count++;
        this.parent[node] = parent;
        this.name[node] = name;
        this.isWait[node] = isWait;
        if (first) {
            others.set(key, node);
            this.nextSibling[node] = this.nextSibling[first];
            this.nextSibling[first] = node;
        } else {
            this.firstChild[parent] = node;
        }
        return node;
    }

    weigh(samples) {
        this.totals.fill(0);
        this.weights.forEach(weights => weights.fill(0));
        profile.situations.forEach(({activity}, at) => this.weights[activity][this.leaves[at]] += samples[at]);
        for (const weights of this.weights) {
            for (let node = this.count - 1; node >= 0; node--) {
                this.totals[node] += weights[node];
                weights[this.parent[node]] += node ? weights[node] : 0;
            }
        }
    }

    // Those with at least so many samples, the heaviest first.
    children(node, least) {
        const found = [];
        for (let child = this.firstChild[node]; child; child = this.nextSibling[child])
            if (this.totals[child] >= least)
                found.push(child);
        return found.sort((a, b) => this.totals[b] - this.totals[a] || a - b);
    }

    // The samples that have a matching name anywhere in their stack, each counted once.
    matched(matches) {
        const within = new Uint8Array(this.count);
        let samples = 0;
        for (let node = 1; node < this.count; node++) {
            within[node] = within[this.parent[node]] || matches[this.name[node]];
            samples += within[node] && !within[this.parent[node]] ? this.totals[node] : 0;
        }
        return samples;
    }
}

class FlameGraph {
    static ROW = 20;
    static MAX_ROWS = 400;
    static MAX_CALLERS = 100; // shown above the function that is zoomed into
    static MIN_WIDTH = 1;

    constructor(canvas) {
        Object.assign(this, {canvas, tree: new CallTree(), focus: 0, matches: null, rows: []});
        this.lowerStrings = strings.map(text => text.toLowerCase());
        canvas.addEventListener("click", event => this.zoom(this.nodeAt(event) ?? this.focus));
        canvas.addEventListener("pointermove", event => showTip(event, ...this.describe(this.nodeAt(event))));
        canvas.addEventListener("pointerleave", event => showTip(event));
        onRestyle(() => this.draw());
    }

    show(view) {
        this.tree.weigh(samplesBySituation(view));
        while (this.focus && !this.tree.totals[this.focus])
            this.focus = this.tree.parent[this.focus];
        this.draw();
    }

    zoom(node) {
        this.focus = node;
        this.draw();
    }

    search(text) {
        const wanted = text.trim().toLowerCase();
        this.matches = wanted ? Uint8Array.from(this.lowerStrings, name => name.includes(wanted)) : null;
        this.draw();
    }

    nameOf(node) {
        return node ? strings[this.tree.name[node]] : "all";
    }

    nodeAt({offsetX, offsetY}) {
        const row = this.rows[Math.floor(offsetY / FlameGraph.ROW)];
        return row?.find(({x, width}) => offsetX >= x && offsetX < x + width)?.node;
    }

    describe(node) {
        if (node === undefined)
            return [];
        const {totals, weights} = this.tree, share = percent(totals[node], totals[0]);
        const time = report.interval ? `, ${duration(totals[node] * report.interval)} of thread time` : "";
        const parts = weights.flatMap((of, activity) => of[node] ?
            [activityKey(activity, `${percent(of[node], totals[node])} ${ACTIVITY_PHRASES[activity]}`)] : []);
        return [element("div", "code", this.nameOf(node)),
                element("div", "faint", `${counted(totals[node], "sample")}, ${share}${time}`), ...parts];
    }

    // Rows of {node, x, width}.
    layOut(width) {
        const {tree, focus} = this, scale = width / tree.totals[focus], rows = [];
        for (let node = focus; node && rows.length < FlameGraph.MAX_CALLERS; node = tree.parent[node])
            rows.unshift([{node: tree.parent[node], x: 0, width, isCaller: true}]);
        let row = tree.totals[focus] ? [{node: focus, x: 0, width}] : [];
        while (row.length > 0 && rows.length < FlameGraph.MAX_ROWS) {
            rows.push(row);
            row = row.flatMap(({node, x}) => tree.children(node, FlameGraph.MIN_WIDTH / scale).map(child => {
                const box = {node: child, x, width: tree.totals[child] * scale};
                x += box.width;
                return box;
            }));
        }
        return {rows, deeper: row.length > 0};
    }

    // A function in several activities is neutral, with their shares along its lower edge.
    paint(context, colours, {node, x, width}, y) {
        const {tree} = this, inner = width > 3 ? width - 1 : width, height = FlameGraph.ROW - 1;
        const only = tree.weights.findIndex(weights => weights[node] === tree.totals[node]);
        const isMatch = node && this.matches?.[tree.name[node]];
        context.fillStyle = isMatch ? colours.match : colours[ACTIVITIES[only] ?? "mixed"];
        context.fillRect(x, y, inner, height);
        for (let activity = 0, left = x; only < 0 && activity < ACTIVITIES.length; activity++) {
            const part = inner * tree.weights[activity][node] / tree.totals[node];
            context.fillStyle = colours[ACTIVITIES[activity]];
            context.fillRect(left, y + height - 3, part, 3);
            left += part;
        }
    }

    label(context, colours, {node, x, width}, y, letterWidth) {
        const room = Math.floor((width - 8) / letterWidth);
        if (room < 3)
            return;
        const name = this.tree.isWait[node] ? `[${this.nameOf(node)}]` : this.nameOf(node);
        const text = name.length > room ? `${name.slice(0, room - 1)}…` : name;
        context.fillStyle = colours["on-colour"];
        context.fillText(text, x + 4, y + FlameGraph.ROW / 2 - 0.5, width - 8);
    }

    draw() {
        const {ROW} = FlameGraph, {rows, deeper} = this.layOut(this.canvas.clientWidth);
        const context = freshContext(this.canvas, (rows.length + 1) * ROW);
        const names = [...ACTIVITIES, "mixed", "match", "on-colour", "faint"];
        const colours = Object.fromEntries(names.map(name => [name, styleValue(name)]));
        const letterWidth = context.measureText("m").width;
        rows.forEach((row, depth) => row.forEach(box => {
            context.globalAlpha = box.isCaller ? 0.7 : 1;
            this.paint(context, colours, box, depth * ROW);
            context.globalAlpha = 1;
            this.label(context, colours, box, depth * ROW, letterWidth);
        }));
        context.fillStyle = colours.faint;
        if (deeper || rows.length === 0)
            context.fillText(deeper ? "Zoom in to see deeper frames." : "No samples.", 4, (rows.length + 0.5) * ROW);
        this.rows = rows;
        this.writeStatus();
    }

    writeStatus() {
        const {tree, focus, matches} = this, all = tree.totals[0];
        const zoomed = focus ? `, zoomed to ${percent(tree.totals[focus], all)}` : ", click to zoom";
        byId("shown").textContent = counted(all, "sample") + (all ? zoomed : "");
        byId("matched").textContent = matches ? `${percent(tree.matched(matches), all)} match` : "";
        byId("reset").disabled = focus === 0;
    }
}
