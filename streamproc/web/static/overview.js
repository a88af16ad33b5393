import { chart } from "./chart.js";
import { byId, h, show, showIfNew } from "./dom.js";
import { watch, watchRoute } from "./figures.js";
import { count, duration, money, percent, plural, score } from "./format.js";
import { showStudent } from "./overview-student.js";
import { empty, meter, say, table } from "./parts.js";
import { providerInWords } from "./provider.js";
import { get } from "./server.js";

const VALUES_SHOWN = 25;
const SAVED_BY = { cache: "the cache", reuse: "earlier schemas' answers", batch: "batches", student: "the student" };
const DQI = { name: "The DQI", value: (point) => point.dqi, format: score };
/** @type {{ toldAt: number } | null} */
let provider = null;

function tile(id, figure, remark, tone = "") {
  const [, big, small] = byId(id).children;
  Object.assign(big, { textContent: figure, className: `figure ${tone}` });
  small.textContent = remark;
}

function showProvider() {
  if (provider) tile("provider", ...providerInWords(provider, (Date.now() - provider.toldAt) / 1000));
}

function showSpend({ today, total, daily_cap_usd: cap, saved_usd: saved }) {
  const tokens = plural(today.input_tokens + today.output_tokens, "token");
  if (today.usd === null) return tile("spend", tokens, "The model's price is not known");
  const savings = Object.entries(saved.total).filter(([, usd]) => usd > 0);
  const remarks = [
    cap ? `Of a cap of ${money(cap)}` : tokens,
    `${money(total.usd)} in all`,
    savings.length && `saved ${savings.map(([way, usd]) => `${money(usd)} by ${SAVED_BY[way]}`).join(", ")}`,
  ];
  tile("spend", money(today.usd), remarks.filter(Boolean).join(" · "));
}

function outlook({ lag, backlog, workers }) {
  if (workers === 0) return "No worker is running";
  if (!lag) return "Nothing is waiting";
  if (!backlog.seconds) return "Not moving";
  return `About ${duration(backlog.seconds)}${backlog.usd ? ` and ${money(backlog.usd)}` : ""} to go`;
}

function showLag(stream) {
  if (stream.lag === null) return tile("lag", "–", "This pipeline has no stream");
  tile("lag", plural(stream.lag, "record"), outlook(stream), stream.lag && stream.workers === 0 ? "warn" : "");
}

function showQuality(quality) {
  const perMinute = 60 * (quality.records_per_second ?? 0);
  const rounded = count(+perMinute.toFixed(perMinute < 10 ? 1 : 0));
  tile("throughput", `${rounded} / min`, `Results, over the last ${duration(quality.throughput_seconds)}`);
  const where = quality.source === "stream" ? "from the stream" : "extracted by this server";
  const grounded =
    quality.grounded_ratio === null ? "" : `, with ${percent(quality.grounded_ratio)} of values grounded`;
  byId("dqi-about").textContent =
    `${plural(quality.records, "record")} ${where} in the last ${duration(quality.window_seconds)}${grounded}. It measures structure, not truth.`;
  byId("dqi-now").textContent = quality.dqi === null ? "" : score(quality.dqi);

  const hint =
    quality.source === "stream"
      ? "It appears when a worker extracts records with the saved settings."
      : "It appears when records are extracted here with the saved settings.";
  const hasPoints = quality.history.some((point) => point.dqi !== null);
  show(
    byId("chart"),
    hasPoints
      ? chart(quality.history, byId("dqi").clientWidth, [DQI])
      : empty("No DQI yet", hint, h("a.button", { href: "/workbench" }, "Open the workbench")),
  );

  const rate =
    (name) =>
    ([, one]) =>
      one[name] === null ? h("span.muted", null, "–") : meter(one[name], percent(one[name]), one[name] < 0.7 && "warn");
  const columns = [
    ["Attribute", ([key]) => key],
    ["Fill", rate("fill_rate")],
    ["Conformity", rate("conformity_rate")],
    ["Grounded", rate("grounded_ratio")],
  ];
  showIfNew(byId("attributes"), Object.entries(quality.attributes), (attributes) =>
    attributes.length ? table(columns, attributes) : empty(null, "No records in the window."),
  );
  byId("dqi-by-card").hidden = !Object.keys(quality.dqi_by).length;
  showIfNew(byId("dqi-by"), Object.entries(quality.dqi_by), (deciders) => deciders.map(dqiByValue));
}

function dqiByValue([decider, groups]) {
  const columns = [
    [decider, ([value]) => value || h("span.muted", null, "(none)")],
    ["Records", ([, group]) => count(group.records), "number"],
    ["DQI", ([, group]) => meter(group.dqi / 100, score(group.dqi), group.dqi < 70 && "warn")],
  ];
  // Sorted again, as JavaScript puts keys that look like numbers first.
  const frequent = Object.entries(groups).sort(([, one], [, other]) => other.records - one.records);
  return [
    table(columns, frequent.slice(0, VALUES_SHOWN)),
    frequent.length > VALUES_SHOWN && h("p.pager.muted", null, `and ${count(frequent.length - VALUES_SHOWN)} more`),
  ];
}

function deadLetters(causes) {
  if (causes === null) return empty(null, "Only a stream has them. The workbench lists the failed rows of a file.");
  if (!Object.keys(causes).length) return empty(null, "None. No record has failed.");
  const hint = h(
    "p.remark.pad",
    null,
    "Each record counts once, even if a replay has mended it. ",
    h("code", null, "streamproc dead-letters"),
    " shows and replays them.",
  );
  return [
    table(
      [
        ["Cause", ([cause]) => cause],
        ["Records", ([, number]) => count(number), "number"],
      ],
      Object.entries(causes),
    ),
    hint,
  ];
}

const showDeadLetters = ({ causes }) => showIfNew(byId("dead-letters"), causes, deadLetters);

setInterval(showProvider, 250);
watch(
  "ledger",
  async () => {
    const status = await get("/overview/provider");
    provider = { ...status.provider, toldAt: Date.now() };
    showProvider();
    showSpend(status.spend);
    showStudent(status);
    const refusal = status.redis?.reason;
    say(byId("redis"), refusal && `Redis takes no writes, so calls wait and its figures stand still: ${refusal}.`);
    say(byId("cache"), status.cache?.reason && `The cache takes no answers, so calls wait: ${status.cache.reason}.`);
  },
  3,
);
watchRoute("backlog", "/overview/backlog", showLag, 4);
watchRoute("quality", "/dqi", showQuality, 4);
watchRoute("dead-letters", "/overview/dead-letters", showDeadLetters, 15);
