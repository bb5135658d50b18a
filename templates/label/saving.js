// Each item has `saved`, which the server says is on the disk, and `now`, which the person chose.
const sheet = { items: [], tasks: [], version: "", data: null, problem: "", beside: "", expected: null, isFirst: false, trouble: null };
// Answers that were on the disk and have gone from it, by their items' keys.
const lost = new Map();
// Items that have left the data while an answer was on its way.
let leaving = [];
const MOST_AT_ONCE = 20;
let isSaving = false, retry = null;

const tasksOf = (item) => item.tasks.map((at) => sheet.tasks[at]);
const isSame = (first, second) => JSON.stringify(first) === JSON.stringify(second);
const unsaved = () => [...sheet.items, ...leaving].filter((item) => item.now !== item.saved && !isSame(item.now, item.saved));
const hasLabel = (item, answer, at) => answer.values[at] === settings.unlabellable || tasksOf(item)[at].labels.includes(answer.values[at]);
const isLabelled = (item, answer) => item.tasks.every((_, at) => hasLabel(item, answer, at));

async function post(route, body, seconds) {
  let response, text;
  try {
    response = await fetch(route + location.search, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
      signal: seconds ? AbortSignal.timeout(1000 * seconds) : null,
    });
    text = await response.text();
  } catch {
    throw new Error(
      "The server is not answering. If it has stopped, run the same command again and open " +
      "the new address: it goes on after the last saved answer.");
  }
  if (response.status === 403) throw new Error(`The server was started again. ${text}`);
  if (!response.ok) throw new Error(text);
  return JSON.parse(text);
}

function change(item, fields) {
  item.now = { ...item.now, ...fields };
  sync();
}

// One request at a time, with whatever has changed since the last one.
async function sync() {
  if (isSaving) return;
  isSaving = true;
  clearTimeout(retry);
  const batch = unsaved().slice(0, MOST_AT_ONCE);
  const changes = batch.map((item) => ({ key: item.key, was: item.saved, now: item.now }));
  let isChanged = false;
  try {
    const reply = await post("answers", { version: sheet.version, changes }, sheet.version ? 8 : 0);
    batch.forEach((item, at) => {
      if (!reply.refused.includes(item.key)) item.saved = changes[at].now;
    });
    isChanged = Boolean(reply.items);
    if (isChanged) takeItems(reply);
    Object.assign(sheet, { version: reply.version, beside: reply.beside ?? sheet.beside, trouble: null });
  } catch (error) {
    sheet.trouble = error.message;
    retry = setTimeout(sync, 2000);
  }
  isSaving = false;
  afterSync(isChanged);
  if (!sheet.trouble && unsaved().length) sync();
}

// The disk wins, but for what is still on its way there.
function takeItems({ items, tasks, refused, expected, isFirst, data, problem }) {
  const known = new Map(sheet.items.map((item) => [item.key, item])), onTheirWay = unsaved();
  const isOtherData = sheet.data !== null && data !== sheet.data;
  // A new class goes last, so that no key changes its meaning under the person's fingers.
  sheet.tasks = tasks.map((task) => {
    const before = task.isScale ? [] : sheet.tasks.find((one) => one.name === task.name)?.labels ?? [];
    return { ...task, labels: [...new Set([...before.filter((label) => task.labels.includes(label)), ...task.labels])] };
  });
  sheet.items = items.map(({ answer, ...item }) => {
    const old = known.get(item.key);
    const isOnItsWay = old && !isSame(old.now, old.saved) && !refused.includes(item.key);
    return { ...item, saved: isOnItsWay ? old.saved : answer, now: isOnItsWay ? old.now : answer };
  });
  Object.assign(sheet, { expected, isFirst, data, problem });
  const current = new Map(sheet.items.map((item) => [item.key, item]));
  leaving = onTheirWay.filter((item) => !current.has(item.key) && !refused.includes(item.key));
  for (const [key, old] of isOtherData ? [] : known) {
    const values = current.get(key)?.saved.values ?? [];
    const isGone = (_, at) => hasLabel(old, old.saved, at) && !values[at];
    if (old.tasks.some(isGone) && (current.has(key) || settings.mode !== "settle")) lost.set(key, old.saved);
  }
  for (const [key] of lost) {
    if (current.has(key) && isLabelled(current.get(key), current.get(key).saved)) lost.delete(key);
  }
  if (lost.size) {
    notify(`${settings.sheet} was changed elsewhere, and no longer has ${count(lost.size, "answer")} of yours.`);
  } else if (refused.length) {
    notify(
      `Your last answer was not saved: that item has changed in another tab or in ${settings.sheet}, ` +
      "and what is there was kept. Go back to change it.");
  } else if (problem) {
    notify(`${problem} Your answers are still saved.`);
  } else if (isOtherData) {
    const nGone = [...known.keys()].filter((key) => !current.has(key)).length;
    const gone = nGone ? ` It lacks ${count(nGone, "item")} of yours, whose answers stay in ${settings.sheet}.` : "";
    notify(`The data has changed, and the page goes on with it as it now is.${gone}`);
  }
}

const restorable = () => sheet.items.filter((item) => lost.get(item.key)?.values.length === item.tasks.length);

function notify(text) {
  byId("notice-text").textContent = text;
  byId("notice").hidden = !text;
  byId("restore").hidden = !restorable().length;
}

function showSaving() {
  const nUnsaved = unsaved().length;
  const nSaved = sheet.items.filter((item) => item.tasks.some((_, at) => hasLabel(item, item.saved, at))).length;
  const isStuck = Boolean(sheet.trouble && nUnsaved);
  byId("saved").textContent = `${number(nSaved)} saved${isStuck ? `, ${number(nUnsaved)} not saved` : ""}`;
  byId("saved").className = isStuck ? "fail" : "";
  // With --until-pass, the bar is for the whole way.
  byId("progress").max = Math.max(sheet.items.length, (settings.untilPass && sheet.expected) || 1);
  byId("progress").value = sheet.items.filter((item) => item.saved.skipped || isLabelled(item, item.saved)).length;
  byId("trouble").hidden = !sheet.trouble;
  const title = isStuck ? `${count(nUnsaved, "answer")} not saved.` : place.key === null ? "" : "Labelling is paused.";
  // Set only when it changes, or a screen reader would read it out at each retry.
  for (const [id, text] of [["trouble-title", title], ["trouble-text", sheet.trouble ?? ""]]) {
    if (byId(id).textContent !== text) byId(id).textContent = text;
  }
  byId("dock").inert = Boolean(sheet.trouble);
}

onPress(byId("retry"), sync);
onPress(byId("dismiss"), () => {
  lost.clear();
  notify("");
});
onPress(byId("restore"), () => {
  for (const item of restorable()) {
    const old = lost.get(item.key);
    const values = item.now.values.map((value, at) => value ?? (hasLabel(item, old, at) ? old.values[at] : null));
    item.now = { ...item.now, values, note: item.now.note || old.note.slice(0, settings.longestNote) };
    lost.delete(item.key);
  }
  notify("");
  sync();
  moveOn();
});
addEventListener("focus", sync);
// A verdict must not outlast the data or the answers that it is about.
setInterval(() => place.key === null && !document.hidden && !sheet.trouble && sync(), 2000);
addEventListener("beforeunload", (event) => unsaved().length && event.preventDefault());
