// Shows the view that the address names. All state is in the address, so any link can be shared.

const DATA = JSON.parse(document.getElementById("data").textContent);
const RUNS = new Map(DATA.runs?.map((run) => [run.run_id, run]));
const DETAILS = new Map(DATA.details);
const PURPOSES = new Map(DATA.purposes);
const VIEWS = new Map([
  ["overview", overviewView],
  ["trend", trendView],
  ["runs", runsView],
  ["run", runView],
  ["call", callView],
]);
let drawn = Promise.resolve();
// How many views are waiting for a run to be unpacked.
let pending = 0;

function address(view, settings = {}) {
  const query = String(new URLSearchParams(Object.entries(settings).filter(([, value]) => value)));
  return `#${view}${query && "?"}${query}`;
}

function currentAddress() {
  const [view, query] = location.hash.slice(1).split("?");
  return { view: VIEWS.has(view) ? view : "overview", settings: Object.fromEntries(new URLSearchParams(query)) };
}

// A part of a view that its own controls rebuild, leaving the focus and the scroll where they are.
function changeable(build) {
  const holder = el("div.stack");
  const rebuild = () => holder.replaceChildren(...present([build(currentAddress().settings)]));
  const change = (changes) => {
    const { view, settings } = currentAddress();
    history.replaceState(null, "", address(view, { ...settings, ...changes }));
    rebuild();
    redraw();
  };
  rebuild();
  return [holder, change];
}

function redraw() {
  const main = document.querySelector("main");
  main.setAttribute("aria-busy", "true");
  const latest = drawn
    .then(drawCharts)
    .catch(console.error)
    .then(() => {
      if (drawn === latest && !pending) main.setAttribute("aria-busy", "false");
    });
  drawn = latest;
  return latest;
}

async function show(isFollowing) {
  const { view, settings } = currentAddress();
  const main = document.querySelector("main");
  const asked = location.hash;
  main.setAttribute("aria-busy", "true");
  pending += 1;
  const content = DATA.batch === null ? emptyStoreView() : await VIEWS.get(view)(settings);
  pending -= 1;
  if (asked !== location.hash) return redraw();
  const focused = main.contains(document.activeElement) && document.activeElement.id;
  main.replaceChildren(...present([content]));
  // Stepping from call to call by keyboard stays on the same control.
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  else if (isFollowing) main.focus({ preventScroll: true });
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${["run", "call"].includes(view) ? "runs" : view}` ? "page" : null;
  }
  document.getElementById("tooltip").hidden = true;
  scrollTo(0, 0);
  await redraw();
  main.querySelector("[data-sought]")?.scrollIntoView();
}

function emptyStoreView() {
  const advice = "Record an agent with `rotwatch.record`, or try `rotwatch run quickstart`.";
  return el("section.card", el("h1", "This store holds no runs yet"), el("p", withCode(advice)));
}

function start() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const setTheme = (dark) => {
    root.dataset.theme = dark ? "dark" : "light";
    redraw();
  };
  root.dataset.theme = system.matches ? "dark" : "light";
  system.addEventListener("change", () => setTheme(system.matches));
  document.getElementById("theme").addEventListener("click", () => setTheme(root.dataset.theme !== "dark"));
  addEventListener("resize", redraw);
  addEventListener("hashchange", () => show(true));
  show(false);
}
