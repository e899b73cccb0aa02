// The document as a tree of what matters. An item is a run of text, {text, node, last},
// or an element, {role, name, node, children}.

const UNREAD = words("script style noscript template head iframe object video audio datalist");
const MOST_ALIKE = 20;

function outline() {
  const root = document.querySelector("dialog:modal") ?? document.documentElement;
  return root ? outlineOf(root) : [];
}

function outlineOf(element) {
  const items = [];
  const parent = element.assignedSlot ?? element.parentElement ?? element.getRootNode().host;
  addElement(items, element, parent ? getComputedStyle(parent) : {}, {});
  return tidy(items);
}

// `within` says whether a row, a widget or a field's label is around the element.
function addElement(items, element, parentStyle, within) {
  const tag = element.localName;
  if (UNREAD.has(tag) || element.getAttribute("aria-hidden") === "true" || element.inert) return;
  const style = getComputedStyle(element);
  const { display } = style;
  if (display === "none") return;
  if (style.overflow !== "visible" && display !== "contents" && isFolded(element)) return;

  const isBlock = tag === "br" || !(display.startsWith("inline") || display === "contents");
  const gap = isBlock ? (within.row ? " " : null) : display === "inline" ? "" : " ";
  separate(items, gap);
  const role = style.visibility === "visible" ? roleOf(element, style, parentStyle) : null;
  if (WIDGETS.has(role) || role === "clickable") addWidget(items, element, style, role);
  else if (tag === "img") addImage(items, element, within);
  else if (role && !within.widget) addGroup(items, element, style, role, within);
  else {
    const isLabel = tag === "label" && element.control && isShown(element.control);
    addChildren(items, element, style, isLabel ? { ...within, label: true } : within);
  }
  separate(items, display === "table-cell" && element.nextElementSibling ? " | " : gap);
}

// Clipped to nothing. The root and the body can have no height and still show their content.
function isFolded(element) {
  const box = element.getBoundingClientRect();
  const isPage = element === document.body || element === document.documentElement;
  return !isPage && (box.width === 0 || box.height === 0);
}

function childrenOf(element) {
  if (element.shadowRoot) return element.shadowRoot.childNodes;
  if (element.localName === "slot" && element.assignedNodes().length) return element.assignedNodes();
  if (element.localName === "details" && !element.open) {
    return element.querySelectorAll(":scope > summary");
  }
  return element.childNodes;
}

function addChildren(items, element, style, within) {
  for (const node of childrenOf(element)) {
    if (node.nodeType === 1) addElement(items, node, style, within);
    else if (node.nodeType !== 3 || within.label) continue;
    else if (!node.data.trim()) separate(items, " ");
    else if (style.visibility === "visible") {
      const keepsLines = node.data.includes("\n") && style.whiteSpace.startsWith("pre");
      addText(items, keepsLines ? node.data.replaceAll("\n", " ⏎ ") : node.data, node);
    }
  }
}

function addText(items, text, node) {
  const run = items[items.length - 1];
  if (run?.open) Object.assign(run, { text: run.text + text, last: node });
  else items.push({ text, node, last: node, open: true });
}

// Put `gap` after the text so far; null ends its line.
function separate(items, gap) {
  const run = items[items.length - 1];
  if (run?.open && gap === null) run.open = false;
  else if (run?.open) run.text += gap;
}

function tidy(items) {
  for (const item of items) if (!item.role) item.text = squash(item.text).replace(/ \|$/, "");
  let alike = 0; // a chart can hold hundreds of clickable shapes that nothing tells apart
  return items.filter((item, index) => {
    const repeats = item.role === "clickable" && item.name === items[index - 1]?.name;
    alike = repeats ? alike + 1 : 0;
    return (item.role || item.text) && alike < MOST_ALIKE;
  });
}

function contentOf(element, style, within) {
  const items = [];
  addChildren(items, element, style, within);
  return tidy(items);
}

function addImage(items, image, within) {
  const name = clip(squash(image.alt), MOST_NAME_CHARS);
  if (name && within.widget) addText(items, ` ${name} `, image);
  else if (name) items.push({ role: "image", name, node: image, children: [] });
}

function addGroup(items, node, style, role, within) {
  const children = contentOf(node, style, { ...within, row: role === "row" });
  const [{ text } = {}] = children;
  if (children.length === 1 && text?.length <= MOST_NAME_CHARS) {
    items.push({ role, name: text, node, children: [] });
  } else if (children.length) {
    items.push({ role, name: clip(labelOf(node), MOST_NAME_CHARS), node, children });
  }
}

function addWidget(items, node, style, role) {
  const hasContent = !isField(node) && !isEditor(node);
  let children = hasContent ? contentOf(node, style, { widget: true }) : [];
  const inner = children.filter((child) => child.role);
  const text = children.filter((child) => !child.role).map((child) => child.text).join(" ");
  const isWrapper = role === "clickable" && !text && inner.length > 0;
  if (isWrapper || !(hasArea(node) || [...node.children].some(hasArea))) {
    for (const child of inner) items.push(child);
    return;
  }
  const alt = node.localName === "img" && squash(node.alt);
  const held = inner.map((child) => child.name).join(" ");
  const name = clip(labelOf(node) || text || alt || held || hintOf(node), MOST_NAME_CHARS);
  if (name.includes(text)) children = inner;
  const disabled = node.matches(":disabled, [aria-disabled=true]");
  items.push({ role, name, node, children, widget: !disabled, disabled });
}
