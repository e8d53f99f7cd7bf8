// The sortable ranking of a feature set, from the data of reports/pfc/explorer.py.

// Rows are appended on demand, because thousands at once would block the page.
const ROW_BATCH_SIZE = 60;
const ROW_OFFSETS = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, Home: -Infinity, End: Infinity };

const isStrictReversed = (row) => row.strict_pfc > 0 && row.strict_further < 0.5;

const renderNameCell = (row) => [
  createHtml("bdi", {}, row.description),
  row.description === row.feature ? "" : createHtml("code", {}, row.feature),
  row.charts.length ? "" : createHtml("small", { class: "aside" }, " constant: no plots"),
];

// `direction` applies on the first click, and 1 is ascending. `getSortKey` defaults to `row[key]`.
const COLUMNS = [
  { key: "rank", title: "Rank", direction: 1, renderCell: (row) => formatCount(row.rank) },
  { key: "description", title: "Feature", direction: 1, isText: true, renderCell: renderNameCell },
  { key: "pfc", title: "PFC", direction: -1, renderCell: (row) => createHtml("b", {}, formatNats(row.pfc)) },
  { key: "prosodic", title: "Prosodic", direction: -1, renderCell: (row) => (row.prosodic ? "yes" : "no") },
  { key: "family", title: "Family", direction: 1, isText: true, renderCell: (row) => createHtml("bdi", {}, row.family) },
  {
    key: "strict_pfc", title: "Strict", direction: -1,
    renderCell: (row) => (isStrictReversed(row) ? "↓ " : "") + formatNats(row.strict_pfc),
    getSortKey: (row) => (isStrictReversed(row) ? -row.strict_pfc : row.strict_pfc),
  },
  { key: "content_pfc", title: "Content", direction: -1, renderCell: (row) => formatNats(row.content_pfc) },
  { key: "speaker_pfc", title: "Speaker", direction: -1, renderCell: (row) => formatNats(row.speaker_pfc) },
  { key: "f1", title: "F1", direction: -1, renderCell: (row) => formatDecimal(row.f1, 2) },
  {
    key: "rank_high", title: "Rank\u00a0on halves", direction: 1,
    renderCell: (row) => [...new Set([row.rank_low, row.rank_high])].map(formatCount).join("–"),
  },
];

// Missing values come last in both directions.
function sortRows(rows, { key, isText, getSortKey = (row) => row[key] }, direction) {
  const collator = new Intl.Collator("en", { numeric: true });
  return rows.toSorted((firstRow, secondRow) => {
    const [first, second] = [getSortKey(firstRow), getSortKey(secondRow)];
    if (first === null || second === null) return (first === null) - (second === null);
    return direction * (isText ? collator.compare(first, second) : first - second);
  });
}

function describeRow(row) {
  const sentences = [];
  if (row.pfc > 0) {
    sentences.push(
      `With the cut T at ${formatSignificant(row.cut, 3)}, ${formatPercent(row.x1)} of same-prosody pairs are within it ` +
      `(requirement 1), and ${formatPercent(row.x2)} of different-prosody pairs beyond it (requirement 2).`,
    );
    if (row.strict_pfc !== null) {
      sentences.push(`In the strict form, the shares are ${formatPercent(row.strict_x1)} and ${formatPercent(row.strict_x2)}.`);
    }
    if (row.further <= 0.5) sentences.push("Different-prosody pairs are no further apart, so it is not prosodic.");
  }
  if (row.p !== null) sentences.push(`Adjusted for all the features of this set, p = ${formatDecimal(row.p, 3)}.`);
  if (row.missing) sentences.push(`It is missing for ${formatCount(row.missing)} of the utterances.`);
  return sentences.join(" ");
}

function renderDetails(row, layouts) {
  if (!row) return [createHtml("p", { class: "aside" }, "No feature matches this search.")];
  const charts = row.charts.map(([layoutIndex, ...data]) => drawChart(layouts[layoutIndex], ...data));
  return [
    createHtml("h4", {}, `${formatCount(row.rank)}. `, createHtml("bdi", {}, row.description)),
    createHtml("p", {}, describeRow(row)),
    charts.length
      ? createHtml("div", { class: "charts" }, ...charts)
      : createHtml("p", { class: "aside" }, "This feature has fewer than two distinct values, so it has no plots."),
  ];
}

