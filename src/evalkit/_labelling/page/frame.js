// Drawing a state: all that surrounds an item, such as progress, question, answers and help.

const WORK = { label: "Labelling", audit: "Auditing", spot_check: "Spot check" };
const TAG_BEGUN = /(?<![^\s(,;])#[\p{L}\p{M}\p{N}_\u200c\u200d-]*$/u;
const HOW_IT_WORKS = {
  label: "Read each item, and answer the question by the rubric, with one of the buttons. You will not see anyone else's answers.",
  spot_check: "Read each item, and answer the question by the rubric, with one of the buttons. You will not see what the models answered.",
  audit: "The annotators disagreed on these items. Read their answers, choose the final answer, write why, and save.",
};

function drawButton(name, text, key, onPress) {
  const element = h("button", `button ${name}`, h("span", "", text), key && h("kbd", "", key));
  // A button that kept the focus would be pressed again by Space, which is meant to scroll.
  element.addEventListener("mousedown", (event) => event.preventDefault());
  element.addEventListener("click", (event) => {
    if (event.detail <= 1) onPress(); // The second click of a double click has detail 2.
  });
  return element;
}

function drawFrame(dispatch) {
  const button = (name, text, key) => drawButton(name, text, key, () => dispatch({ type: "press", name }));
  const ui = {
    dispatch,
    who: h("strong"),
    bar: Object.assign(h("progress"), { ariaLabel: "Progress" }),
    count: h("span", "count"),
    hint: h("div", "hint"),
    item: Object.assign(h("div", "item"), { tabIndex: 0, role: "region", ariaLabel: "Item" }),
    criteria: h("div", "criteria"),
    question: h("div", "question"),
    rubric: h("div", "text rubric"),
    help: h("div", "keys"),
    answers: h("div", "title answers"),
    labels: h("div", "labels"),
    tags: h("div", "tags"),
    box: Object.assign(h("textarea", "box"), { rows: 2, dir: "auto", ariaLabel: "Rationale" }),
    unsaved: h("div", "unsaved"),
    choices: h("span", "choices"),
    status: Object.assign(h("span", "status"), { role: "status" }),
    error: Object.assign(h("div", "error"), { role: "alert" }),
    start: button("start", "Start", "Enter"),
    save: button("save", "Save", "Ctrl+Enter"),
    skip: button("skip", "Skip", "S"),
    back: button("back", "Back", "B"),
    write: button("write", "Note", "R"),
    unfold: button("unfold", "Unfold all", "T"),
    raw: button("raw", "Raw text", "M"),
  };
  ui.guide = h("div", "guide", ui.criteria, h("div", "title", "Question"), ui.question, h("div", "title", "Rubric"), ui.rubric);
  const actions = h("div", "actions", ui.choices, ui.save, ui.skip, ui.back, ui.write, ui.status);
  ui.root = h(
    "div",
    "screen",
    h("div", "header", ui.who, ui.bar, ui.count, ui.unfold, ui.raw, button("help", "Help", "?")),
    h("div", "body", h("div", "main", ui.hint, ui.item, ui.answers, ui.labels), ui.guide, ui.help),
    ui.error,
    h("div", "welcoming", ui.start),
    h("div", "footer", ui.tags, ui.box, ui.unsaved, actions, h("span", "unfocused", "Click here to use the keys.")),
  );
  ui.root.addEventListener("click", ({ target }) => (ui.pressed = Boolean(target.closest(".ek-button"))), true);
  ui.root.tabIndex = -1;
  ui.root.classList.add("tex2jax_ignore", "mathjax_ignore");
  ui.root.dataset.lmSuppressShortcuts = "true";
  return ui;
}

// Setting the same text again would have a screen reader say it again.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function draw(ui, state, last, transport) {
  const { content, phase, request } = state;
  const hadFocus = ui.root.contains(document.activeElement);
  Object.assign(ui.root.dataset, { phase, keys: state.keys, turn: `${state.tab}-${state.showings}` });
  const saving = request?.body.save && request.body.draft.answer;
  const doubt = saving ? `Your answer, ${saving}, may or may not be saved yet. This page will tell you once it hears back. ` : "";
  const silence = request?.tries ? transport.silence + doubt + transport.wayBack : "";
  ui.error.classList.toggle("ek-doubt", Boolean(silence) || !state.error);
  setText(ui.error, silence || (state.error && `✗ ${state.error}`) || state.warning);
  if (phase === "ended") return ui.root.replaceChildren(ui.error);
  if (!content) return;

  const changed = (name) => state[name] !== last[name];
  const began = changed("welcomed");
  if (changed("content")) drawContent(ui, content);
  if (began || changed("raw") || content.item !== last.content?.item || (changed("content") && content.item === null)) {
    const drawn = phase === "welcome" ? [drawWelcome(content)] : content.item === null ? [drawEnd(content)] : drawItem(content.passages, state);
    ui.item.replaceChildren(...drawn);
    if (!changed("raw")) ui.item.scrollTop = ui.item.parentElement.scrollTop = 0;
    ui.unfold.hidden = !ui.item.querySelector(UNFOLDS);
    ui.raw.hidden = !content.passages.some((passage) => passage.markup);
  }
  if (changed("unfolded")) for (const fold of ui.item.querySelectorAll(UNFOLDS)) fold.open = state.unfolded;
  setText(ui.unfold.firstChild, state.unfolded ? "Fold all" : "Unfold all");
  setText(ui.raw.firstChild, state.raw ? "Formatted" : "Raw text");
  ui.help.hidden = !state.help;
  setText(ui.status, state.said);
  drawDraft(ui, state, saving);

  if (!last.content) ui.root.scrollIntoView({ block: "end" });
  // In a notebook the person may have gone to another cell, and then the focus stays there.
  const focused = document.activeElement;
  const isOurs = hadFocus || !last.content || (ui.pressed && !ui.root.contains(focused));
  Object.assign(ui, { drawing: true, pressed: false });
  if (isWriting(state) && (isOurs || changed("keys"))) ui.box.focus({ preventScroll: true });
  else if (isOurs && (focused === ui.box || !ui.root.contains(focused) || began)) ui.item.focus({ preventScroll: true });
  ui.drawing = false;
  // A new reason replaces the saved one, which was for the earlier answer.
  if (state.keys === "choosing" && ui.box.value === savedOf(content).rationale) ui.box.select();
}

