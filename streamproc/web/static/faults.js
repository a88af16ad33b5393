// Words for what is wrong with a value.

import { asText } from "./format.js";
import { badge } from "./parts.js";

const LONGEST_VALUE_SHOWN = 200;
const DOUBTS = {
  ambiguous: "ambiguous",
  check: "fails its check",
  conflict: "differs between the record's parts",
  evidence: "emptied: not in the source",
  unsupported: "not in the source",
  valueList: "not an allowed value",
  type: "wrong type",
  pattern: "breaks the pattern",
  range: "out of range",
  length: "too long",
};

/** The words for a rule that a value breaks. */
export const doubtOf = (rule) => DOUBTS[rule] ?? rule;

/** A badge for each doubt about the value at this path of a result, and one with what was set aside. */
export function doubtBadges(meta, path) {
  const faults = Object.hasOwn(meta.faults ?? {}, path) ? meta.faults[path] : []; // A key may be `constructor`.
  const rules = [...(meta.evidence?.[path]?.kind === "unsupported" ? ["unsupported"] : []), ...faults];
  const badges = rules.map((rule) => badge(doubtOf(rule), "warn"));
  if (!Object.hasOwn(meta.set_aside ?? {}, path)) return badges;
  return [...badges, badge(`set aside: ${asText(meta.set_aside[path]).slice(0, LONGEST_VALUE_SHOWN)}`)];
}
