// An event as a row that opens to its evidence and its plot.

const KINDS = {
  sensor: "Sensor",
  part: "Part",
  wear: "Wear",
  vehicle: "Vehicle",
  bus: "Bus",
  dtc: "Trouble code",
};
const SHOWN_ELSEWHERE = ["onset", "unit", "signal", "limit_reached"];
const READINGS = ["value", "expected", "limit", "last_good"];
const JUDGES = { rebound: "sensor check", model: "learned model" };
const PLOT_REFRESH_MS = 1000;
const EVENTS_AT_FIRST = 8;

function evidenceText(value) {
  if (typeof value === "number") return number(value);
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (value == null) return "none";
  if (Array.isArray(value)) return value.map(evidenceText).join(", ");
  if (typeof value !== "object") return value;
  return Object.entries(value)
    .map(([key, inner]) => `${key} ${evidenceText(inner)}`)
    .join(", ");
}

function readingText(reading, unit) {
  const [low, high] = Array.isArray(reading)
    ? reading.map((edge) => edge != null && number(edge))
    : [];
  const range = low && high ? `${low} to ${high}` : low ? `above ${low}` : high && `below ${high}`;
  const text = Array.isArray(reading) ? range : evidenceText(reading);
  return text && `${text} ${unitText(unit)}`;
}

function evidenceFacts({ evidence, time, suspects, kind, clock_synchronised }) {
  const { judge, loopback, ...rest } = evidence;
  const readings = READINGS.filter((key) => rest[key] != null);
  const others = Object.keys(rest).filter(
    (key) => rest[key] != null && ![...READINGS, ...SHOWN_ELSEWHERE].includes(key),
  );
  return [
    ...readings.map((key) => [words(key), readingText(rest[key], evidence.unit)]),
    ["Onset", evidence.onset != null && clock(evidence.onset, time)],
    ["Confirmed after", evidence.onset < time && duration(time - evidence.onset)],
    ["Limit reached", evidence.limit_reached?.map(calendar).join(" to ")],
    ["Suspects", kind !== "sensor" && suspects.join(", ")],
    ...others.map((key) => [words(key), evidenceText(rest[key])]),
    ["Judged by", JUDGES[judge] ?? judge],
    ["Loopback", loopback?.result],
    ["Clock", clock_synchronised === false && "not synchronised"],
  ].filter(([, text]) => text);
}

/** How a finding of the report ended. */
function outcomeFacts({ times, latest, time }) {
  if (!latest) return [];
  const outcome = inTrouble(latest)
    ? `${latest.state} to the end`
    : `${latest.state} from ${clock(latest.time, time)}`;
  return [["Afterwards", outcome], ...(times > 1 ? [["Happened", `${times} times`]] : [])];
}

/** `source` has `live`, `today()`, and `plot(id)`, which may be asynchronous. */
function eventRow(event, source) {
  const figures = el("div.figures");
  const time = el("time");
  const node = el(
    "details.event",
    el(
      "summary",
      el("span.when", KINDS[event.kind] ?? words(event.kind), " · ", time),
      el("b", breakable(event.name)),
      badge(event),
      el("span.reason", event.reason),
    ),
    el("div.evidence", figures, facts([...evidenceFacts(event), ...outcomeFacts(event)])),
  );
  node.dataset.id = event.id;
  node.dataset.kind = event.kind;
  let timer;
  let confirmed;
  const showCharts = keyedList(
    figures,
    (chart) => chart.name,
    (chart) => signalChart(chart, confirmed),
  );

  async function refresh() {
    const plot = node.open && event.plotted && (await source.plot(event.id));
    clearTimeout(timer);
    if (!node.open || !node.isConnected) return showCharts([]);
    if (plot) {
      confirmed = plot.confirmed;
      showCharts(plot.charts.map((chart) => ({ ...chart, times: plot.times })));
    }
    if (source.live && event.plotted && !plot?.complete)
      timer = setTimeout(refresh, PLOT_REFRESH_MS);
  }

  node.addEventListener("toggle", refresh);
  return {
    node,
    update() {
      const text = clock(event.time, source.today());
      refill(time, text, () => text);
    },
    remove: () => showCharts([]),
  };
}

function eventsCard(source) {
  const list = el("div.rows");
  const empty = el("p.empty", "Nothing has gone wrong.");
  const more = el("button.more");
  const { node, aside } = card("events", "Events", empty, list, more);
  const showRows = keyedList(
    list,
    (event) => event.id,
    (event) => eventRow(event, source),
  );
  const opened = new Set();
  let events = [];
  let all = false;

  function show() {
    for (const row of list.querySelectorAll("details[open]")) opened.add(row.dataset.id);
    const listed = events.filter(
      (event, index) => all || index < EVENTS_AT_FIRST || opened.has(event.id),
    );
    opened.clear();
    showRows(listed);
    empty.hidden = events.length > 0;
    more.hidden = listed.length === events.length;
    more.textContent = `Show all ${events.length}`;
  }

  function showAll() {
    all = true;
    show();
  }

  more.addEventListener("click", showAll);
  addEventListener("beforeprint", showAll);
  return {
    node,
    update(state) {
      events = source.live ? [...state.events].reverse() : state.events;
      fill(
        aside,
        state.unlisted_events > 0 && `${number(state.unlisted_events)} earlier ones not kept`,
      );
      show();
    },
    open(id) {
      opened.add(id);
      show();
      const row = [...list.children].find((child) => child.dataset.id === id);
      if (!row) return;
      row.open = true;
      row.firstChild.focus({ preventScroll: true });
      row.scrollIntoView({ block: "start" });
    },
  };
}
