// The sections of the page, in the order of an operator's questions. Each is a function from the
// job's state to an element, or to null if it has nothing to show.

const section = (id, isWide, title, remark, ...children) =>
  html('section', {id, class: isWide ? 'wide' : ''},
    html('h2', {}, title, remark && html('small', {}, ` ${remark}`)), children);

const swatch = colour => html('i', {style: `background: ${colour}`});
const ago = (job, at) => `${span(job.now - at)} ago`;

// Each column is a heading, a class and a function from a row to its cell.
const table = (rows, columns) => html('div', {class: 'scrolls'}, html('table', {},
  html('thead', {}, html('tr', {}, columns.map(([heading, look]) =>
    html('th', {class: look === 'number' ? look : ''}, heading)))),
  html('tbody', {}, rows.map(row => html('tr', {}, columns.map(([heading, look, cell]) =>
    html('td', {class: look, 'data-heading': heading}, cell(row))))))));

// Is all well?

const withSettings = advice => advice.split('`').map((part, i) => i % 2 ? html('code', {}, part) : part);

function findingsSection({findings, jobs: [job]}) {
  if (!findings.length) return null;
  return section('findings', true, 'Findings', null, html('ul', {}, findings.map(f =>
    html('li', {class: f.severity},
      html('p', {class: 'what'}, f.text[0].toUpperCase() + f.text.slice(1)),
      html('p', {class: 'advice'},
        f.at && html('time', {}, `At ${clockTime(f.at, job.now)}, ${ago(job, f.at)}. `),
        f.advice && withSettings(f.advice))))));
}

// Where did every reading go?

const FATES = [
  ['duplicate', 'duplicate', '#8a63d2'], ['filtered', 'filtered', '#5b8def'],
  ['malformed', 'malformed', '#d03b3b'], ['late', 'late', '#e39a2d'],
  ['overwritten', 'overwritten', '#2aa7b8'], ['unmatched', 'unmatched', '#d6589f'],
  ['failed', 'failed', '#a8623a'], ['pending', 'under way', 'var(--dull)']];

function balanceBlock(b) {
  const fates = [['arrived', b.output ? 'written' : 'used', '#22a06b'], ...FATES.filter(([member]) => b[member])];
  return html('div', {class: 'balance'},
    html('p', {}, html('b', {class: 'total'}, whole(b.entered)), ` ${b.rows ? 'row' : 'reading'}${b.entered === 1 ? '' : 's'}`,
      b.added > 0 && `, and ${whole(b.added)} added on the way,`, ' for ', html('b', {class: 'component'}, b.component)),
    html('div', {class: 'bar'}, fates.filter(([member]) => b[member]).map(([member, label, colour]) =>
      html('div', {title: label, style: `flex: ${b[member]} 0 3px; background: ${colour}`}))),
    html('ul', {class: 'key'}, fates.map(([member, label, colour]) =>
      html('li', {}, swatch(colour), html('b', {}, whole(b[member])), ` ${label}`))));
}

const accountSection = ({balances}) =>
  balances.length ? section('account', false, 'Every reading', null, balances.map(balanceBlock)) : null;

// Which devices?

const DEVICE_LISTS = [
  ['silent', 'Gone silent', d => `${span(d.measure)}${d.usual_pause ? `, usually every ${span(Math.max(1, d.usual_pause))}` : ''}`],
  ['clock_off', 'Clock off', d => d.measure ? `${span(Math.abs(d.measure))} ${d.measure > 0 ? 'ahead' : 'behind'}` : 'not set'],
  ['rejected', 'Most rejects', d => whole(d.measure)]];

function devicesSection({devices, fleets: [fleet]}) {
  if (!fleet.known && !fleet.rejected) return null;
  const lists = DEVICE_LISTS.filter(([list]) => fleet.known || list === 'rejected');
  return section('devices', false, 'Devices', fleet.known ? `${whole(fleet.known)} heard` : null,
    html('div', {class: 'lists'}, lists.map(([list, heading, measure]) => {
      const shown = devices.filter(d => d.list === list), more = fleet[list] - shown.length;
      return html('div', {id: list}, html('h3', {}, heading), html('ul', {},
        shown.map(d => html('li', {}, html('span', {class: 'name'}, d.name), ' ', html('span', {class: 'measure'}, measure(d)))),
        (more > 0 || !shown.length) && html('li', {class: 'faint'}, more > 0 ? `and ${whole(more)} more` : 'none')));
    })),
    fleet.resumed_for !== null && html('p', {id: 'resumed', class: 'advice'},
      `These lists began again with the workers, ${span(fleet.resumed_for)} ago. Devices that were silent by then may be missing.`));
}

