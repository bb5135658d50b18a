// `key` is null once no item is open. `ticked` is a multi-label item's set until it is confirmed.
const place = { key: null, question: 0, ticked: new Set(), isRevising: false, match: 0 };
// Skipped items that the person asked to see again.
const revisiting = new Set();
const MOST_KEYS = 9, LONG_TEXT = 400;
const search = byId("search"), note = byId("note");

const position = () => sheet.items.findIndex((item) => item.key === place.key);
const currentItem = () => sheet.items[position()];
const isOpen = (item) => !isLabelled(item, item.now) && (!item.now.skipped || revisiting.has(item.key));
const isSet = (item) => settings.areSets && item.tasks.length > 1 && !item.others;

function goTo(item, question) {
  const firstOpen = item?.tasks.findIndex((_, at) => !hasLabel(item, item.now, at));
  Object.assign(place, {
    key: item?.key ?? null,
    question: item && isSet(item) ? 0 : question ?? Math.max(firstOpen, 0),
    ticked: new Set([...(item?.tasks.keys() ?? [])].filter((at) => item.now.values[at] === tasksOf(item)[at].labels[1])),
    isRevising: Boolean(item) && !isOpen(item),
  });
  byId("labelling").hidden = !item;
  byId("ending").hidden = Boolean(item);
  if (item) showItem(item);
  else reachEnd();
  scrollTo(0, 0);
}

function moveOn() {
  const at = position();
  goTo(sheet.items.slice(at + 1).find(isOpen) ?? sheet.items.find(isOpen));
}

function afterSync(isChanged) {
  const item = currentItem();
  if (item && isChanged && !isOpen(item) && !place.isRevising) moveOn();
  else if (item && isChanged) showItem(item);
  else if (!item && isChanged) moveOn();
  else if (!item && sheet.version) reachEnd();
  showSaving();
}

function choose(question, at) {
  const item = currentItem();
  if (isSet(item)) {
    if (!place.ticked.delete(at)) place.ticked.add(at);
    return showQuestions(item, true);
  }
  const values = item.now.values.with(question, tasksOf(item)[question].labels[at]);
  const open = [...values.keys()].filter((one) => !hasLabel(item, { values }, one));
  change(item, { values, skipped: item.now.skipped && open.length > 0 });
  if (!open.length) return moveOn();
  place.question = open.find((one) => one > question) ?? open[0];
  showQuestions(item, true);
}

function confirmSet() {
  const item = currentItem();
  change(item, { values: tasksOf(item).map((task, at) => task.labels[+place.ticked.has(at)]), skipped: false });
  moveOn();
}

function markUnlabellable() {
  const item = currentItem();
  change(item, { values: item.tasks.map(() => settings.unlabellable), skipped: false });
  moveOn();
}

function goBack() {
  const at = place.key === null ? sheet.items.length : position();
  if (place.key !== null && place.question > 0) {
    place.question -= 1;
    showQuestions(currentItem(), true);
  } else if (at > 0) {
    goTo(sheet.items[at - 1], sheet.items[at - 1].tasks.length - 1);
  }
}

// It never takes an answer back.
function skip() {
  const item = currentItem(), next = sheet.items[position() + 1];
  const wasOpen = isOpen(item);
  revisiting.delete(item.key);
  if (wasOpen) change(item, { skipped: true });
  if (next && !wasOpen) goTo(next);
  else moveOn();
}

function openNote() {
  note.value = currentItem().now.note;
  Object.assign(note.dataset, { key: place.key, before: note.value });
  note.hidden = false;
  note.focus();
}

function closeNote() {
  const item = sheet.items.find((one) => one.key === note.dataset.key);
  if (item && note.value !== note.dataset.before) {
    // Halves of characters, and controls, cannot be stored.
    change(item, { note: note.value.replace(/[\p{Cc}\p{Cs}]/gu, " ").trim() });
  }
  delete note.dataset.key;
}