function initializeExplorer(root) {
  const data = JSON.parse(root.querySelector("script").textContent);
  const rows = data.rows.map((cells, rowIndex) => ({
    ...Object.fromEntries(data.columns.map((key, index) => [key, cells[index]])),
    charts: data.charts[rowIndex],
  }));
  const columns = COLUMNS.filter(({ key }) => rows.some((row) => row[key] !== null));
  const [searchBox, scroller, body, details] = ["input", ".tall", "tbody", ".details"].map((selector) => root.querySelector(selector));
  const searchRows = createSearch(rows);
  // The state is kept in the history entry, so that Back restores all of it.
  const state = { query: "", sortIndex: 0, direction: 1, rank: data.initial_rank, ...history.state?.[root.id] };
  let listedRows = [];

  function appendRows(minCount) {
    const end = Math.ceil(minCount / ROW_BATCH_SIZE) * ROW_BATCH_SIZE;
    for (const row of listedRows.slice(body.rows.length, end)) {
      const cells = columns.map(({ isText, renderCell }) => createHtml("td", { class: isText ? "text" : "" }, ...[renderCell(row)].flat()));
      body.append(createHtml("tr", { tabindex: -1, "aria-selected": false }, ...cells));
    }
  }

  // The selected row is the only tab stop among the rows.
  function selectRow(index) {
    const previous = body.querySelector('[aria-selected="true"]');
    if (previous) populateElement(previous, { tabindex: -1, "aria-selected": false }, []);
    appendRows(index + 1);
    const row = listedRows[index];
    if (row) populateElement(body.rows[index], { tabindex: 0, "aria-selected": true }, []);
    details.replaceChildren(...renderDetails(row, data.layouts));
    state.rank = row?.rank;
  }

  function saveState() {
    history.replaceState({ ...history.state, [root.id]: state }, "");
  }

  function updateList(rankToSelect) {
    listedRows = sortRows(searchRows(state.query), columns[state.sortIndex], state.direction);
    root.querySelector(".status").textContent = `${formatCount(listedRows.length)} of ${formatCount(rows.length)} features`;
    const order = state.direction > 0 ? "ascending" : "descending";
    headers.forEach((header, index) => header.setAttribute("aria-sort", index === state.sortIndex ? order : "none"));
    body.replaceChildren();
    const index = Math.max(listedRows.findIndex((row) => row.rank === rankToSelect), 0);
    selectRow(index);
    scroller.scrollTop = index && body.rows[index].offsetTop - scroller.clientHeight / 2;
  }

  // Unless `mustShowDetails`, the page scrolls to the plots only if the list stays in view.
  function activateRow(index, mustShowDetails) {
    selectRow(index);
    saveState();
    body.rows[index].focus({ preventScroll: true });
    body.rows[index].scrollIntoView({ block: "nearest" });
    const totalHeight = details.getBoundingClientRect().bottom - scroller.getBoundingClientRect().top;
    if (mustShowDetails || totalHeight <= innerHeight) details.scrollIntoView({ block: "nearest" });
  }

  const headers = columns.map((column, index) => {
    const header = createHtml("th", { class: column.isText ? "text" : "" }, createHtml("button", {}, column.title));
    header.addEventListener("click", () => {
      state.direction = index === state.sortIndex ? -state.direction : column.direction;
      state.sortIndex = index;
      updateList();
      saveState();
    });
    return header;
  });
  root.querySelector("thead").append(createHtml("tr", {}, ...headers));

  searchBox.addEventListener("input", () => {
    state.query = searchBox.value;
    updateList();
    saveState();
  });
  searchBox.addEventListener("keydown", (event) => {
    if (!listedRows.length || event.isComposing || !["ArrowDown", "Enter"].includes(event.key)) return;
    event.preventDefault();
    activateRow(0, event.key === "Enter");
  });
  body.addEventListener("click", (event) => {
    const index = event.target.closest("tr")?.sectionRowIndex;
    if (index !== undefined) activateRow(index, true);
  });
  body.addEventListener("keydown", (event) => {
    const isActivation = event.key === "Enter" || event.key === " ";
    if (event.altKey || !(isActivation || event.key in ROW_OFFSETS)) return;
    event.preventDefault();
    const index = event.target.sectionRowIndex + (ROW_OFFSETS[event.key] ?? 0);
    activateRow(Math.min(Math.max(index, 0), listedRows.length - 1), isActivation);
  });
  scroller.addEventListener("scroll", () => {
    if (scroller.scrollTop + 2 * scroller.clientHeight > scroller.scrollHeight) appendRows(body.rows.length + 1);
  });
  searchBox.value = state.query;
  updateList(state.rank);
}

document.querySelectorAll(".explorer").forEach(initializeExplorer);
