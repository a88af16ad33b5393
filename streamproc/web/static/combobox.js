// Offers an attribute's fixed values below its input, while one types or presses the down arrow.

import { h, show } from "./dom.js";

let lists = 0;

const fold = (text) => text.trim().toLowerCase();

/**
 * The place of the offer that Enter takes, or -1. Only an offer that completes the typed words is taken unasked.
 * Enter saves anything else as it was typed: a whole value, a number, or words that are merely like an offer.
 */
function completionOf(typed, offers) {
  const words = fold(typed).split(/\s+/);
  if (!/\p{L}/u.test(typed) || offers.some((offer) => fold(offer) === fold(typed))) return -1;
  const startsAWord = (word, offer) =>
    ` ${fold(offer).replace(/[^\p{L}\p{N}]/gu, " ")} ${fold(offer)}`.includes(` ${word}`);
  return offers.findIndex((offer) => words.every((word) => startsAWord(word, offer)));
}

/** `search(words)` gives the offers. In an input of several values, they are for the last. Returns the list. */
export function offerValues(input, search, hasSeveral) {
  const list = h("ul.offers", { role: "listbox", id: `offers-${++lists}`, hidden: true, tabindex: -1 });
  Object.assign(input, { role: "combobox", ariaAutoComplete: "list", ariaExpanded: "false" });
  input.setAttribute("aria-controls", list.id);
  const lastStarts = () => (hasSeveral ? input.value.lastIndexOf(";") + 1 : 0);
  let [offers, active, turn, isAsking] = [[], -1, 0, false];

  function render() {
    const option = (value, place) =>
      h("li", { role: "option", id: `${list.id}-${place}`, "aria-selected": String(place === active) }, value);
    show(list, offers.map(option));
    [list.hidden, input.ariaExpanded] = [!offers.length, String(offers.length > 0)];
    input.setAttribute("aria-activedescendant", list.children[active]?.id ?? "");
    list.children[active]?.scrollIntoView({ block: "nearest" });
  }
  function close() {
    [offers, active, isAsking] = [[], -1, false];
    turn++;
    render();
  }
  async function open(words) {
    const own = ++turn;
    isAsking = true;
    const found = await search(words.trim().slice(0, 200)).catch(() => []);
    if (own !== turn) return;
    offers = found.map(String);
    [active, isAsking] = [completionOf(words, offers), false];
    render();
  }
  function choose(value) {
    const before = input.value.slice(0, lastStarts());
    input.value = before ? `${before} ${value}` : value;
    input.dispatchEvent(new Event("input", { bubbles: true }));
    input.dispatchEvent(new Event("change", { bubbles: true }));
    close();
  }

  input.addEventListener("input", () => open(input.value.slice(lastStarts())));
  input.addEventListener("click", () => offers.length || open(""));
  input.addEventListener("blur", close);
  input.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && !offers.length) open("");
    else if (step) {
      active = (Math.max(active, step < 0 ? 0 : -1) + step + offers.length) % offers.length;
      render();
    } else if (event.key === "Escape" && offers.length) close();
    else if (event.key === "Enter" && !isAsking && offers[active] !== undefined) choose(offers[active]);
    else return;
    event.preventDefault();
    event.stopPropagation();
  });
  list.addEventListener("pointerdown", (event) => event.preventDefault()); // the input keeps the focus
  list.addEventListener("click", ({ target }) => target.role === "option" && choose(target.textContent));
  return list;
}