// What was set aside?

const rejectsSection = ({rejects, jobs: [job]}) => rejects.length === 0 ? null :
  section('rejects', true, 'Rejects', 'The counts are exact. The texts are samples: the latest of each kind.',
    table(rejects, [
      ['where', 'name', r => r.component], ['reason', '', r => r.reason], ['count', 'number', r => whole(r.count)],
      ['latest', '', r => r.at && ago(job, r.at)], ['sample', 'sample', r => r.sample]]));

// How fast, and through what?

const setAsideBy = (c, rejects) => rejects.reduce((sum, r) => sum + (r.component === c.name ? r.count : 0), 0);

function inputsSection({components, rejects, jobs: [job]}) {
  const lastHeard = c => job.over || c.condition === 'ended' || !(c.emitted + setAsideBy(c, rejects)) ? null :
                         `${span(c.silent_for ?? 0)} ago`;
  return section('inputs', false, 'Inputs', null, table(components.filter(c => c.kind === 'spout'), [
    ['input', 'name', c => c.name], ['state', '', c => c.condition],
    ['read', 'number', c => whole(c.emitted + setAsideBy(c, rejects))],
    ['rate', 'number', c => perSecond(c.emitted_rate)], ['latest', 'number', lastHeard]]));
}

function throughputSection({history, jobs: [job]}) {
  if (!history.length) return null;
  const peak = Math.max(1, ...history.flatMap(point => [point.in, point.out]));
  const step = 10 ** Math.floor(Math.log10(peak)), top = Math.ceil(peak / step) * step;
  const seconds = Math.max(10, job.now - history[0].at);
  const lines = [['in', 'var(--blue)', 'readings in'], ['out', 'var(--green)', 'rows out']];
  const points = key => history.map(p => `${100 - 100 * (job.now - p.at) / seconds},${100 - 100 * p[key] / top}`);
  return section('throughput', false, 'Throughput', null,
    html('p', {class: 'axis'}, perSecond(top)),
    svg('svg', {id: 'chart', viewBox: '0 0 100 100', preserveAspectRatio: 'none'},
      lines.map(([key, colour]) => svg('polyline', {points: points(key).join(' '), style: `stroke: ${colour}`}))),
    html('p', {class: 'axis'}, html('span', {}, `${span(seconds)} ago`), html('span', {}, job.over ? 'the end' : 'now')),
    html('ul', {class: 'key'}, lines.map(([key, colour, label]) =>
      html('li', {}, swatch(colour), html('b', {}, perSecond(job.over ? 0 : history.at(-1)[key])), ` ${label}`))));
}

const topologySection = state =>
  section('topology', true, 'Topology', null, html('div', {class: 'scrolls'}, graph(state)));

function componentsSection({components, rejects}) {
  const counted = count => count ? whole(count) : null;
  return section('components', true, 'Components', null, table(components, [
    ['component', 'name', c => c.name], ['state', '', c => c.condition], ['tasks', 'number', c => c.tasks],
    ['received', 'number', c => counted(c.received)], ['emitted', 'number', c => counted(c.emitted)],
    ['rate', 'number', c => perSecond(c.emitted ? c.emitted_rate : c.received_rate)],
    ['set aside', 'number', c => counted(setAsideBy(c, rejects))], ['busy', 'number', c => percent(c.busy)],
    ['watermark', '', c => c.watermark && c.watermark.replace('T', ' ').replace(/(\.\d+)?Z/, ' UTC')]]));
}

const SECTIONS = [findingsSection, accountSection, devicesSection, rejectsSection, inputsSection,
                  throughputSection, topologySection, componentsSection];
