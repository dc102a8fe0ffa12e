// Draws the manager's state. Names and messages are users' text, so they reach the page only as text nodes.

const REFRESH_MS = 2000;
const PATIENCE_MS = 8000;
const HOUR_MS = 3_600_000;
const CHART_HOURS = 48;
const DENSE_NODES = 200;
const COLOURS = ["#3b7ddd", "#e8862b", "#2fa67a", "#c652a0", "#8163d6", "#d6b320", "#2bb1c9", "#d9534f", "#7da33a", "#a3714a"];

/** @type {Map<string, string>} A team keeps its colour while the page is open. */
const colours = new Map();

/** @param {string} team */
function colour(team) {
  if (!colours.has(team)) colours.set(team, COLOURS[colours.size] ?? `hsl(${(colours.size * 137) % 360} 55% 55%)`);
  return colours.get(team);
}

/** @param {string} tag @param {object} properties @param {...(Node|string|number)} children */
function make(tag, { style = {}, ...properties } = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  Object.assign(element.style, style);
  element.append(...children);
  return element;
}

const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const faint = (text) => make("p", { className: "faint" }, text);
const swatch = (background) => make("span", { className: "swatch", style: { background } });
const part = (amount, whole, background) => make("span", { style: { width: `${(100 * amount) / whole}%`, background } });
const gpuQuotas = (queue) => queue.quotas.filter((quota) => quota.resource.endsWith("/gpu"));
const teams = (state) => state.queues.filter((queue) => queue.kind === "ClusterQueue");
const utc = (time) => `${new Date(time).toISOString().slice(0, 16).replace("T", " ")} UTC`;

/** @param {number} millis */
function duration(millis) {
  const seconds = Math.max(0, Math.floor(millis / 1000));
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "m"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(seconds / size)}${unit}`;
}

/** A heading that starts with `#` is over numbers. @param {string[]} headings @param {Array[]} rows @param {string} empty */
function table(headings, rows, empty) {
  const kind = (column) => ({ className: headings[column].startsWith("#") ? "number" : "" });
  const head = make("tr", {}, ...headings.map((text, column) => make("th", kind(column), text.replace("#", ""))));
  const body = rows.map((row) => make("tr", {}, ...row.map((cell, column) => make("td", kind(column), cell))));
  return [rows.length ? make("table", {}, make("thead", {}, head), make("tbody", {}, ...body)) : faint(empty)];
}

function totals(state) {
  const active = state.clusters.filter((cluster) => cluster.state === "Active");
  const figures = {
    "Clusters active": `${active.length} of ${state.clusters.length}`,
    "GPUs held": sum(teams(state).flatMap(gpuQuotas), (quota) => quota.used),
    "Jobs admitted": sum(teams(state), (queue) => queue.admitted),
    "Jobs waiting": sum(teams(state), ({ pending }) => pending.active + pending.inadmissible),
  };
  return Object.entries(figures).map(([name, figure]) => make("div", {}, make("dt", {}, name), make("dd", {}, figure)));
}

function legend(state) {
  const entries = [...teams(state).map(({ name }) => [name, colour(name)]), ["other pods", "var(--foreign)"], ["free", "var(--free)"]];
  return entries.map(([name, background]) => make("li", {}, swatch(background), name));
}

function node({ name, gpus, freeGpus, isUsable, held }) {
  const holders = Object.entries(held);
  const foreign = isUsable ? Math.max(0, gpus - freeGpus - sum(holders, ([, amount]) => amount)) : 0;
  const lines = [name, isUsable ? `${freeGpus} of ${gpus} GPUs free` : "not ready, or cordoned", ...holders.map((it) => it.join(": "))];
  const parts = holders.map(([team, amount]) => part(amount, gpus, colour(team)));
  return make("div", { className: isUsable ? "node" : "node unusable", title: lines.join("\n") }, ...parts, part(foreign, gpus, "var(--foreign)"));
}

function cluster({ name, state, message, isLost, stopPolicy, jobs }, nodes) {
  const racks = [...Map.groupBy(nodes, ({ rack }) => rack.join(" / "))];
  const rack = ([path, own]) => make("div", {}, faint(path), make("div", { className: "nodes" }, ...own.map(node)));
  const health = [state, isLost && "lost", stopPolicy].filter(Boolean).join(", ");
  const room = `${sum(nodes, (it) => it.freeGpus)} of the ${sum(nodes, (it) => it.gpus)} GPUs shown are free`;
  const looks = ["cluster", state !== "Active" && "inactive", nodes.length > DENSE_NODES && "dense"];
  return make(
    "div",
    { className: looks.filter(Boolean).join(" ") },
    make("div", {}, make("h3", {}, name), make("span", { className: health === "Active" ? "good" : "bad" }, health)),
    faint(state === "Active" ? `${jobs} ${jobs === 1 ? "job" : "jobs"} · ${room}` : message),
    make("div", { className: "racks" }, ...racks.map(rack)),
  );
}

