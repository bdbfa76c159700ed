// Text enters the page only through text nodes, so nothing that the service sends can become markup.

export const byId = (id) => document.getElementById(id);

/** Children are nodes or strings. */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** `level` is "good", "warn", "bad" or "idle". Text that is unchanged is left alone, so it can be selected. */
export function show(node, text, level) {
  if (node.textContent !== text) node.textContent = text;
  if (level) node.dataset.level = level;
  else delete node.dataset.level;
  return node;
}

/** Fills a <dl> from [term, value, level] rows. */
export function showPairs(list, pairs) {
  while (list.children.length > pairs.length) list.lastChild.remove();
  pairs.forEach(([term, value, level], i) => {
    const pair = list.children[i] ?? list.appendChild(element("div", {}, element("dt"), element("dd")));
    show(pair.firstChild, term);
    show(pair.lastChild, value, level);
  });
}

/** Hands a file to the browser's downloads. */
export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  // The browser reads it later, and does not say when.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Makes a button a switch. */
export function onToggle(button, change) {
  button.addEventListener("click", () => {
    const pressed = button.getAttribute("aria-pressed") !== "true";
    button.setAttribute("aria-pressed", pressed);
    change(pressed);
  });
}
