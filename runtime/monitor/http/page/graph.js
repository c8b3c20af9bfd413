// The topology as boxes and edges. It is never scaled and no name is cut: a column is as wide as
// its longest name, and a graph that is wider than the page scrolls.

const BOX = {height: 46, padding: 10, widthMin: 138, gap: 48, down: 56, margin: 2};
const ruler = document.createElement('canvas').getContext('2d');
ruler.font = '600 13px system-ui, sans-serif';

const stateLine = c => `${c.bottleneck ? 'bottleneck' : c.condition} · ${percent(c.busy)} busy`;

// Components come after all that feed them, so one pass finds each one's column. A bolt that
// takes rejects shares that of the last component whose rejects it takes.
function layOut(components, edges) {
  const columns = [], boxes = [];
  components.forEach((component, index) => {
    const column = Math.max(0, ...edges.filter(e => e.to === index).map(e => boxes[e.from].column + !e.side));
    boxes.push({component, column});
    (columns[column] ??= []).push(boxes[index]);
  });
  const rows = Math.max(...columns.map(column => column.length));
  let x = BOX.margin;
  for (const column of columns) {
    const longest = Math.max(BOX.widthMin, ...column.map(box => ruler.measureText(box.component.name).width));
    const width = Math.ceil(longest) + 2 * BOX.padding;
    column.forEach((box, row) =>
      Object.assign(box, {x, width, y: BOX.margin + (row + (rows - column.length) / 2) * BOX.down}));
    x += width + BOX.gap;
  }
  return {boxes, width: x - BOX.gap + BOX.margin, height: (rows - 1) * BOX.down + BOX.height + 2 * BOX.margin};
}

function edgeLine(edge, from, to) {
  const [x1, y1] = [from.x + from.width, from.y + BOX.height / 2];
  const [x2, y2] = [to.x, to.y + BOX.height / 2], middle = (x1 + x2) / 2;
  return svg('path', {class: `edge ${edge.full ? 'full' : edge.rate ? '' : 'still'}`,
                      d: `M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}`},
    svg('title', {}, `${edge.stream}: ${perSecond(edge.rate)}`));
}

function componentBox({component: c, x, y, width}) {
  const isTroubled = c.condition === 'in trouble' || c.condition === 'stuck';
  const load = Math.min(1, c.busy + c.waiting) * (width - 2 * BOX.padding);
  return svg('g', {class: isTroubled ? 'troubled' : c.bottleneck ? 'bottleneck' : '', transform: `translate(${x} ${y})`},
    svg('title', {}, `${c.kind}, ${plural(c.tasks, 'task')}`),
    svg('rect', {class: 'box', width, height: BOX.height, rx: c.kind === 'spout' ? 12 : 4}),
    svg('text', {class: 'name', x: BOX.padding, y: 18}, c.name),
    svg('text', {class: 'small', x: BOX.padding, y: 34}, stateLine(c)),
    svg('rect', {class: 'load', x: BOX.padding, y: 39, width: load, height: 3}));
}

// Side streams are not drawn: every component has one to the rejects file.
function graph({components, edges}) {
  const {boxes, width, height} = layOut(components, edges);
  return svg('svg', {id: 'graph', width, height},
    edges.filter(e => !e.side).map(e => edgeLine(e, boxes[e.from], boxes[e.to])), boxes.map(componentBox));
}
