// What the page is still busy with: parsing, short timers, animations and changes to its DOM.

// Taken before the page's own scripts run, since old libraries replace some of these.
const { Map, Set, WeakMap, WeakSet, WeakRef, performance, getComputedStyle } = window;
const { parse, stringify } = JSON;
const listen = window.addEventListener.bind(window);

const QUIET_MS = 25;
const PATIENCE_MS = 1000; // a timer, an animation or a run of changes that is longer is scenery
const MOST_REPEATS = 3;

const dueTimes = new Map();
const firings = new Map(); // for each kind of timer, since the last input
const periodic = new Set();
let lastChange = -Infinity;
let changingSince = 0;

function noteChange() {
  const now = performance.now();
  if (now - lastChange > 4 * QUIET_MS) changingSince = now;
  lastChange = now;
}

const { setTimeout: startTimer, clearTimeout: stopTimer } = window;

window.setTimeout = function setTimeout(callback, delay, ...rest) {
  const kind = typeof callback === "function" && !(delay > PATIENCE_MS) && `${delay} ${callback}`;
  if (!kind || periodic.has(kind)) return startTimer(callback, delay, ...rest);
  const timer = startTimer(() => {
    dueTimes.delete(timer);
    firings.set(kind, (firings.get(kind) ?? 0) + 1);
    if (firings.get(kind) >= MOST_REPEATS) periodic.add(kind);
    callback.apply(window, rest);
  }, delay);
  dueTimes.set(timer, performance.now() + (Number(delay) || 0));
  return timer;
};

window.clearTimeout = function clearTimeout(timer) {
  dueTimes.delete(timer);
  stopTimer(timer);
};

for (const type of ["pointermove", "keydown", "input"]) listen(type, () => firings.clear(), true);
listen("scroll", noteChange, { capture: true, passive: true });
new MutationObserver(noteChange).observe(document, {
  subtree: true,
  childList: true,
  attributes: true,
  characterData: true,
});

// How long to wait before asking again, or 0 if the page is at rest.
function busyForMs() {
  const now = performance.now();
  const waits = [0];
  if (document.readyState === "loading") waits.push(QUIET_MS);
  if (document.readyState === "interactive" && now < PATIENCE_MS) waits.push(QUIET_MS);
  if (now - changingSince < PATIENCE_MS) waits.push(lastChange + QUIET_MS - now);
  for (const [timer, due] of dueTimes) {
    if (now - due > PATIENCE_MS) dueTimes.delete(timer); // stopped in some other way
    else waits.push(Math.max(due - now, 1));
  }
  for (const animation of document.getAnimations()) {
    const { endTime, localTime } = animation.effect.getComputedTiming();
    if (animation.playState === "running" && endTime <= PATIENCE_MS) waits.push(endTime - localTime);
  }
  return waits.reduce((longest, wait) => (wait > longest ? wait : longest));
}
