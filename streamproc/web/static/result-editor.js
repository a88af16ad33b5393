// Edits a result beside its source. The review page and the workbench share it.

import { offerValues } from "./combobox.js";
import { h, show } from "./dom.js";
import { doubtBadges } from "./faults.js";
import { asText, day } from "./format.js";
import { badge, remark, say } from "./parts.js";
import { SourceView } from "./source-view.js";

/** More may not fit on a field's one line. */
const LONG_TEXT = 20;
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const isSame = (one, other) => JSON.stringify(one ?? null) === JSON.stringify(other ?? null);

export class ResultEditor {
  /** `search(attribute, words)` gives fixed values, and `read(changes)` how the server would store the changes. */
  constructor(sourceParent, parent, { search, read, onChange = () => {}, notice }) {
    this.parent = parent;
    this.search = search;
    this.read = read;
    this.onChange = onChange;
    this.notice = notice;
    this.turn = 0;
    this.attributes = [];
    this.source = new SourceView(sourceParent, (text) => this.#use(text));
    parent.closest("form").addEventListener("keydown", (event) => this.#onKey(event));
    parent.addEventListener("change", () => this.#readBack());
  }

  /** `changes` are those that an earlier page left unsaved. */
  open(form, changes = {}, { takesFocus = true } = {}) {
    this.form = form;
    this.attributes = form.attributes;
    this.draft = { ...structuredClone(form.result), ...changes };
    this.turn++;
    say(this.notice, null);
    this.source.open(form.fields, form.evidence);
    this.#render();
    const first = this.parent.querySelector(".doubtful [data-path]") ?? this.parent.querySelector("[data-path]");
    this.#point(first);
    // On a touch screen, the focus would bring up a keyboard over the record.
    if (takesFocus && !matchMedia("(pointer: coarse)").matches) this.#focus(first);
    this.onChange();
    if (Object.keys(changes).length) this.#readBack();
  }

  /** By key. */
  changes() {
    const keys = this.attributes.map(({ key }) => key).filter((key) => !isSame(this.draft[key], this.form.result[key]));
    return Object.fromEntries(keys.map((key) => [key, this.draft[key]]));
  }

  get isChanged() {
    return Object.keys(this.changes()).length > 0;
  }

  #render() {
    this.readings = [];
    const rows = this.attributes.map((one) => this.#attribute(one, [one.key], one.key, one.key));
    show(this.parent, h("h3", null, "Values"), rows);
  }

  /** `steps` lead to the value. `path` is that of its faults and evidence, and `name` that of its attribute. */
  #attribute(attribute, steps, path, name) {
    if (!attribute.attributes.length) return this.#plain(attribute, steps, path, name);
    const fields = (below, at) =>
      attribute.attributes.map((one) =>
        this.#attribute(one, [...below, one.key], `${at}.${one.key}`, `${name}.${one.key}`),
      );
    const group = (...content) =>
      h(
        "fieldset.group",
        null,
        h("legend", null, attribute.key, " ", this.#doubts(path)),
        this.#earlier(path),
        content,
      );
    if (attribute.type !== "list") return group(fields(steps, path));
    const items = Array.isArray(at(this.draft, steps)) ? at(this.draft, steps) : [];
    const button = (label, what, changed) =>
      h(
        "button.quiet.small",
        { type: "button", "aria-label": what, "data-key": what, onclick: () => change(changed) },
        label,
      );
    const change = (changed) => {
      this.#set(steps, changed.length ? changed : null);
      this.#render();
      const inputs = [...this.parent.querySelectorAll("[data-path]")];
      this.#focus(inputs.find((one) => one.dataset.path.startsWith(`${path}[${changed.length - 1}]`)) ?? inputs[0]);
    };
    return group(
      items.map((_, place) => {
        const own = `${path}[${place}]`;
        const remove = button("Remove", `Remove ${own}`, items.toSpliced(place, 1));
        return h("div.list-item", null, fields([...steps, place], own), h("div", null, this.#doubts(own), remove));
      }),
      button("Add an item", `Add an item to ${path}`, [...items, {}]),
    );
  }

  #plain(attribute, steps, path, name) {
    const [value, original] = [at(this.draft, steps), at(this.form.result, steps)];
    const text = this.#asTyped(value);
    const offers = attribute.type === "boolean" ? async () => ["true", "false"] : (words) => this.search(name, words);
    const hasList = attribute.has_list || attribute.type === "boolean";
    const input = h(!hasList && (text.length > LONG_TEXT || text.includes("\n")) ? "textarea" : "input", {
      "data-path": path,
      "data-key": path,
      "aria-label": path,
      autocomplete: "off",
      autocapitalize: "off",
      dir: "auto",
      placeholder: { list: "one; another", date: "YYYY-MM-DD" }[attribute.type],
      onfocus: () => this.#point(input),
      oninput: () => {
        // Typed back to what it was, it is the original again, with its type.
        this.#set(steps, input.value === this.#asTyped(original) ? original : input.value);
        row.classList.toggle("changed", input.value !== this.#asTyped(original));
        reading.textContent = "";
      },
    });
    Object.assign(input, { value: text, hasSeveral: attribute.type === "list" });
    const reading = h("span.reading", { "aria-live": "polite" });
    this.readings.push((values) => {
      const stored = this.#asTyped(at(values, steps));
      const differs = row.classList.contains("changed") && stored && stored !== input.value.trim();
      reading.textContent = differs ? `Stored as ${stored} ${attribute.unit ?? ""}` : "";
    });
    const doubts = this.#doubts(path);
    const unit = attribute.unit && h("span.muted", null, ` (${attribute.unit})`);
    const row = h(
      `div.field${doubts.some((one) => one.matches(".warn")) ? ".doubtful" : ""}${isSame(value, original) ? "" : ".changed"}`,
      null,
      h("label", { title: attribute.description || null }, h("span", null, attribute.key, unit, " ", doubts), input),
      hasList && offerValues(input, offers, input.hasSeveral),
      reading,
      this.#earlier(path, (corrected) => this.#fill(input, this.#asTyped(corrected))),
    );
    return row;
  }

  #doubts(path) {
    const found = doubtBadges(this.form, path);
    return own(this.form.evidence, path)?.kind === "reviewed" ? [...found, badge("reviewed", "good")] : found;
  }

  /** A correction that no longer holds, beside the model's new answer. */
  #earlier(path, use = (value) => this.#replace(path, value)) {
    const earlier = own(this.form.corrections ?? {}, path);
    if (!earlier || earlier.holds) return null;
    const [was, value] = [earlier.was, earlier.value].map((one) => asText(one) || "nothing");
    const again = h("button.quiet.small", { type: "button", onclick: () => use(earlier.value) }, "Use it again");
    return remark("info", `${earlier.by} corrected ${was} to ${value} on ${day(earlier.at)}. `, again);
  }

  #replace(key, value) {
    this.#set([key], value);
    this.#render();
  }

  #asTyped(value) {
    if (typeof value === "number") return String(value).replace(".", this.form.decimal_mark === "," ? "," : ".");
    return Array.isArray(value) && value.some((one) => /[;\n]/.test(one)) ? JSON.stringify(value) : asText(value);
  }

  #set(steps, value) {
    let holder = this.draft;
    for (const [place, step] of steps.slice(0, -1).entries()) {
      if (typeof steps[place + 1] === "string" && !isObject(own(holder, step))) holder[step] = {};
      holder = holder[step];
    }
    holder[steps.at(-1)] = value;
    this.onChange();
  }