function drawDraft(ui, state, saving) {
  const { answer, rationale } = draftOf(state);
  if (ui.box.value !== rationale) ui.box.value = rationale;
  for (const button of ui.choices.children) button.ariaPressed = button.value === (saving || answer);
  const how = answer ? `Save stores the answer ${answer} with this text.` : isAudit(state) ? "Choose your answer." : "Answer to save this note.";
  setText(ui.unsaved, isUnsaved(state) ? `Not saved yet. ${how}` : "");
  ui.save.hidden = state.content.item === null || !(isAudit(state) || (answer && isUnsaved(state)));

  const begun = (isWriting(state) && rationale.slice(0, ui.box.selectionEnd).match(TAG_BEGUN)?.[0]) || "";
  const offered = state.content.tags.filter((tag) => begun && `#${tag}`.startsWith(begun.toLowerCase()));
  const complete = (tag) => {
    ui.box.setRangeText(`#${tag} `, ui.box.selectionEnd - begun.length, ui.box.selectionEnd, "end");
    ui.dispatch({ type: "edit", text: ui.box.value });
  };
  if (ui.offered !== (ui.offered = `${begun} ${offered}`)) {
    ui.tags.replaceChildren(...offered.slice(0, 8).map((tag, index) => drawButton("tag", `#${tag}`, !index && "Tab", () => complete(tag))));
  }
}

function drawContent(ui, content) {
  const audit = content.work === "audit";
  const [done, left, total] = [content.done, content.left, content.done + content.left].map((n) => n.toLocaleString());
  const asked = content.criteria.find(({ name }) => name === content.criterion) ?? content.criteria.at(-1);
  ui.who.replaceChildren(h("span", "work", `${WORK[content.work]} as `), content.annotator);
  Object.assign(ui.bar, { max: content.done + content.left || 1, value: content.done, hidden: content.shared });
  ui.count.textContent = content.shared ? `${done} done by you${content.left ? ` · up to ${left} more` : ""}` : `${done} of ${total} done${timeLeft(content.seconds_left)}`;
  ui.question.textContent = asked.question;
  if (ui.rubric.textContent !== asked.rubric) {
    ui.rubric.textContent = asked.rubric;
    ui.guide.scrollTop = 0;
  }
  ui.criteria.replaceChildren(
    ...content.criteria.filter(({ name }) => Object.hasOwn(content.answered, name)).map(({ name }) => {
      const element = h("span", "criterion", name, content.answered[name] && h("strong", "", ` ${content.answered[name]}`));
      return Object.assign(element, { ariaCurrent: name === content.criterion });
    }),
  );
  const earlier = content.own && `You answered ${content.own.answer}. Answer again to change it.`;
  ui.hint.textContent = [content.steps_back && `You have gone back ${content.steps_back} step${content.steps_back === 1 ? "" : "s"}.`, earlier, content.hint].filter(Boolean).join(" ");
  ui.answers.hidden = !content.labels.length;
  ui.answers.textContent = `Answers so far: ${content.labels.map(({ annotator, answer }) => `${answer} (${annotator})`).join(", ")}.`;
  ui.box.classList.toggle("ek-prompted", Boolean(content.prompt));
  ui.labels.replaceChildren(...content.labels.map(drawLabel));
  const keys = matchMedia("(hover: none)").matches ? "" : " Press R to write, and Esc when you are done.";
  ui.box.placeholder = (content.prompt || (audit ? "Choose an answer, write why, then Save." : "Note (optional), before you answer.")) + keys;
  ui.choices.replaceChildren(
    ...content.choices.map(({ answer, text, key }) => {
      const button = drawButton(`choice ${tone(answer)}`, text, key !== text && key.toUpperCase(), () => ui.dispatch({ type: "choose", answer }));
      return Object.assign(button, { value: answer });
    }),
  );
  ui.box.hidden = ui.guide.hidden = ui.write.disabled = ui.skip.disabled = content.item === null;
  ui.back.disabled = !content.can_go_back;
  ui.skip.firstChild.textContent = content.steps_back ? "Forward" : "Skip";
  ui.write.firstChild.textContent = audit ? "Reason" : "Note";
  ui.help.replaceChildren(...drawHelp(content));
}

