// Drawing all that surrounds an item: progress, question, answers and help.

const WORK = { label: "Labelling", audit: "Auditing", spot_check: "Spot check" };

function drawButton(name, text, key, onPress) {
  const element = h("button", `button ${name}`, h("span", "", text), key && h("kbd", "", key));
  // A button that kept the focus would be pressed again by Space, which is meant to scroll.
  element.addEventListener("mousedown", (event) => event.preventDefault());
  element.addEventListener("click", (event) => {
    if (event.detail <= 1) onPress(); // The second click of a double click has detail 2.
  });
  return element;
}

function drawFrame(command) {
  const button = (name, text, key) => drawButton(name, text, key, () => command(name));
  const ui = {
    who: h("strong"),
    bar: Object.assign(h("progress"), { ariaLabel: "Progress" }),
    count: h("span", "count"),
    hint: h("div", "hint"),
    item: Object.assign(h("div", "item"), { tabIndex: 0, role: "region", ariaLabel: "Item" }),
    criteria: h("div", "criteria"),
    question: h("div", "question"),
    rubric: h("div", "text rubric"),
    help: Object.assign(h("div", "keys"), { hidden: true }),
    labels: h("div", "labels"),
    box: Object.assign(h("textarea", "box"), { rows: 2, dir: "auto", ariaLabel: "Rationale" }),
    unsaved: h("div", "unsaved"),
    choices: h("span", "choices"),
    status: Object.assign(h("span", "status"), { role: "status" }),
    error: Object.assign(h("div", "error"), { role: "alert" }),
    save: button("save", "Save", "Ctrl+Enter"),
    skip: button("skip", "Skip", "S"),
    back: button("back", "Back", "B"),
    write: button("write", "Rationale", "R"),
    unfold: button("unfold", "Unfold all", "T"),
  };
  const guide = h("div", "guide", ui.criteria, h("div", "title", "Question"), ui.question, h("div", "title", "Rubric"), ui.rubric);
  const actions = h("div", "actions", ui.choices, ui.save, ui.skip, ui.back, ui.write, ui.status);
  ui.root = h(
    "div",
    "screen",
    h("div", "header", ui.who, ui.bar, ui.count, ui.unfold, button("help", "Help", "?")),
    h("div", "body", h("div", "main", ui.hint, ui.item, ui.labels), guide, ui.help),
    ui.error,
    h("div", "footer", ui.box, ui.unsaved, actions, h("span", "unfocused", "Click here to use the keys.")),
  );
  ui.root.tabIndex = -1;
  ui.root.classList.add("tex2jax_ignore", "mathjax_ignore");
  ui.root.dataset.lmSuppressShortcuts = "true";
  return ui;
}

function drawContent(ui, content, onChoice) {
  const audit = content.work === "audit";
  const total = content.done + content.left;
  ui.who.textContent = `${WORK[content.work]} as ${content.annotator}`;
  Object.assign(ui.bar, { max: total || 1, value: content.done });
  ui.count.textContent = `${content.done.toLocaleString()} of ${total.toLocaleString()} done${timeLeft(content.seconds_left)}`;
  ui.question.textContent = content.question;
  if (ui.rubric.textContent !== content.rubric) {
    ui.rubric.textContent = content.rubric;
    ui.rubric.parentElement.scrollTop = 0;
  }
  ui.criteria.replaceChildren(
    ...content.criteria.map(({ name, text }) => {
      const element = h("span", "criterion", name, text && h("strong", "", ` ${text}`));
      return Object.assign(element, { ariaCurrent: name === content.criterion });
    }),
  );
  const earlier = content.own && `You answered ${content.own.answer}. Answer again to change it.`;
  ui.hint.textContent = (content.steps_back ? `${content.steps_back} back. ` : "") + (earlier || content.hint);
  ui.labels.replaceChildren(...content.labels.map(drawLabel));
  ui.box.placeholder = `${audit ? "Your reason (required)" : "Rationale (optional)"}. Press R to write, and Esc when you are done.`;
  ui.choices.replaceChildren(
    ...content.choices.map(({ answer, text, key }) => {
      const button = drawButton(`choice ${tone(answer)}`, text, key !== text && key.toUpperCase(), () => onChoice(answer));
      return Object.assign(button, { value: answer });
    }),
  );
  ui.box.hidden = ui.write.disabled = ui.skip.disabled = content.item === null;
  ui.save.hidden = !audit || content.item === null;
  ui.back.disabled = !content.actions.includes("back");
  ui.skip.firstChild.textContent = content.steps_back ? "Forward" : "Skip";
  ui.write.firstChild.textContent = audit ? "Reason" : "Rationale";
  ui.help.replaceChildren(...drawHelp(content));
}

function tone(answer) {
  return ["pass", "fail", "exclude"].includes(answer) ? answer : "";
}

function drawLabel({ annotator, answer, text, rationale, is_resolution, mirrored }) {
  const who = h("span", "muted", ` ${is_resolution ? "resolved" : "labelled"} by ${annotator}`);
  const why = rationale ? prose(rationale) : h("em", "muted", "No rationale was given.");
  const note = mirrored && rationale && h("em", "muted", "On their screen and sheet, the sides are swapped.");
  return h("div", `label ${tone(answer)}`, h("div", "", h("strong", "", text), who), why, note);
}

function drawEnd({ work, done, left, actions }) {
  let headline = work === "audit" && !done ? "There is no disagreement to resolve." : "✓ All done. Thank you.";
  if (left) headline = `Still unresolved: ${left}, which someone else resolved differently. One of you must give way.`;
  const back = actions.includes("back") ? "To change an answer, go back. Otherwise you" : "You";
  const rest = `${done || left ? "Every answer is saved. " : ""}${back} can close this tab.`;
  return h("div", "end", h("div", "question", headline), h("div", "muted", rest));
}

function drawHelp({ work, choices }) {
  const audit = work === "audit";
  const answers = choices.filter(({ key, text }) => key !== text).map(({ key, text }) => [key.toUpperCase(), text]);
  if (answers.length < choices.length) answers.unshift(["Digits", "that rating"]);
  const rows = [
    ...answers.map(([key, text]) => [key, `${audit ? "Choose" : "Answer"}: ${text}`]),
    ["R", `Write why. Esc leaves the box${audit ? "" : ", and the text is saved with your answer"}.`],
    ["Ctrl+Enter", audit ? "Save your choice and its reason. No other key saves." : "Save a change to an earlier rationale."],
    ["S", "Skip. The item comes back at the end."],
    ["B", "Go back, to read or change an earlier answer."],
    ["T", "Unfold or fold all tool calls, results and files."],
    ["↑ ↓", "Scroll the item. So do Space, Page Up and Page Down."],
    ["?", "Show or hide this help."],
  ];
  return [
    ...rows.flatMap(([key, text]) => [h("kbd", "", key), h("span", "", text)]),
    h("div", "muted", "Each answer is saved before the next item shows. Stop whenever you like."),
  ];
}

function timeLeft(seconds) {
  if (!seconds) return "";
  const minutes = Math.round(seconds / 60);
  if (seconds < 60) return " · under a minute left";
  return ` · about ${minutes < 60 ? "" : `${Math.floor(minutes / 60)} h `}${minutes % 60} min left`;
}