  /** Shows how the changes are read. A changed category brings the attributes that then apply. */
  async #readBack() {
    const turn = ++this.turn;
    const said = this.notice.firstChild;
    const answer = await this.read(this.changes()).catch((error) => ({ error }));
    if (turn !== this.turn || answer.error?.status === 404) return;
    // What was said meanwhile, such as that saving failed, stays.
    if (this.notice.firstChild === said || !this.notice.firstChild) say(this.notice, answer.error?.message);
    if (answer.error) return;
    if (!isSame(answer.attributes, this.attributes)) {
      this.attributes = answer.attributes;
      this.#render();
    }
    for (const showReading of this.readings) showReading(answer.values);
  }

  #point(input) {
    if (!input) return;
    this.current?.parentElement.classList.remove("current");
    this.current = input;
    input.parentElement.classList.add("current");
    this.source.point(input.dataset.path);
  }

  #focus(input) {
    input?.focus();
    input?.select();
  }

  #use(text) {
    const before = this.current.hasSeveral ? this.current.value.trim() : "";
    if (text) this.#fill(this.current, before ? `${before}; ${text}` : text);
    this.current.focus();
  }

  #fill(input, text) {
    input.value = input.tagName === "INPUT" ? text.replace(/\s+/g, " ") : text;
    input.focus();
    for (const type of ["input", "change"]) input.dispatchEvent(new Event(type, { bubbles: true }));
  }

  #onKey(event) {
    if (event.altKey && !event.ctrlKey && event.code === "KeyX") this.source.focus();
    else if (event.key === "Enter" && event.target.dataset.path && !event.shiftKey && !event.isComposing) {
      event.target.form.requestSubmit(event.target.form.querySelector("button.primary"));
    } else return;
    event.preventDefault();
  }
}

/** An attribute may be named `constructor`. */
const own = (holder, key) => (holder != null && Object.hasOwn(holder, key) ? holder[key] : undefined);
const at = (values, steps) =>
  steps.reduce((value, step) => (typeof value === "object" ? own(value, step) : undefined), values);
