// Source and result side by side, with each value's evidence.

import { byId, h, show } from "./dom.js";
import { doubtBadges } from "./faults.js";
import { asText, count, sentence } from "./format.js";
import { action, badge, empty, pairs, toast } from "./parts.js";
import { api } from "./server.js";
import { nested } from "./values.js";
import { edit } from "./workbench-dialog.js";
import { showExamples } from "./workbench-examples.js";
import { isSent } from "./workbench-settings.js";

const CORRECTIONS = "/workbench/corrections";
const NOT_QUOTED = {
  chosen: "chosen by the model",
  default: "default",
  reviewed: "corrected",
  unchecked: "not in the text; may be in an image",
};

export function showRows(sample, shown) {
  if (!sample)
    return show(
      byId("rows"),
      empty("No sample yet", "Upload a file above. Its rows appear here, each with its result beside it."),
    );
  const head = h(
    "div.pair.head",
    null,
    ["Line", "Source", "Result"].map((title) => h("div", null, title)),
  );
  const rest = sample.total - sample.rows.length;
  show(
    byId("rows"),
    head,
    sample.rows.map((_, position) => pair(sample, position, shown)),
    rest > 0 && h("p.pager.muted", null, `and ${count(rest)} more`),
  );
}

function pair(sample, position, shown) {
  const outcome = shown.outcomes[position];
  const { line, fields } = sample.rows[position];
  // A chosen column is followed into a group's rows.
  const isHidden = ({ path }) => !isSent(path) && !(sample.group_by && isSent(path.replace(/^rows\[\d+\]\./, "")));
  const texts = fields.map((field) => h("span", { class: isHidden(field) && "hidden-from-model" }, field.text));
  const source = h("div.source", null, pairs(fields.map((field, place) => [field.path, texts[place]])));
  const highlight = (spans) => {
    for (const [place, field] of fields.entries()) {
      const own = spans.filter((span) => span.field === field.path);
      show(texts[place], marked(field.text, own));
    }
    const mark = source.querySelector("mark");
    if (mark) source.scrollTop = mark.offsetTop - source.clientHeight / 2;
  };
  const sign =
    outcome &&
    (outcome.error
      ? h("span.sign.bad", { role: "img", "aria-label": "failed", title: outcome.error }, "✕")
      : h("span.sign.good", { role: "img", "aria-label": "extracted" }, "✓"));
  const correct = () => {
    const aboutRow = (place) => {
      const { result, meta } = shown.outcomes[place].answer ?? shown.outcomes[place];
      return { sample: sample.id, position: place, draft: shown.madeWith, answer: { result, meta } };
    };
    const about = aboutRow(position);
    const save = async (changes, asExample, replacing) => {
      const saved = await api("POST", CORRECTIONS, { ...about, changes, replacing, as_example: asExample });
      shown.outcomes[position] = saved.outcome;
      // The correction also belongs to the other rows of the same record, as it will in the download.
      const others = saved.same_record.filter((place) => shown.outcomes[place]?.meta);
      for (const place of others) shown.outcomes[place] = await api("POST", `${CORRECTIONS}/outcome`, aboutRow(place));
      if (saved.file) showExamples();
      toast(saved.file ? `Saved, and kept as an example in ${saved.file}.` : "Saved.");
      return () => {
        const row = (place) => byId("rows").querySelectorAll(".pair:not(.head)")[place];
        for (const place of [position, ...others]) row(place).replaceWith(pair(sample, place, shown));
        row(position).querySelector("button").focus();
      };
    };
    return edit({ title: "Correct this row", isRow: true, path: CORRECTIONS, about, save });
  };
  const result = outcome?.error
    ? h("div.notice.bad", null, sentence(outcome.error.replace(/^\w+: /, "")))
    : outcome && [
        judgedValues(outcome, highlight),
        h(
          "button.small",
          {
            "aria-label": `Correct this row, line ${line}`,
            onclick: action(correct),
          },
          "Correct this row",
        ),
      ];
  return h(
    "div.pair",
    { role: "group", "aria-label": `Line ${line}` },
    h("div", null, line, sign),
    source,
    h("div.result", null, result),
  );
}

function judgedValues({ result: { _meta, ...values }, meta }, highlight) {
  const doubts = (path) => doubtBadges(meta, path);
  return nested(values, (value, path) => judged(value, meta.evidence[path], doubts(path), highlight), doubts);
}

function judged(value, evidence, doubts, highlight) {
  const spans = (evidence?.items ?? [evidence]).filter((span) => span?.field !== undefined);
  const [on, off] = [() => highlight(spans), () => highlight([])];
  const pointing = spans.length ? { tabindex: 0, onmouseenter: on, onfocus: on, onmouseleave: off, onblur: off } : null;
  const kind = !asText(value) ? ".muted" : doubts.length ? ".doubtful" : spans.length ? ".supported" : "";
  const remark = NOT_QUOTED[evidence?.kind];
  return [h(`span.value${kind}`, pointing, asText(value) || "–"), doubts, remark && badge(remark)];
}

function marked(text, spans) {
  const characters = [...text]; // evidence counts code points, and JavaScript's strings do not
  const pieces = [];
  let done = 0;
  for (const { start, end } of spans.sort((one, other) => one.start - other.start)) {
    if (end <= done) continue;
    // Of a very long text only the beginning is here, and then a note on the rest.
    if (end > characters.length)
      return [
        pieces,
        characters.slice(done, characters.lastIndexOf("[")).join(""),
        h("mark", null, text.slice(text.lastIndexOf("["))),
      ];
    pieces.push(
      characters.slice(done, start).join(""),
      h("mark", null, characters.slice(Math.max(start, done), end).join("")),
    );
    done = end;
  }
  return [pieces, characters.slice(done).join("")];
}
