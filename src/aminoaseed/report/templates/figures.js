// Drawing of Plotly figures.

const parseJson = (element) => JSON.parse(element.textContent);
const plotTemplate = parseJson(document.getElementById("plot-template"));
// The buttons are listed explicitly, because Plotly's default toolbar offers to upload the figure.
const plotConfig = {
  modeBarButtons: [["orbitRotation", "zoom3d", "pan3d", "resetCameraLastSave3d"]],
  showSendToCloud: false,
  displaylogo: false,
  responsive: true,
  scrollZoom: false,
};
const DEFAULT_PLOT_HEIGHT = 340;
const RANKING_AXIS_HEIGHT = 90;
// On a touch screen, dragging a 2D figure must scroll the page and not zoom the figure.
if (matchMedia("(pointer: coarse)").matches) plotTemplate.layout.dragmode = false;

/** Remove from a ranking trace the points whose `ids` do not pass the filter. */
function removeFilteredPoints(trace) {
  if (!trace.ids) return trace;
  const mask = trace.ids.map(passesFilter);
  for (const attributes of [trace, trace.marker, trace.error_x ?? {}]) {
    for (const [key, values] of Object.entries(attributes)) {
      if (Array.isArray(values)) attributes[key] = values.filter((_, index) => mask[index]);
    }
  }
  return trace;
}

/** Return the `data` and `layout` of a view's figure without the traces and points that the filter removes. */
function readFigure(view) {
  const script = view.querySelector(".figure");
  if (!script) return null;
  const { data, layout } = parseJson(script);
  const traces = data.filter((trace) => passesFilter(trace.legendgroup)).map(removeFilteredPoints);
  return { data: traces.filter((trace) => trace.ids?.length !== 0), layout };
}

async function drawFigure(plot, { data, layout }) {
  const { rowHeight, maxLegendItemCount } = layout.meta ?? {};
  let height = DEFAULT_PLOT_HEIGHT;
  if (rowHeight) height = RANKING_AXIS_HEIGHT + rowHeight * new Set(data.flatMap((trace) => trace.y)).size;
  plot.style.height = `${height}px`;
  if (maxLegendItemCount) {
    layout.showlegend ??= data.filter((trace) => trace.showlegend !== false).length <= maxLegendItemCount;
  }
  // A 3D figure is updated in place, because a browser grants only a few WebGL contexts.
  const render = layout.scene ? Plotly.react : Plotly.newPlot;
  const config = { ...plotConfig, displayModeBar: layout.scene ? "hover" : false };
  await render(plot, data, { ...layout, template: plotTemplate }, config);
  // A legend of long names must not reduce the plotting area.
  const legendHeight = plot.querySelector(".legend .bg")?.getBBox().height;
  if (legendHeight && !layout.scene) {
    plot.style.height = `${height + legendHeight}px`;
    await Plotly.relayout(plot, { autosize: true });
  }
}