function showItem(item) {
  const nOpen = sheet.items.filter(isOpen).length;
  const texts = item.texts.map(([name, text]) => {
    const hasHeading = item.texts.length > 1 || name === "id" || name === "row";
    return make("div", {}, hasHeading && make("h2", {}, name), make("p", { className: "text", dir: "auto" }, text));
  });
  const strays = item.now.values.filter((value, at) => value && !hasLabel(item, item.now, at));
  const remarks = [
    item.now.skipped && "You skipped this item.",
    ...strays.map((value) => `The sheet has “${value}” here, which is not a label.`),
    item.now.note && make("span", {}, "Your note: ", make("bdi", {}, item.now.note)),
  ].filter(Boolean).map((remark) => make("p", { className: "quiet" }, remark));
  byId("item").replaceChildren(...texts, ...(remarks.length ? [make("div", { className: "remarks" }, ...remarks)] : []));
  byId("item").className = item.texts.map(([, text]) => text).join("").length > LONG_TEXT ? "long" : "";
  byId("place").textContent = `Item ${number(position() + 1)} of ${number(sheet.items.length)}`;
  byId("outlook").textContent = outlook(nOpen);
  const isAnother = byId("item").dataset.key !== item.key;
  byId("item").dataset.key = item.key;
  if (isAnother) closeNewClass();
  if (note.dataset.key !== item.key) {
    closeNote();
    note.hidden = true;
  }
  showQuestions(item, isAnother);
}

// It counts down whatever is answered: an estimate that moved with the answers would give the model's away.
function outlook(nOpen) {
  if (!nOpen) return "";
  if (settings.mode === "settle") return `People differ on these. ${number(nOpen)} more to settle.`;
  if (settings.mode === "review") return `The likeliest errors come first. ${number(nOpen)} more to review.`;
  if (settings.mode === "again") return `${number(nOpen)} more to label.`;
  if (!sheet.isFirst) return `${number(nOpen)} more to label, as a second opinion.`;
  const nLater = Math.max((sheet.expected ?? 0) - sheet.items.length, 0);
  const need = `About ${count(nOpen + nLater, "more label")} to a ${settings.untilPass ? "pass" : "verdict"}`;
  if (!sheet.expected) return `${need}, at best.`;
  return nLater ? `${need}. ${settings.untilPass ? "This round ends" : "Next check"} in ${number(nOpen)}.` : `${need}.`;
}

function questionsOf(item) {
  const tasks = tasksOf(item);
  if (isSet(item)) {
    const names = tasks.map((task) => task.name);
    return [{ title: "Choose all that apply, if any", labels: names, isChosen: (at) => place.ticked.has(at) }];
  }
  return tasks.map((task, question) => ({
    ...task,
    title: (sheet.tasks.length > 1 || settings.areSets) && task.name,
    others: item.others?.[question],
    isChosen: (at) => item.now.values[question] === task.labels[at],
  }));
}

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").replace(/[\s_-]+/g, " ").toLowerCase().trim();

// Positions of labels: an exact match, then those that start so, then those that hold every word.
function matches(labels) {
  const wanted = folded(search.value), names = labels.map(folded);
  const rank = (at) => (labels[at] === search.value ? 0 : names[at] === wanted ? 1 : names[at].startsWith(wanted) ? 2 : 3);
  return [...labels.keys()]
    .filter((at) => wanted.split(" ").every((word) => names[at].includes(word)))
    .sort((first, second) => rank(first) - rank(second));
}

