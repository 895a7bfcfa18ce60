// The transport behind a link: a POST for each request, with the secret from the address's fragment.

const STILL_HERE_MS = 20_000;
// After this long with no key or touch, the person has left, and their item goes to the others.
const AWAY_MS = 600_000;
const GIVE_UP_MS = 15_000;
const ENDED = {
  403: "This link is wrong. Ask the person who sent it for a new one.",
  421: "The server does not answer at this address. Tell the person who sent you this link.",
};

const secret = encodeURIComponent(location.hash.slice(1));
let [waitingFor, activeAt, ended] = [null, Date.now(), false];

function post(request, options) {
  const headers = { "Content-Type": "application/json", "Evalkit-Link": secret };
  return fetch(location.pathname, { method: "POST", headers, body: JSON.stringify(request), redirect: "error", ...options });
}

// The machine repeats a request that gets no reply, so a failure here needs no more than to be dropped.
async function ask(request) {
  const response = await post(request, { signal: AbortSignal.timeout(GIVE_UP_MS) });
  if (response.ok) return deliver({ type: "reply", ...(await response.json()) });
  if ((ended = response.status in ENDED)) return deliver({ type: "end", message: ENDED[response.status] });
  if ([400, 413].includes(response.status)) deliver({ type: "reply", to: request.id, error: "The server did not accept the request. If your text is very long, shorten it; otherwise reload this page." });
}

const deliver = mount(document.body, {
  name: secret,
  welcomes: true,
  silence: "The server is not answering. ",
  wayBack: "Keep this page open, and it will carry on by itself. If it does not, tell the person who sent you the link.",
  async send(request) {
    if (waitingFor === request.id) return;
    waitingFor = request.id;
    await ask(request).catch(() => {});
    if (waitingFor === request.id) waitingFor = null;
  },
});

for (const type of ["keydown", "pointerdown", "scroll"]) addEventListener(type, () => (activeAt = Date.now()), true);
setInterval(() => ended || Date.now() - activeAt > AWAY_MS || ask({ id: "", present: true }).catch(() => {}), STILL_HERE_MS);
addEventListener("pagehide", () => ended || post({ id: "", present: false }, { keepalive: true }).catch(() => {}));
addEventListener("hashchange", () => location.reload());
// There is nothing else on this page for the keys to go to.
addEventListener("keydown", ({ target }) => target === document.body && document.querySelector(".ek-screen").focus(), true);
