// Panels: selection of views, lazy drawing, saving, and the event handlers of the page.

const panels = queryAll(".panel");
const panelsInViewport = new Set();
const drawPromises = new Map();
const subjectMenus = queryAll("select:has([data-subject])");
const getCurrentView = (panel) => panel.querySelector(".view:not([hidden])");

function showNoMatchMessage(panel, isShown) {
  panel.querySelector(".no-match").hidden = !isShown;
}

async function drawPanel(panel) {
  const frame = panel.querySelector(".frame");
  const figure = readFigure(getCurrentView(panel));
  frame.hidden = !figure?.data.length;
  if (figure) showNoMatchMessage(panel, frame.hidden);
  for (const button of queryAll("[data-save=svg], [data-save=png]", panel)) button.disabled = frame.hidden;
  if (!frame.hidden) await drawFigure(frame.firstElementChild, figure);
  panel.dataset.drawn = "";
}

/** Draw a panel's figure unless it is current. Drawing only panels in the viewport keeps a large page fast. */
function ensureDrawn(panel) {
  if (panel.querySelector(".frame") && !drawPromises.has(panel)) drawPromises.set(panel, drawPanel(panel));
  return drawPromises.get(panel);
}

/** Show the view that the panel's menu selects, with the current filter applied. */
function updatePanel(panel) {
  const selectedIndex = panel.querySelector("select")?.selectedIndex ?? 0;
  queryAll(".view", panel).forEach((view, index) => (view.hidden = index !== selectedIndex));
  const table = getCurrentView(panel).querySelector("table");
  showNoMatchMessage(panel, table ? !updateTable(table) : false);
  drawPromises.delete(panel);
  delete panel.dataset.drawn;
  if (panelsInViewport.has(panel)) ensureDrawn(panel);
}

/** Select `subject` in every menu of tokenizers, so that adjacent panels never show different ones. */
function selectSubject(subject) {
  for (const menu of subjectMenus) {
    if (menu.selectedOptions[0].dataset.subject === subject) continue;
    menu.selectedIndex = [...menu.options].findIndex((option) => option.dataset.subject === subject);
    updatePanel(menu.closest(".panel"));
  }
}

function handleViewChange(panel) {
  const subject = panel.querySelector("select").selectedOptions[0].dataset.subject;
  updatePanel(panel);
  if (subject) selectSubject(subject);
}

function applyFilter() {
  updateFilter();
  if (subjectMenus.length) {
    const options = [...subjectMenus[0].selectedOptions, ...subjectMenus[0].options];
    const subject = options.map((option) => option.dataset.subject).find(passesFilter);
    if (subject) selectSubject(subject);
  }
  panels.forEach(updatePanel);
}

/** Return the data URL of a panel's figure. `view` is a label of its menu; `options` are those of Plotly.toImage. */
async function figureImage(id, { view, ...options } = {}) {
  const panel = document.getElementById(id);
  const menu = panel.querySelector("select");
  if (view && menu) {
    if (![...menu.options].some((option) => option.value === view)) throw new Error(`${id} has no view '${view}'`);
    menu.value = view;
    handleViewChange(panel);
  }
  await ensureDrawn(panel);
  const plot = panel.querySelector(".frame:not([hidden]) .plot");
  if (!plot) throw new Error(`The current view of ${id} has no figure`);
  const size = { width: Math.max(plot.clientWidth, 640), height: plot.clientHeight };
  return Plotly.toImage(plot, { format: "png", scale: options.format === "svg" ? 1 : 2, ...size, ...options });
}

async function savePanel(panel, format) {
  const link = document.createElement("a");
  const viewLabel = panel.querySelector("select")?.value ?? "";
  const stem = `${panel.id} ${viewLabel}`.trim().replace(/[^\w.]+/g, "-");
  link.download = `${stem}.${format}`;
  if (format === "csv") {
    const text = formatCsv(getCurrentView(panel).querySelector("table"));
    link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  } else {
    link.href = await figureImage(panel.id, { format });
  }
  link.click();
}

// The filter is stored in the history entry, so that Back and Reload restore the box and the page together.
function storeFilter() {
  history.replaceState({ filter: filterInput.value }, "");
}

const viewportObserver = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) panelsInViewport.add(target);
      else panelsInViewport.delete(target);
    }
    panelsInViewport.forEach(ensureDrawn);
  },
  { rootMargin: "50px" },
);
for (const panel of panels) {
  viewportObserver.observe(panel);
  panel.addEventListener("change", () => handleViewChange(panel));
  panel.addEventListener("click", ({ target }) => {
    if (target.closest("th:has(button)")) sortTable(target.closest("th"));
    if (target.dataset.save) savePanel(panel, target.dataset.save);
  });
}
filterInput.addEventListener("input", () => {
  applyFilter();
  storeFilter();
});
addEventListener("hashchange", storeFilter);
addEventListener("pageshow", () => {
  filterInput.value = history.state?.filter ?? "";
  applyFilter();
});
