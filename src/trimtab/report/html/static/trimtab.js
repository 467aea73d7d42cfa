// Search in one table, and in all the tables of a page. All else works without this script.

const MOST_ADDED = 500;
const MOST_QUOTED = 10; // Rows of each table, where several tables answer.
const [EXACT, EXACT_ELSEWHERE, PARTLY] = [1, 2, 4]; // Ranks; see `rank`.
const entriesOfListing = new WeakMap();
const number = (count) => count.toLocaleString("en");
const fieldsOf = (row) => [...row.querySelectorAll("td:not(.extra) > :is(bdi, small)")];
const blankRow = (listing) => listing.querySelector(":scope > template").content.firstElementChild;
const tableOf = (listing) => listing.querySelector(":scope > .scroll > table");

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function unpack(field) {
  const bytes = Uint8Array.from(atob(field), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

// Every row of a table. Those that the page shows have their `row`.
async function readEntries(listing) {
  const entry = (texts, row) => ({ texts, row, all: texts.join(" ").toLowerCase() });
  const shown = [...tableOf(listing).tBodies[0].rows].map((row) =>
    entry(fieldsOf(row).map((field) => field.textContent), row),
  );
  const fields = await Promise.all(listing.dataset.packed?.split(" ").map(unpack) ?? []);
  return shown.concat((fields[0] ?? []).map((_, at) => entry(fields.map((field) => field[at]))));
}

function entriesOf(listing) {
  if (!entriesOfListing.has(listing)) entriesOfListing.set(listing, readEntries(listing));
  return entriesOfListing.get(listing);
}

// A very large page keeps only the start of each id.
const shortId = (word) => (/^[0-9a-f]{8}-[0-9a-f]{4}-/.test(word) ? `${word.slice(0, 13)}…` : word);

// Lower is better: the row's own name or id, in the same case and in any; another name in the
// row; a name without its domain, or one word of the query; any other match.
function rank(own, others, query, words) {
  if (own.includes(query)) return 0;
  const lower = query.toLowerCase();
  const isQuery = (name) => [lower, shortId(lower)].includes(name.toLowerCase());
  if (own.some(isQuery)) return EXACT;
  if (others.some(isQuery)) return EXACT_ELSEWHERE;
  const isWord = (name) => words.includes(name) || words.includes(name.split(".")[0]);
  if (own.some((name) => isWord(name.toLowerCase()))) return 3;
  return others.some((name) => isWord(name.toLowerCase())) ? 3.5 : PARTLY;
}

// The entries that hold every word, the best first.
async function matches(listing, query) {
  const words = query.toLowerCase().split(/\s+/);
  const forms = words.map((word) => [word, shortId(word)]);
  const cells = fieldsOf(blankRow(listing)).map((field) => field.closest("td.name"));
  const first = cells.find(Boolean);
  return (await entriesOf(listing))
    .filter(({ all }) => forms.every(([word, short]) => all.includes(word) || all.includes(short)))
    .map((entry) => {
      const own = entry.texts.filter((_, at) => cells[at] === first);
      const others = entry.texts.filter((_, at) => cells[at] && cells[at] !== first);
      return { ...entry, rank: rank(own, others, query, words) };
    })
    .sort((one, other) => one.rank - other.rank);
}

function newRow(listing, texts) {
  const row = blankRow(listing).cloneNode(true);
  fieldsOf(row).forEach((field, at) => ((field.firstElementChild ?? field).textContent = texts[at]));
  for (const link of row.querySelectorAll("a")) {
    const id = link.href.endsWith("/guests/") && link.closest("td").querySelector("small")?.textContent;
    link.href += encodeURIComponent(id || link.textContent);
  }
  row.classList.add("added");
  return row;
}

// The matches in each of these tables. The table with the best match comes first.
async function matchesIn(listings, query) {
  const each = listings.map(async (listing) => ({ listing, found: await matches(listing, query) }));
  return (await Promise.all(each))
    .filter(({ found }) => found.length)
    .sort((one, other) => one.found[0].rank - other.found[0].rank);
}

// A heading and a small table with the best rows of another table.
function quotation({ listing, found }) {
  const rows = found.slice(0, MOST_QUOTED).map(({ texts }) => newRow(listing, texts));
  const table = element("table", {}, tableOf(listing).tHead.cloneNode(true), element("tbody", {}, ...rows));
  table.querySelectorAll(".extra").forEach((cell) => cell.remove());
  const count = found.length > rows.length ? `the first ${rows.length} of ` : "";
  const note = element("small", {}, `${count}${number(found.length)} found`);
  const heading = element("h3", {}, `Among the ${listing.dataset.noun} `, note);
  return element("div", {}, heading, element("div", { className: "scroll", tabIndex: 0 }, table));
}

const everyListing = () => [...document.querySelectorAll(".listing")];
const notSearched = (count) => (count ? `; ${number(count)} more were not searched` : "");

async function searchTable(listing, input) {
  const query = input.value.trim();
  const entries = await entriesOf(listing);
  const found = query ? await matches(listing, query) : entries.filter(({ row }) => row);
  // What was asked for may be in another table, such as a guest that does not move.
  const best = found[0]?.rank ?? Infinity;
  const others = query && best > EXACT_ELSEWHERE ? everyListing().filter((each) => each !== listing) : [];
  const elsewhere = (await matchesIn(others, query)).filter((each) => each.found[0].rank < best);
  if (query !== input.value.trim()) return; // A later search has begun.
  let added = 0;
  const kept = found.filter(({ row }) => row || added++ < MOST_ADDED);
  tableOf(listing).tBodies[0].replaceChildren(...kept.map(({ row, texts }) => row ?? newRow(listing, texts)));
  listing.querySelector(".found").replaceChildren(...elsewhere.map(quotation));
  let status = `${number(found.length)} of ${number(entries.length)} match`;
  if (kept.length < found.length) status += `; ${number(kept.length)} are shown`;
  status += notSearched(Number(listing.dataset.leftOut));
  if (elsewhere.length) status += "; another table has a better match";
  listing.querySelector("[role=status]").textContent = query ? status : "";
}

async function searchPage(box, input) {
  const query = input.value.trim();
  const results = query ? await matchesIn(everyListing(), query) : [];
  if (query !== input.value.trim()) return;
  box.querySelector(".found").replaceChildren(...results.map(quotation));
  const count = results.reduce((sum, { found }) => sum + found.length, 0);
  const leftOut = everyListing().reduce((sum, listing) => sum + Number(listing.dataset.leftOut), 0);
  const status = `${number(count)} found${notSearched(leftOut)}`;
  box.querySelector("[role=status]").textContent = query ? status : "";
}

// On the document, so that a table which arrives later can be searched too.
document.addEventListener("input", ({ target }) => {
  if (target.matches(".listing > .search input")) searchTable(target.closest(".listing"), target);
  if (target.matches("#find > .search input")) searchPage(target.closest("#find"), target);
});
document.documentElement.classList.add("scripted");
