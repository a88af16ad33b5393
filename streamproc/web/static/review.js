// The review page: one item at a time.

import { accuracyInWords } from "./accuracy.js";
import { byId, find, h, show } from "./dom.js";
import { guardLeaving, keepDraft, takeDraft } from "./drafts.js";
import { asText, count, messageOf, moment, plural, sentence } from "./format.js";
import { action, badge, empty, onAction, say, toast } from "./parts.js";
import { ResultEditor } from "./result-editor.js";
import { api, get, loading, query, upload } from "./server.js";

const REASONS = {
  audit: ["Audit: check every value", "info"],
  faults: ["Breaks a rule", "warn"],
  unsupported: ["Not in the source", "warn"],
  changed: ["Changed since it was corrected", "warn"],
};
const DRAFT = "review";
const RENEW_SECONDS = 180;
const RETRY_SECONDS = 5;
const TYPING_PAUSE_MS = 400;
const [form, only, refusal] = [byId("item"), byId("only", HTMLSelectElement), byId("refusal")];
/** This page's verdicts, for undoing them one by one. */
const decided = [];
let skipped = [];
let item = null;
let timer;
/** Counts the requests for an item, so that only the answer to the newest one is shown. */
let turn = 0;
/** How many steps are under way that will replace the item. */
let replacing = 0;
/** When the last key was dropped because it was not meant for the item on the screen. */
let droppedAt = -Infinity;
/** The last correction that was typed and not saved. It waits for its item, which may be claimed for a while. */
let unsaved = takeDraft(DRAFT);

function keepUnsaved(changes) {
  if (!changes && (!item || unsaved?.id !== item.id)) return;
  unsaved = changes && { id: item.id, changes };
  keepDraft(DRAFT, unsaved);
}

const editor = new ResultEditor(byId("source"), byId("values"), {
  search: (attribute, words) => get(`/review/values?${query({ attribute, words })}`),
  read: (result) => api("POST", `/review/items/${editor.form.id}/draft`, { result }),
  onChange: () => {
    find(byId("decide"), "span").textContent = editor.isChanged ? "Save correction" : "Accept";
    if (item) keepUnsaved(editor.isChanged ? editor.changes() : null);
  },
  notice: refusal,
});

const claim = (wanted) => api("POST", "/review/form", { only: only.value || null, skip: skipped.slice(-1000), wanted });

async function whileReplacing(work) {
  replacing++;
  try {
    return await work();
  } finally {
    replacing--;
  }
}

/** An item takes the focus only if the reviewer asked for it from the form. Otherwise keys stay where they were. */
async function showNext(wanted = null, takesFocus = true) {
  const own = ++turn;
  const { item: next, queue } = await whileReplacing(() => claim(wanted));
  if (own !== turn) return;
  clearTimeout(timer);
  item = next;
  const lost = queue.not_kept ? ` · ${count(queue.not_kept)} found the queue full` : "";
  byId("counts").textContent = `${count(queue.audit)} to audit · ${count(queue.doubtful)} doubtful${lost}`;
  [form.hidden, byId("nothing").hidden] = [!item, Boolean(item)];
  if (item) showItem(takesFocus);
  else showNothing(queue);
  showLast();
  if (document.getElementById("accuracy-line")) loading(showAccuracy);
  timer = item ? setInterval(renew, 1000 * RENEW_SECONDS) : setTimeout(look, 1000 * RETRY_SECONDS);
}

const renew = () => document.hidden || claim(item.id).catch(() => null);
const look = (takesFocus = false) => loading(() => showNextOrRetry(takesFocus));
const showNextOrRetry = (takesFocus) =>
  showNext(unsaved?.id, takesFocus).catch((error) => {
    clearTimeout(timer);
    timer = setTimeout(look, 1000 * RETRY_SECONDS);
    throw error;
  });
const showAccuracy = async () => (byId("accuracy-line").textContent = accuracyInWords(await get("/accuracy")));

function showItem(takesFocus) {
  takesFocus &&= document.activeElement !== only;
  if (!takesFocus && document.activeElement instanceof HTMLElement && form.contains(document.activeElement))
    document.activeElement.blur();
  byId("item-key").textContent = item.key;
  show(
    byId("item-reasons"),
    item.reasons.map((reason) => badge(...REASONS[reason])),
  );
  byId("item-about").textContent = [item.topic, item.model, moment(item.delivered_at)].filter(Boolean).join(" · ");
  scrollTo(0, 0);
  editor.open(item, unsaved?.id === item.id ? unsaved.changes : {}, { takesFocus });
  if (editor.isChanged) toast("Your unsaved correction is back.", "info");
}

