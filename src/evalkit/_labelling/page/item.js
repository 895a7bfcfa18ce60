// Drawing an item. It is other people's text: it reaches the page only as text nodes, never as markup.

const PREVIEW_CHARACTERS = 400;
const UNFOLDS = ".ek-call, .ek-result, .ek-file";
const FENCED = /(^ *```[^]*?(?:\n *```.*\n?|(?![^])))/m;
// A paragraph with an indented line, a tab, a table's bars or columns that are lined up with spaces.
const ALIGNED = /^ {2,}[^\s*•\d-]|\t|\|.*\||\S {3,}\S/m;
// What a judge reads and a browser would not draw: control characters, overrides of direction, and Unicode's tags.
const UNSEEN = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f\u202d\u202e]|(?<![\u{1f3f4}\u{e0000}-\u{e007f}])[\u{e0000}-\u{e007f}]+|(?<=\u{1f3f4})[\u{e0000}-\u{e007f}]{8,}/gu;
const ELEMENTS = new Set("p h1 h2 h3 h4 h5 h6 ul ol li blockquote hr br pre code em strong s table thead tbody tr th td".split(" "));

function visible(text) {
  return text.replace(UNSEEN, (run) => {
    const codes = [...run].map((one) => one.codePointAt(0));
    if (codes[0] < 0xe0000) return `⟨U+${codes[0].toString(16).toUpperCase().padStart(4, "0")}⟩`;
    return `⟨invisible: ${codes.map((code) => String.fromCharCode(code - 0xe0000)).join("")}⟩`;
  });
}

function h(tag, classes, ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes.replace(/\S+/g, "ek-$&");
  element.append(...children.filter(Boolean));
  return element;
}

function prose(text) {
  if (!text.trim()) return h("div", "text", h("em", "muted", "(empty)"));
  const paragraphs = (run) => run.split(/(?<=\n\n)/).map((one) => (ALIGNED.test(one) ? h("span", "aligned", one) : one));
  const runs = visible(text).split(FENCED).map((run, index) => (index % 2 ? h("div", "code", run) : paragraphs(run)));
  const element = h("div", "text");
  for (const run of runs.flat()) element.append(run);
  return element;
}

// A tree from markup.py. Links and images have no element here, so they become spans of text.
function formatted(node) {
  if (typeof node === "string") return visible(node);
  const [name, ...children] = node;
  const element = ELEMENTS.has(name) ? h(name) : h("span", `md-${name}`);
  for (const child of children) element.append(formatted(child));
  if (name === "p" && ALIGNED.test(element.textContent)) element.className = "ek-aligned";
  return name === "table" ? h("div", "wide", element) : element;
}

// Only white space changes. Parsing and printing again would round long numbers and drop repeated keys.
function indented(text) {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  let depth = 0;
  const newline = () => "\n" + "  ".repeat(Math.min(depth, 30));
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return depth++, token + newline();
    if (token === "}" || token === "]") return depth--, newline() + token;
    return token === "," ? token + newline() : token === ":" ? ": " : token.trim();
  });
}

function drawPassage({ section, kind, title, text, markup, is_folded }, { unfolded, raw }) {
  if (!is_folded) {
    const side = section !== "transcript" ? section : kind === "user" ? "user" : "assistant";
    return h("div", `passage ${side}`, h("div", "title", title), markup && !raw ? h("div", "text markdown", formatted(markup)) : prose(text));
  }
  const more = text.length > PREVIEW_CHARACTERS ? "…" : "";
  const preview = h("span", "preview", text.slice(0, PREVIEW_CHARACTERS) + more || "(empty)");
  const fold = h("details", `fold ${kind}`, h("summary", "", h("span", "title", title), preview));
  // A workspace can hold megabytes, so each text is laid out only when it is opened.
  const fill = () => {
    if (fold.open && fold.children.length === 1) fold.append(prose(kind === "file" ? text : indented(text)));
  };
  fold.addEventListener("toggle", fill);
  fold.open = unfolded && fold.matches(UNFOLDS);
  fill();
  return fold;
}

function drawItem(passages, state) {
  const files = passages.filter((passage) => passage.section === "workspace");
  const pair = h("div", "pair");
  const drawn = passages.flatMap((passage) => {
    const element = drawPassage(passage, state);
    if (passage === files[0]) return [h("div", "title heading", `Files in the workspace (${files.length})`), element];
    if (!["left", "right"].includes(passage.section)) return element;
    pair.append(element);
    return pair;
  });
  return drawn.length ? drawn : [h("em", "muted", "This item has no text.")];
}
