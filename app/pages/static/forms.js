// A form that is kept stays on the screen until the service has taken it, and asks before it is left unsaved.

import { clearProblem, send, showProblem } from "./sending.js";
import { forget, stillSignedIn, unsaved, watch } from "./session.js";

const UNTYPED = ["csrf", "request_key"];

function entered(form) {
  const fields = [...new FormData(form)].filter(([name]) => !UNTYPED.includes(name));
  return JSON.stringify(fields.map(([name, value]) => [name, value.name ?? value]));
}

// `deliver` sends the form and resolves to the service's answer.
export function keep(form, deliver = send) {
  const button = form.querySelector("button:not([type=button])");
  const initially = entered(form);
  const changed = () => entered(form) !== initially;
  let sending = false;
  watch(form, changed);
  for (const event of ["input", "change"]) form.addEventListener(event, () => form.classList.toggle("changed", changed()));

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (sending) return;
    sending = true;
    button.ariaDisabled = "true";
    clearProblem(form);
    const answer = (await stillSignedIn()) ? await deliver(form) : {};
    if (answer.location) {
      forget(form);
      // She may yet choose to stay, for another form's sake.
      const mayStay = unsaved().length > 0;
      go(answer.location);
      if (!mayStay) return;
    }
    sending = false;
    button.ariaDisabled = null;
    if (answer.status === 401 && !(await stillSignedIn())) return;
    if (answer.html) showConflict(form, answer.html);
    else if (answer.message) showProblem(form, answer);
  });
}

function go(address) {
  const here = new URL(address, location).pathname + new URL(address, location).search;
  if (here !== location.pathname + location.search) return location.assign(address);
  history.replaceState(null, "", address);
  location.reload();
}

// The service has drawn what someone else did meanwhile, with the field that confirms going ahead.
function showConflict(form, html) {
  const slot = form.querySelector("[data-conflict]");
  slot.innerHTML = html;
  slot.querySelector("input:not([type=hidden]), a").focus();
  slot.scrollIntoView({ block: "nearest" });
  slot.dispatchEvent(new Event("filled", { bubbles: true }));
}
