// Asks for the job's state once a second, and says so when none comes.

const PERIOD_MS = 1000, TIMEOUT_MS = 3000;

function header(job, isLost) {
  const isWell = job.phase === 'running' || job.phase === 'finished';
  const look = isLost ? 'fault' : job.severity !== 'note' ? job.severity : isWell ? 'good' : '';
  const facts = [
    job.over ? `at ${clockTime(job.now, Date.now() / 1000)}, after ${span(job.uptime)}` : `up ${span(job.uptime)}`,
    plural(job.workers, 'worker'), job.restarts && plural(job.restarts, 'restart'),
    job.checkpoint && !job.over && `saved ${span(job.checkpoint_age)} ago`,
    job.size_bytes && `${Math.floor(100 * job.read_bytes / job.size_bytes)}% of the input read`];
  return html('header', {id: 'header'},
    html('h1', {}, job.name), html('strong', {id: 'verdict', class: look}, isLost ? 'Not reachable' : job.verdict),
    html('span', {id: 'facts', class: 'faint'}, isLost ? '' : facts.filter(Boolean).join(' · ')),
    html('a', {href: 'metrics'}, 'metrics'));
}

const staleNotice = (job, seconds) => html('section', {id: 'stale', class: 'wide'},
  html('strong', {}, `These figures are ${span(seconds)} old.`),
  ` The job last answered at ${clockTime(job.now, job.now + seconds)}.`,
  ' It may be suspended or killed, or the network may be down.');

// `answeredAt` is by performance.now(). A job that has said that it is over is not missed.
function draw(state, answeredAt, hasAnswered) {
  const [job] = state.jobs, isLost = !hasAnswered && !job.over;
  update(document.getElementById('header'), header(job, isLost));
  update(document.getElementById('main'), html('main', {id: 'main', class: isLost ? 'old' : ''},
    isLost && staleNotice(job, (performance.now() - answeredAt) / 1000), SECTIONS.map(make => make(state))));
  document.title = `${job.name}: ${document.getElementById('verdict').textContent} · Sleet`;
}

// It goes on asking after the end, and so picks up the next job at this address.
async function refresh(last) {
  const state = await fetch('state.json', {signal: AbortSignal.timeout(TIMEOUT_MS)})
    .then(response => response.json()).catch(() => null);
  if (state) last = {state, at: performance.now()};
  setTimeout(refresh, PERIOD_MS, last);
  if (last) draw(last.state, last.at, state !== null);
  else document.getElementById('verdict').textContent = 'Not reachable';
}
refresh(null);
