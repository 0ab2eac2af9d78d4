// Keeps a page to the person it was shown to. Clinic computers are shared, and all tabs have one cookie.
//
// When the sign-in ends, a page goes to sign-in. One with unsaved work is first taken out of the document and
// held in this module's memory, never in storage, and it comes back only for the same person.

import { send, showProblem } from "./sending.js";

const CHECK_EVERY_MS = 20_000;
const RESUMED = "You are signed in again. This has not been saved yet.";

export const { visitor } = document.body.dataset;
const tabs = new BroadcastChannel("sign-in");
const next = new URLSearchParams({ next: location.pathname + location.search });
const signInAddress = location.pathname === "/" ? "/sign-in" : `/sign-in?${next}`;
// The forms that are watched, each with a function that says whether it has changed.
const drafts = new Map();
let held = null;

export const watch = (form, changed) => drafts.set(form, changed);
export const forget = (form) => drafts.delete(form);
export const unsaved = () => [...drafts].filter(([, changed]) => changed()).map(([form]) => form);

// Resolves to false if the page's reader is no longer signed in. A service that does not answer has ended nothing.
export async function stillSignedIn(byAnotherTab = false) {
  const now = await fetch("/sign-in/status").then((reply) => (reply.ok ? reply.json() : null), () => null);
  if (!now) return !held;
  if (now.visitor === visitor) resume();
  else if (!visitor) location.reload();
  else if (!now.visitor && unsaved().length) await hold();
  else leave(now.visitor || byAnotherTab ? "/sign-in" : signInAddress);
  useToken(now.csrf);
  return now.visitor === visitor;
}

function useToken(csrf) {
  // A token that came while the browser had no cookie is older than the sign-in form's own.
  if (held) return;
  document.body.dataset.csrf = csrf;
  for (const input of document.querySelectorAll("[name=csrf]")) input.value = csrf;
}

function leave(address) {
  drafts.clear();
  held = null;
  document.body.replaceChildren();
  location.replace(address);
}

async function hold() {
  if (!held) {
    held = { body: document.body, title: document.title, address: location.href, top: scrollY };
    document.body = document.createElement("body");
    history.replaceState(null, "", signInAddress);
  }
  if (document.querySelector("#sign-in")) return;
  const page = await signInPage();
  if (!held || !page?.querySelector("#held") || document.querySelector("#sign-in")) return;
  document.title = page.title;
  document.body = page.body;
  document.querySelector("#held").hidden = false;
  for (const link of document.querySelectorAll("main a")) link.target = "_blank";
  document.querySelector("#sign-in").addEventListener("submit", signInAgain);
  document.querySelector("[name=name]").focus();
}

async function signInPage() {
  const html = await fetch("/sign-in").then((reply) => reply.text(), () => null);
  return html && new DOMParser().parseFromString(html, "text/html");
}

async function signInAgain(event) {
  event.preventDefault();
  const form = event.target;
  form.elements.csrf.value = (await signInPage())?.body.dataset.csrf;
  const answer = await send(form);
  if (!answer.location) return showProblem(form, answer);
  const { visitor: now } = (await signInPage()).body.dataset;
  if (now !== visitor) return leave("/");
  await stillSignedIn();
  tabs.postMessage(document.body.dataset.csrf);
}

function resume() {
  if (!held) return;
  const { body, title, address, top } = held;
  held = null;
  Object.assign(document, { body, title });
  history.replaceState(null, "", address);
  scrollTo(0, top);
  for (const form of unsaved()) showProblem(form, { message: RESUMED });
}

if (visitor || location.pathname === "/sign-in") {
  // Signing in or out changes the token, so a page that opens with another has news for the rest.
  tabs.postMessage(document.body.dataset.csrf);
  tabs.onmessage = ({ data }) => data !== document.body.dataset.csrf && stillSignedIn(true);
  document.addEventListener("visibilitychange", () => document.hidden || stillSignedIn());
  if (visitor) setInterval(stillSignedIn, CHECK_EVERY_MS);
  // The Back button may bring a page out of the browser's memory, with no request.
  addEventListener("pagehide", () => (document.documentElement.hidden = true));
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
}
addEventListener("beforeunload", (event) => unsaved().length && event.preventDefault());
