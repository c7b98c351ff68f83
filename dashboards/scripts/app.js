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
const THEME_KEY = "rotwatch-theme";
// How far each entry of the browser's history was scrolled when it was left.
const scrolls = new Map();
let entry = null;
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

function changeAddress(changes) {
  const { view, settings } = currentAddress();
  history.replaceState(history.state, "", address(view, { ...settings, ...changes }));
}

// A part of a view that its own controls rebuild, leaving the focus and the scroll where they are.
function changeable(build) {
  const holder = el("div.stack");
  const rebuild = () => holder.replaceChildren(...present([build(currentAddress().settings, change)]));
  const change = (changes) => {
    const focused = document.activeElement.id;
    changeAddress(changes);
    rebuild();
    document.getElementById(focused)?.focus({ preventScroll: true });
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

function scrollers() {
  return [document.scrollingElement, ...document.querySelectorAll(".pane")];
}

async function show() {
  const { view, settings } = currentAddress();
  const main = document.querySelector("main");
  const [asked, left, focused] = [location.hash, entry, document.activeElement.id];
  scrolls.set(
    left,
    scrollers().map((node) => node.scrollTop),
  );
  entry = history.state ?? Math.random();
  history.replaceState(entry, "");
  main.setAttribute("aria-busy", "true");
  pending += 1;
  const content = DATA.batch === null ? emptyStoreView() : await VIEWS.get(view)(settings);
  pending -= 1;
  if (asked !== location.hash) return redraw();
  // A run's two panes stay in place from one call to the next.
  if (content !== main.firstChild) main.replaceChildren(...present([content]));
  if (left !== null) (document.getElementById(focused) ?? scrollers()[1] ?? main).focus({ preventScroll: true });
  for (const link of document.querySelectorAll(".bar nav a")) {
    link.ariaCurrent = link.hash === `#${["run", "call"].includes(view) ? "runs" : view}` ? "page" : null;
  }
  document.getElementById("tooltip").hidden = true;
  const place = () => {
    const tops = scrolls.get(entry);
    scrollers().forEach((node, index) => (node.scrollTop = tops?.[index] ?? 0));
    if (!tops) main.querySelector("[data-sought]")?.scrollIntoView();
    revealChosenCall();
  };
  place();
  const isStillToGrow = main.querySelector(".chart:empty") !== null;
  await redraw();
  if (isStillToGrow && asked === location.hash) place();
}

function emptyStoreView() {
  const advice = "Record an agent with `rotwatch.record`, or try `rotwatch run quickstart`.";
  return el("section.card", el("h1", "This store holds no runs yet"), el("p", withCode(advice)));
}

// A page in a sandboxed frame, as some CI systems show it, may keep nothing.
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function start() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const usual = () => (system.matches ? "dark" : "light");
  const setTheme = (theme) => {
    root.dataset.theme = theme;
    withStorage((storage) => (theme === usual() ? storage.removeItem(THEME_KEY) : storage.setItem(THEME_KEY, theme)));
    redraw();
  };
  root.dataset.theme = withStorage((storage) => storage.getItem(THEME_KEY)) ?? usual();
  system.addEventListener("change", () => setTheme(usual()));
  document.getElementById("theme").onclick = () => setTheme(root.dataset.theme === "dark" ? "light" : "dark");
  history.scrollRestoration = "manual";
  addEventListener("resize", redraw);
  addEventListener("toggle", redraw, true);
  addEventListener("hashchange", show);
  addEventListener("keydown", onKey);
  show();
}
