// Sorting, ranking and CSV export. Ranking and export use only the rows that pass the filter.

const getVisibleRows = (table) => [...table.tBodies[0].rows].filter((row) => !row.hidden);
const getValue = (cell) => Number(cell.dataset.value);
const getText = (cell) => (cell.firstChild?.nodeType === Node.TEXT_NODE ? cell.firstChild.data : "");
const comparisonsByCell = new WeakMap();

function createSmallText(text, className = "") {
  return Object.assign(document.createElement("small"), { textContent: text, className });
}

function sortTable(heading) {
  const isNumeric = "direction" in heading.dataset;
  const initialOrder = isNumeric && heading.dataset.direction !== "-1" ? "descending" : "ascending";
  const order = { ascending: "descending", descending: "ascending" }[heading.ariaSort] ?? initialOrder;
  const sign = order === "ascending" ? 1 : -1;
  const getKey = isNumeric ? getValue : (cell) => getText(cell) || NaN;
  const compare = isNumeric ? (a, b) => a - b : new Intl.Collator(undefined, { numeric: true }).compare;
  const body = heading.closest("table").tBodies[0];
  const items = [...body.rows].map((row) => ({ row, key: getKey(row.cells[heading.cellIndex]) }));
  // Empty and undefined cells are last in both orders.
  items.sort((a, b) => Number.isNaN(a.key) - Number.isNaN(b.key) || sign * compare(a.key, b.key) || 0);
  body.append(...items.map(({ row }) => row));
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
}

/** Return `cell` minus `bestCell`. `isSignificant` is undefined if the benchmark did not test the pair. */
function compareCells(cell, bestCell) {
  const tests = JSON.parse(cell.dataset.tests ?? "{}");
  const [low, high, isSignificant] = tests[bestCell.parentElement.dataset.index] ?? [];
  const value = getValue(cell) - getValue(bestCell);
  const isTie = value === 0 || isSignificant === false;
  const verdict = isTie ? "tie: not significant" : isSignificant ? "significant" : "not tested";
  return { value, low, high, isTie, verdict };
}

/** Format a difference with its sign. `format` is the Python format of the metric, such as ".1f". */
function formatDifference(value, { scale, format }) {
  const decimalCount = Number(format.match(/\.(\d)f/)?.[1] ?? NaN);
  const precision = Number.isNaN(decimalCount)
    ? { maximumSignificantDigits: 3 }
    : { minimumFractionDigits: decimalCount, maximumFractionDigits: decimalCount };
  return (scale * value).toLocaleString("en-US", { signDisplay: "exceptZero", ...precision }).replace("-", "−");
}

function showDifference(cell, comparison, ranking) {
  const { value, low, high, isTie, verdict } = comparison;
  cell.append(`${formatDifference(value, ranking)} ${ranking.unit}`);
  cell.append(createSmallText(verdict, isTie ? "verdict tie-verdict" : "verdict"));
  if (low < high) cell.append(createSmallText(`${formatDifference(low, ranking)} to ${formatDifference(high, ranking)}`));
  comparisonsByCell.set(cell, comparison);
}

/** Mark the best visible cell of a column and its ties, and fill the column of differences if one follows. */
function rankColumn(heading) {
  const cells = getVisibleRows(heading.closest("table")).map((row) => row.cells[heading.cellIndex]);
  const differenceHeading = heading.nextElementSibling?.matches(".difference") && heading.nextElementSibling;
  for (const cell of cells) {
    cell.classList.remove("best", "tie");
    cell.removeAttribute("title");
    if (differenceHeading) {
      cell.nextElementSibling.replaceChildren();
      comparisonsByCell.delete(cell.nextElementSibling);
    }
  }
  const rankedCells = cells.filter((cell) => Number.isFinite(getValue(cell)));
  const getIndex = (cell) => Number(cell.parentElement.dataset.index);
  rankedCells.sort((a, b) => heading.dataset.direction * (getValue(b) - getValue(a)) || getIndex(a) - getIndex(b));
  const [bestCell, ...otherCells] = rankedCells;
  const bestName = otherCells.length ? getText(bestCell.parentElement.cells[0]) : "";
  if (differenceHeading) {
    differenceHeading.dataset.name = bestName ? `Difference from ${bestName}` : "Difference";
    differenceHeading.replaceChildren(differenceHeading.dataset.name, createSmallText("with its 95% interval"));
  }
  if (!otherCells.length) return;
  bestCell.classList.add("best");
  if (differenceHeading) bestCell.nextElementSibling.append("reference");
  const ranking = JSON.parse(heading.dataset.ranking);
  for (const cell of otherCells) {
    const comparison = compareCells(cell, bestCell);
    if (comparison.isTie) for (const tiedCell of [cell, bestCell]) tiedCell.classList.add("tie");
    if (comparison.value === 0) cell.classList.add("best");
    cell.title = `${formatDifference(comparison.value, ranking)} ${ranking.unit} from ${bestName}; ${comparison.verdict}`;
    if (differenceHeading) showDifference(cell.nextElementSibling, comparison, ranking);
  }
}

/** Hide the rows that do not pass the filter and rank the others. Return whether any row is visible. */
function updateTable(table) {
  for (const row of table.tBodies[0].rows) row.hidden = !passesFilter(row.dataset.name);
  queryAll("th[data-ranking]", table).forEach(rankColumn);
  return getVisibleRows(table).length > 0;
}

function formatCsvField(value) {
  if (typeof value !== "string") return Number.isFinite(value) ? String(Number(value.toPrecision(12))) : "";
  // A spreadsheet evaluates text that starts with one of these characters.
  const text = /^[=+\-@\t\r]/.test(value) && Number.isNaN(Number(value)) ? `'${value}` : value;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** Return the CSV columns for the column of `heading`, each as its name followed by its values. */
function getCsvColumns(heading, rows) {
  const cells = rows.map((row) => row.cells[heading.cellIndex]);
  const name = heading.dataset.name;
  if (heading.matches(".difference")) {
    const suffixes = { value: "", low: " low", high: " high", verdict: " significance" };
    return Object.entries(suffixes).map(([key, suffix]) => [name + suffix, ...cells.map((cell) => comparisonsByCell.get(cell)?.[key])]);
  }
  const columns = [[name, ...cells.map((cell) => ("value" in cell.dataset ? getValue(cell) : getText(cell)))]];
  if (cells.some((cell) => "low" in cell.dataset)) {
    for (const bound of ["low", "high"]) columns.push([`${name} ${bound}`, ...cells.map((cell) => Number(cell.dataset[bound]))]);
  }
  return columns;
}

function formatCsv(table) {
  const rows = getVisibleRows(table);
  const columns = [...table.tHead.rows[0].cells].flatMap((heading) => getCsvColumns(heading, rows));
  const lines = columns[0].map((_, lineIndex) => columns.map((column) => formatCsvField(column[lineIndex])).join(","));
  return `${lines.join("\n")}\n`;
}
