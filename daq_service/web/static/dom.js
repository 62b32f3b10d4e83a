// Builds the page from nodes, never from markup, so that names and notes stay text.

export const $ = (selector, within = document) => within.querySelector(selector);

export function el(tag, properties = {}, ...children) {
  const { tone, ...rest } = properties;
  const node = Object.assign(document.createElement(tag), rest);
  if (tone) node.dataset.tone = tone;
  node.append(...children.filter((child) => child != null && child !== false));
  return node;
}

export const badge = (tone, text) => el("span", { className: "badge", tone }, text);
export const hint = (text) => el("span", { className: "hint" }, text);

export function setText(node, text, tone) {
  if (node.textContent !== text) node.textContent = text;
  if (tone) node.dataset.tone = tone;
}

const shown = new WeakMap();

/** Rebuild a node only when `content` differs, so that a button is not swapped in mid-click. */
export function rebuild(node, content, build) {
  const key = JSON.stringify(content);
  if (shown.get(node) === key) return;
  shown.set(node, key);
  node.replaceChildren(...build(content));
}

/** `choices` are [value, text]. The selection survives if it still exists. */
export function setChoices(select, choices) {
  const before = select.value;
  rebuild(select, choices, () => choices.map(([value, text]) => el("option", { value }, text)));
  if (choices.some(([value]) => value === before)) select.value = before;
}

/** A heading that starts with "#" is that of a column of numbers. */
export function table(headings, rows) {
  const cell = (tag, column, content) =>
    el(tag, { className: headings[column].startsWith("#") ? "number" : "" }, content ?? "–");
  const head = el("tr", {}, ...headings.map((text, at) => cell("th", at, text.replace(/^#/, ""))));
  const body = rows.map((row) => el("tr", {}, ...row.map((each, at) => cell("td", at, each))));
  return el("table", {}, el("thead", {}, head), el("tbody", {}, ...body));
}

export const terms = (pairs) =>
  pairs.flatMap(([name, value]) => (value ? [el("dt", {}, name), el("dd", {}, value)] : []));

/** A field's text; null if it is empty. */
export const textOf = (field) => field.value.trim() || null;