function showQuestions(item, isFresh) {
  const questions = questionsOf(item), focused = document.activeElement.id;
  if (isFresh) [search.value, place.match] = ["", 0];
  search.hidden = questions[place.question].labels.length <= MOST_KEYS;
  byId("questions").replaceChildren(...questions.map(questionElement));
  byId("done").hidden = !isSet(item);
  byId("back").disabled = position() === 0 && place.question === 0;
  byId("skip").lastChild.textContent = isOpen(item) ? "Skip" : "Next";
  byId("skip").firstChild.textContent = search.hidden ? "S" : "→";
  for (const [id, key] of [["add-note", "N"], ["add-class", "A"], ["unlabellable", "U"]]) {
    byId(id).firstChild.textContent = search.hidden ? key : `Alt ${key}`;
  }
  byId("add-class").hidden = settings.areSets;
  byId("unlabellable").hidden = byId("unlabellable-use").hidden = settings.mode === "review";
  byId("unlabellable").setAttribute("aria-pressed", item.now.values.includes(settings.unlabellable));
  const box = byId("questions"), target = box.querySelector(".first-match") ?? box.querySelector(".active");
  if (isFresh || search.value) box.scrollTop += target.getBoundingClientRect().top - box.getBoundingClientRect().top - 4;
  if (focused.startsWith("option-")) byId(focused)?.focus();
  // On a phone, focus would put the keyboard over the text.
  else if (!search.hidden && note.hidden && byId("adding").hidden && !matchMedia("(pointer: coarse)").matches) search.focus({ preventScroll: true });
  else if (search.hidden) search.blur();
}

function questionElement({ title, labels, isScale, others, isChosen }, question) {
  const isActive = question === place.question, isMany = labels.length > MOST_KEYS;
  const isSearching = isActive && search.value !== "";
  // Where the labels are digits, a key that gave another digit would be a trap.
  const areDigits = !isMany && labels.every((label) => /^[0-9]$/.test(label));
  const hasKeys = !isMany || (!isSearching && !labels.some((label) => /^[0-9]/.test(label)));
  const listed = isSearching ? matches(labels) : [...labels.keys()];
  place.match = isActive ? Math.max(Math.min(place.match, listed.length - 1), 0) : place.match;
  const buttons = listed.map((at, rank) => {
    const key = areDigits ? labels[at] : hasKeys && at < MOST_KEYS && String(at + 1);
    const hint = key && !areDigits && make("kbd", { ariaHidden: "true" }, key);
    const parts = labels[at].split(/(?<=_)/).flatMap((part, n) => [n && make("wbr"), part]);
    const button = make("button", { id: `option-${question}-${at}` }, hint, make("bdi", {}, ...parts));
    button.setAttribute("aria-pressed", isChosen(at));
    if (key && isActive) button.setAttribute("aria-keyshortcuts", key);
    if (isSearching && rank === place.match) button.className = "first-match";
    return onPress(button, () => choose(question, at));
  });
  const said = others?.map(([who, label, remark]) => make(
    "li", {}, make("bdi", {}, who), " said ", make("b", {}, make("bdi", {}, label)),
    remark && make("span", { className: "quiet" }, " · ", make("bdi", {}, remark))));
  if (others && new Set(others.map(([, label]) => label)).size === 1 && others.length > 1) {
    said.push(make("li", { className: "quiet" }, "They now agree, so their label counts, and not the settled one."));
  }
  const isRow = (isScale || areDigits) && labels.join("").length <= 24 && labels.length <= 11;
  const options = make("div", { className: `options ${isRow ? "scale" : isMany ? "many" : ""}` }, ...buttons);
  return make(
    "div", { className: `question ${isActive ? "active" : ""}`, role: "group", ariaLabel: title || "Labels" },
    title && make("h2", { dir: "auto" }, title), said && make("ul", { className: "others" }, ...said),
    buttons.length ? options : make("p", { className: "quiet" }, "No label matches."));
}

onPress(byId("back"), goBack);
onPress(byId("skip"), skip);
onPress(byId("add-note"), openNote);
onPress(byId("unlabellable"), markUnlabellable);
onPress(byId("done"), confirmSet);
search.oninput = () => {
  place.match = 0;
  showQuestions(currentItem(), false);
};
// The box stays until the next item: hiding it now would move the button that is being pressed.
note.onblur = closeNote;
note.onfocus = () => Object.assign(note.dataset, { key: place.key, before: note.value });