function showNothing(queue) {
  const left = only.value ? queue[only.value] : queue.audit + queue.doubtful;
  const again = async () => {
    skipped = [];
    await showNext();
  };
  const text = left
    ? `${plural(left, "item")} left, skipped by you or open with other reviewers.`
    : "New items appear here as results are delivered.";
  const button = skipped.length > 0 && h("button", { "data-key": "again", onclick: action(again) }, "Show the skipped");
  show(byId("nothing"), empty("Nothing to review", text, button));
}

function showLast() {
  const last = decided.at(-1);
  byId("last").hidden = !last;
  byId("last").firstElementChild.textContent = last ? `${last.verb} ${last.key}.` : "";
}

async function decide() {
  const { id, key, fingerprint } = item;
  try {
    const verdict = { result: editor.changes(), fingerprint };
    const { corrected } = await api("POST", `/review/items/${id}/verdict`, verdict);
    const keys = Object.keys(corrected);
    decided.push({ id, key, verb: keys.length ? `Corrected ${keys.join(", ")} of` : "Accepted" });
  } catch (error) {
    if (error.status !== 404 && error.status !== 409) throw error;
    const why = error.status === 404 ? "has changed or was deleted" : "got another verdict";
    const typed = editor.isChanged ? ` You had typed ${sentence(asText(editor.changes()))}` : "";
    toast(`Not saved: ${key} ${why} in the meantime.${typed}`, "warn");
  }
  await moveOn();
}

/** If the next item cannot be had, this one must not stay as if it still waited. */
async function moveOn() {
  keepUnsaved(null);
  await showNext().catch(() => {
    [item, form.hidden] = [null, true];
    showLast();
    look();
  });
}

const isChanged = () => Boolean(item) && editor.isChanged;
const mayLeave = () => !isChanged() || confirm(`Discard your correction of ${item.key}?`);

/**
 * Keys that are pressed while the item is being replaced would land on one that nobody has seen. They are dropped,
 * and so is the rest of that burst of typing.
 */
function dropTypeAhead(event) {
  const isForTheItem = event.altKey || (event.target instanceof Node && form.contains(event.target));
  const isEarly = replacing > 0 || event.timeStamp - droppedAt < TYPING_PAUSE_MS;
  if (!isForTheItem || !isEarly || event.ctrlKey || event.metaKey) return;
  droppedAt = event.timeStamp;
  event.preventDefault();
  event.stopPropagation();
}
addEventListener("keydown", dropTypeAhead, { capture: true });

onAction(form, () => replacing || whileReplacing(decide), refusal);
onAction(byId("skip"), async () => {
  if (replacing || !mayLeave()) return;
  skipped.push(item.id);
  await moveOn();
});
onAction(byId("undo"), async () => {
  if (!mayLeave()) return;
  const { id } = decided.at(-1);
  const refused = await whileReplacing(() => api("DELETE", `/review/items/${id}/verdict`)).then(
    () => null,
    (error) => error,
  );
  // Only what can never be undone leaves the list unasked.
  if (!refused || [404, 409].includes(refused.status)) decided.pop();
  showLast();
  if (refused) throw refused;
  keepUnsaved(null);
  await showNext(id);
});
let chosen = only.value;
only.addEventListener("change", () => {
  if (!mayLeave()) only.value = chosen;
  if (only.value === chosen) return;
  chosen = only.value;
  keepUnsaved(null);
  byId("export", HTMLAnchorElement).href = `/console/review/export?${query({ only: only.value })}`;
  look();
});
const importing = find(byId("import"), "input", HTMLInputElement);
function sayImported(tone, text) {
  byId("imported").className = `notice ${tone}`;
  say(byId("imported"), text);
}
importing.addEventListener("change", async () => {
  const [file] = importing.files;
  importing.value = "";
  if (!file) return;
  sayImported("info", `Importing ${file.name}…`);
  try {
    const done = await upload("/review/import", file);
    const counts = ["accepted", "corrected", "skipped", "refused"].map((name) => `${count(done[name])} ${name}`);
    const problems = done.problems.map(({ line, message }) => `Line ${line}: ${sentence(message)}`);
    sayImported(done.refused ? "warn" : "good", [`${file.name}: ${counts.join(", ")}.`, ...problems].join("\n"));
    if (!isChanged()) look();
  } catch (error) {
    sayImported("bad", `The import failed. ${messageOf(error)}`);
  }
});
document.addEventListener("keydown", (event) => {
  // By place, since Alt with a letter types another character on a Mac.
  if (!event.altKey || event.ctrlKey) return;
  const button = { KeyS: byId("skip"), KeyZ: byId("undo") }[event.code];
  if (!button?.checkVisibility()) return;
  event.preventDefault();
  if (!event.repeat) button.click();
});
guardLeaving(isChanged);
look(true);
