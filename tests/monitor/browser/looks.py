"""Scripts that measure, in the page, what a reader would see."""

_EACH_TEXT = """
const texts = [];
for (const walk = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT); walk.nextNode();) {
  const node = walk.currentNode, range = document.createRange();
  range.selectNode(node);
  if (node.data.trim() && range.getBoundingClientRect().width)
    texts.push({text: node.data, element: node.parentElement, box: range.getBoundingClientRect()});
}
"""

# [text, ratio] for all that is shown, by WCAG 2's formula. Text in the graph lies on its box.
CONTRASTS = _EACH_TEXT + """
const channels = colour => colour.match(/[\\d.]+/g).map(Number);
function luminance(colour) {
  const [r, g, b, alpha = 1] = channels(colour);
  if (alpha !== 1) throw new Error(`${colour} is not opaque`);
  const linear = c => (c /= 255) <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4;
  return 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b);
}
function background(element) {
  if (element instanceof SVGTextElement) return getComputedStyle(element.parentNode.querySelector('.box')).fill;
  const colour = getComputedStyle(element).backgroundColor;
  return channels(colour)[3] === 0 ? background(element.parentElement) : colour;
}
return texts.map(({text, element}) => {
  for (let e = element; e; e = e.parentElement)
    if (getComputedStyle(e).opacity !== '1') throw new Error(`"${text}" is not opaque`);
  const style = getComputedStyle(element);
  const [a, b] = [element instanceof SVGElement ? style.fill : style.color, background(element)].map(luminance);
  return [text, (Math.max(a, b) + 0.05) / (Math.min(a, b) + 0.05)];
});
"""

# [text, its size in px after any scaling] for all that is shown.
SIZES = _EACH_TEXT + """
return texts.map(({text, element}) =>
  [text, parseFloat(getComputedStyle(element).fontSize) * (element.getScreenCTM?.().a ?? 1)]);
"""

# The texts that reach past the width that is given. Only the graph may, since it scrolls.
OFF_SCREEN = _EACH_TEXT + """
return texts.filter(({element, box}) => !element.closest('#graph') && (box.left < 0 || box.right > arguments[0]))
            .map(({text}) => text);
"""

# The names in the graph that do not fit their boxes.
OVERFLOWING_NAMES = """
return [...document.querySelectorAll('#graph .name')]
  .filter(name => name.getBoundingClientRect().right > name.parentNode.querySelector('.box').getBoundingClientRect().right)
  .map(name => name.textContent);
"""

BOTTOM_OF = "return document.querySelector(arguments[0]).getBoundingClientRect().bottom"
