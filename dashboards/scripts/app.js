// Shows the view that the address names. All state is in the address, so any link can be shared.

const DATA = JSON.parse(document.getElementById("data").textContent);
const RUNS = new Map(DATA.runs?.map((run) => [run.run_id, run]));
const DETAILS = new Map(DATA.details?.map((detail) => [detail.run_id, detail]));
const VIEWS = new Map([["overview", overviewView], ["trend", trendView], ["runs", runsView], ["run", runView]]);
let drawn = Promise.resolve();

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
  const latest = drawn.then(drawCharts).catch(console.error).then(() => {
    if (drawn === latest) main.setAttribute("aria-busy", "false");
  });
  drawn = latest;
  return latest;
}

async function show() {
  const { view, settings } = currentAddress();
  const main = document.querySelector("main");
  main.replaceChildren(...present([DATA.batch === null ? emptyStoreView() : VIEWS.get(view)(settings)]));
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${view === "run" ? "runs" : view}` ? "page" : null;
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
  setTheme(system.matches);
  system.addEventListener("change", () => setTheme(system.matches));
  document.getElementById("theme").addEventListener("click", () => setTheme(root.dataset.theme !== "dark"));
  addEventListener("resize", redraw);
  addEventListener("hashchange", () => {
    show();
    document.querySelector("main").focus({ preventScroll: true });
  });
  show();
}
