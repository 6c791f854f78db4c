// Matching of the names of tokenizers, runs and trials against the text in the filter box.

const queryAll = (selector, root = document) => [...root.querySelectorAll(selector)];
const filterInput = document.getElementById("filter");
const allNames = [...new Set(queryAll("tr[data-name]").map((row) => row.dataset.name))];
const MAX_LISTED_NAME_COUNT = 6;
let filterPredicates = [];

/** Return the predicate for one lowercase term. A complete name matches only itself, unless it ends in `*`. */
function compileTerm(term) {
  if (allNames.some((name) => name.toLowerCase() === term)) return (name) => name === term;
  const substring = term.replace(/^\*+|\*+$/g, "");
  return (name) => name.includes(substring);
}

function passesFilter(name) {
  if (!name || !filterPredicates.length) return true;
  return filterPredicates.some((predicate) => predicate(name.toLowerCase()));
}

function formatNames(names) {
  const ellipsis = names.length > MAX_LISTED_NAME_COUNT ? ", …" : "";
  return names.slice(0, MAX_LISTED_NAME_COUNT).join(", ") + ellipsis;
}

/** Read the filter box and describe the result. A filter that matches no name hides nothing. */
function updateFilter() {
  const terms = filterInput.value.toLowerCase().split(",").map((term) => term.trim()).filter(Boolean);
  filterPredicates = terms.map(compileTerm);
  const matches = allNames.filter(passesFilter);
  const status = document.getElementById("filter-status");
  status.hidden = !terms.length;
  status.classList.toggle("warning", !matches.length);
  if (!matches.length) {
    filterPredicates = [];
    status.textContent = `No name matches, so everything is shown. The names are ${formatNames(allNames)}`;
    return;
  }
  status.textContent = `Showing ${matches.length} of ${allNames.length}: ${formatNames(matches)}.`;
  const isPrefixOfHiddenName = (term) => allNames.some((name) => !passesFilter(name) && name.toLowerCase().startsWith(term));
  const prefix = terms.find(isPrefixOfHiddenName);
  if (prefix) status.textContent += ` Type ${prefix}* to include longer names.`;
}