function tone(answer) {
  return ["pass", "fail", "exclude"].includes(answer) ? answer : "";
}

function drawLabel({ annotator, answer, text, rationale, is_resolution, is_outdated, mirrored }) {
  const who = h("span", "muted", ` ${is_resolution ? "resolved" : "labelled"} by ${annotator}${is_outdated ? ", before the question or rubric changed" : ""}`);
  const why = rationale ? prose(rationale) : h("em", "muted", "No reason was given.");
  const note = mirrored && rationale && h("em", "muted", "They saw left and right the other way round.");
  return h("div", `label ${tone(answer)}`, h("div", "", h("strong", "", text), who), why, note);
}

function drawWelcome({ work, annotator, criteria, choices }) {
  const exclude = choices.some(({ answer }) => answer === "exclude") ? " Exclude takes an item out of the study: choose it only if the question cannot be answered." : "";
  const lines = [
    HOW_IT_WORKS[work] + exclude,
    "If you cannot decide yet, choose Skip. To change an answer, choose Back.",
    `${work === "audit" ? "An answer counts once you choose Save" : "Each answer is saved at once"}. Stop whenever you like, and open this link again to carry on.`,
  ];
  return h(
    "div",
    "welcome",
    h("h1", "", `Hello, ${annotator}`),
    h("p", "muted", `Answers given here are saved in your name. If you are not ${annotator}, ask for a link of your own.`),
    h("ol", "", ...lines.map((line) => h("li", "", line))),
    ...criteria.map(({ question, rubric }) => h("div", "passage", h("div", "title", "Question"), h("div", "question", question), h("div", "title", "Rubric"), h("div", "text", rubric))),
  );
}

function drawEnd({ work, annotator, done, left, with_others, can_go_back }) {
  const items = (n) => `${n.toLocaleString()} item${n === 1 ? "" : "s"}`;
  const did = { label: "labelled", audit: "resolved", spot_check: "checked" }[work];
  const nothing = work === "audit" ? "There is no disagreement to resolve." : "No item needs your answer.";
  const lines = [
    done ? `You ${did} ${items(done)}, and every answer is saved.` : !left && nothing,
    with_others && `Other people have ${items(with_others)} open. If they leave without answering, you get the next one here.`,
    left > with_others && `Still unresolved: ${items(left - with_others)} that someone else decided differently. Talk it over; then one of you must change their answer.`,
    `${can_go_back ? "To change an answer, choose Back. Otherwise you" : "You"} can close this tab.`,
  ];
  const headline = h("div", "question", `${left ? "" : "✓ All done. "}Thank you, ${annotator}.`);
  return h("div", "end", headline, ...lines.filter(Boolean).map((line) => h("p", "muted", line)));
}

function drawHelp({ work, choices }) {
  const audit = work === "audit";
  const answers = choices.filter(({ key, text }) => key && key !== text).map(({ key, text }) => [key.toUpperCase(), text]);
  if (choices.some(({ key, text }) => key === text)) answers.unshift(["Digits", "the rating with that number"]);
  const rows = [
    ...answers.map(([key, text]) => [key, `${audit ? "Choose" : "Answer"}: ${text}`]),
    ["R", `Write why. Esc leaves the box${audit ? "" : ", and the text is saved with your answer"}.`],
    ["#", "In the box, starts a tag such as #rude, and offers those that you have used."],
    ["Ctrl+Enter", audit ? "Save your choice and its reason. No other key saves." : "Save a change to an earlier note."],
    ["S", "Skip. The item comes back later."],
    ["B", "Go back, to read or change an earlier answer."],
    ["T", "Open or close all tool calls, results and files."],
    ["M", "Show the raw text, or format its Markdown."],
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