function clusters(state) {
  const cards = state.clusters.map((it) => cluster(it, state.nodes[it.name] ?? []));
  return cards.length ? cards : [faint("No worker has joined. Add one with kubectl fleetq join.")];
}

function quota(state) {
  const row = (queue) => {
    const [nominal, used, borrowed, lent] = ["nominal", "used", "borrowed", "lent"].map((field) => sum(gpuQuotas(queue), (it) => it[field]));
    const isTeam = queue.kind === "ClusterQueue";
    const label = isTeam ? [swatch(colour(queue.name)), queue.name] : [make("b", {}, queue.name)];
    const name = make("div", { style: { paddingLeft: `${queue.depth * 14}px` } }, ...label);
    if (queue.problem) name.append(make("p", { className: "bad" }, queue.problem));
    const bar = make("div", { className: "bar" }, part(used, Math.max(nominal, used, 1), isTeam ? colour(queue.name) : "var(--foreign)"));
    return [name, bar, nominal, used, borrowed, lent, queue.pending.active + queue.pending.inadmissible];
  };
  return table(["Queue", "", "#Nominal", "#Used", "#Borrowed", "#Lent", "#Waiting"], state.queues.map(row), "There is no ClusterQueue.");
}

/** The hours from the first with any use, and each team's mean GPUs in them. */
function hours({ usage, time }) {
  const now = Math.floor(time / HOUR_MS);
  const all = Array.from({ length: CHART_HOURS }, (_, back) => ({ start: (now - CHART_HOURS + 1 + back) * HOUR_MS, held: [] }));
  for (const { queue, day, hourly } of usage) {
    hourly.forEach((gpuMillis, index) => {
      const hour = all[Date.parse(day) / HOUR_MS + index - now + CHART_HOURS - 1];
      if (hour && gpuMillis) hour.held.push([queue, gpuMillis / Math.min(HOUR_MS, Math.max(1, time - hour.start))]);
    });
  }
  const first = all.findIndex(({ held }) => held.length);
  return first < 0 ? [] : all.slice(Math.min(first, CHART_HOURS - 12));
}

function usage(state) {
  const shown = hours(state);
  if (!shown.length) return [faint("No job has held a GPU since yesterday.")];
  const peak = Math.max(...shown.map(({ held }) => sum(held, ([, gpus]) => gpus)));
  const column = ({ start, held }) => {
    const title = [utc(start), ...held.map(([team, gpus]) => `${team}: ${gpus.toPrecision(3)}`)].join("\n");
    const layer = ([team, gpus]) => make("div", { style: { height: `${(100 * gpus) / peak}%`, background: colour(team) } });
    return make("div", { title }, ...held.map(layer));
  };
  return [
    faint(`The busiest hour held ${Number(peak.toPrecision(3))} GPUs on average.`),
    make("div", { className: "chart" }, ...shown.map(column)),
    make("div", { className: "axis" }, make("span", {}, utc(shown[0].start)), make("span", {}, "now")),
  ];
}

function waiting(state) {
  const row = ({ namespace, name, queue, position, gpus, created, reason }) => {
    const team = make("span", {}, swatch(colour(queue)), queue);
    return [team, position, `${namespace}/${name}`, gpus, duration(state.time - created), reason ?? "It is about to be tried."];
  };
  const hidden = sum(teams(state), ({ pending }) => pending.active + pending.inadmissible) - state.waiting.length;
  const rest = hidden > 0 ? [faint(`${hidden} more wait behind these. See kubectl fleetq jobs -A.`)] : [];
  return [...table(["Queue", "#Place", "Job", "#GPUs", "#Age", "Why"], state.waiting.map(row), "No job waits."), ...rest];
}

function leases(state) {
  const row = ({ name, spec, status }) => [name, status?.state, spec.clusterQueue, spec.cohort, spec.notAfter, status?.summary, spec.reason];
  const rows = state.leases.map((lease) => row(lease).map((cell) => cell ?? ""));
  return table(["Lease", "State", "For", "Cohort", "Until", "Taken", "Reason"], rows, "There is no QuotaLease.");
}

/** Leaves a part that is unchanged alone, so that a selection or a tooltip in it stays. */
function draw(state) {
  for (const [id, build] of Object.entries({ legend, totals, clusters, quota, usage, waiting, leases })) {
    const shown = document.getElementById(id);
    const next = shown.cloneNode();
    next.append(...build(state));
    if (!next.isEqualNode(shown)) shown.replaceWith(next);
  }
}

async function refresh() {
  const freshness = document.getElementById("freshness");
  try {
    const answer = await fetch("state", { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (!answer.ok) throw new Error(await answer.text());
    const state = await answer.json();
    draw(state);
    document.body.className = "";
    freshness.textContent = `Live, ${new Date(state.time).toLocaleTimeString()}`;
  } catch (error) {
    document.body.className = "stale";
    freshness.textContent = `Not live: ${error.message}`;
  }
  setTimeout(refresh, REFRESH_MS);
}

refresh();
