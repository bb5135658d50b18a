const newClass = byId("new-class");

function openNewClass() {
  byId("adding").hidden = false;
  newClass.focus();
}

function closeNewClass() {
  newClass.blur();
  byId("adding").hidden = true;
  newClass.value = byId("class-refusal").textContent = "";
}

// The class is also the item's answer: the sheet keeps it only in a cell.
async function addClass() {
  const { key, question } = place, typed = newClass.value.toWellFormed().trim();
  if (!typed) return closeNewClass();
  try {
    const { label } = await post("class", { task: tasksOf(currentItem())[question].name, typed });
    if (place.key !== key || place.question !== question || newClass.value.toWellFormed().trim() !== typed) return;
    closeNewClass();
    if (folded(label) !== folded(typed)) notify(`“${typed}” was taken as “${label}”. If it is another class, start again with it among --labels.`);
    if (label === settings.unlabellable) return markUnlabellable();
    const { labels } = tasksOf(currentItem())[question];
    if (!labels.includes(label)) labels.push(label);
    choose(question, labels.indexOf(label));
  } catch (error) {
    byId("class-refusal").textContent = error.message;
  }
}

onPress(byId("add-class"), openNewClass);
onPress(byId("confirm-class"), addClass);
