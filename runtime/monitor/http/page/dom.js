// Making elements, and numbers for people. Names and rejects are users' text: they enter the page
// as text nodes, never as markup.

// A child that is null or false is left out.
const maker = namespace => (tag, attributes, ...children) => {
  const element = document.createElementNS(namespace, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter(child => child !== null && child !== false));
  return element;
};
const html = maker('http://www.w3.org/1999/xhtml'), svg = maker('http://www.w3.org/2000/svg');

// Changes only the characters that differ, so that a selection of the others stays.
function updateText(node, text) {
  let same = 0, sameAtEnd = 0;
  const most = Math.min(node.length, text.length);
  while (same < most && node.data[same] === text[same]) same++;
  while (same + sameAtEnd < most && node.data.at(-1 - sameAtEnd) === text.at(-1 - sameAtEnd)) sameAtEnd++;
  node.replaceData(same, node.length - same - sameAtEnd, text.slice(same, text.length - sameAtEnd));
}

// Makes `shown` equal to `wanted` with few changes, which keeps selections and scroll positions.
// Children are paired by their ids, and otherwise by their order.
function update(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  if (shown.nodeType === Node.TEXT_NODE) return updateText(shown, wanted.data);
  for (const {name} of [...shown.attributes]) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  for (const {name, value} of wanted.attributes) shown.setAttribute(name, value);

  const children = [...wanted.childNodes], ids = new Set(children.map(child => child.id));
  for (const child of [...shown.children]) if (child.id && !ids.has(child.id)) child.remove();
  children.forEach((child, index) => {
    const old = shown.childNodes[index] ?? null;
    if (old?.nodeName === child.nodeName && old.id === child.id) update(old, child);
    else shown.insertBefore(child, old);
  });
  while (shown.childNodes.length > children.length) shown.lastChild.remove();
}

const whole = number => number.toLocaleString('en-US');
const brief = new Intl.NumberFormat('en-US', {notation: 'compact', maximumSignificantDigits: 3}).format;
const perSecond = rate => `${brief(rate < 10 ? Number(rate.toPrecision(2)) : rate)}/s`;
const percent = share => `${Math.round(100 * share)}%`;
const plural = (count, noun) => `${whole(count)} ${noun}${count === 1 ? '' : 's'}`;

// In its two largest units: 42 s, 3 min 5 s, 2 h.
function span(seconds) {
  const units = [[86400, 'd'], [3600, 'h'], [60, 'min'], [1, 's']];
  const rounded = seconds < 3570 ? Math.round(seconds) : 60 * Math.round(seconds / 60);
  const first = units.findIndex(([size]) => rounded >= size);
  if (first < 0) return '0 s';
  const [[size, unit], [nextSize, nextUnit] = [1, '']] = units.slice(first);
  const rest = Math.floor(rounded % size / nextSize);
  return `${whole(Math.floor(rounded / size))} ${unit}${rest ? ` ${rest} ${nextUnit}` : ''}`;
}

// On the viewer's clock, and with the date unless it is that of `now`.
function clockTime(at, now) {
  const date = new Date(1000 * at), isToday = date.toDateString() === new Date(1000 * now).toDateString();
  return date.toLocaleString('sv-SE', isToday ? {timeStyle: 'medium'} : {});
}
