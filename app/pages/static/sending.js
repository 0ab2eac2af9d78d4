// Sends a form without leaving the page, and shows on it what the service objects to.

const LOST = "No answer came from the service. What you entered is still here: check the connection and try again.";
const CANCELLED = "The upload was cancelled. What you entered is still here.";

// Resolves to the service's `location`, or to its `message` and `field`. `onStart` gets the request, to watch or abort it.
export function send(form, onStart = () => {}) {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest(); // Unlike fetch, it reports the progress of an upload.
    request.open("POST", form.getAttribute("action"));
    request.responseType = "json";
    request.setRequestHeader("Accept", "application/json");
    request.setRequestHeader("X-CSRF-Token", document.body.dataset.csrf);
    request.onerror = () => resolve({ message: LOST });
    request.onabort = () => resolve({ message: CANCELLED });
    request.onload = () => {
      const { status, response } = request;
      const understood = response?.location || response?.message;
      resolve(understood ? { status, ...response } : { status, message: `The service could not take this (status ${status}). Try again.` });
    };
    onStart(request);
    const fields = new FormData(form);
    request.send("upload" in form.dataset ? fields : new URLSearchParams(fields));
  });
}

export function clearProblem(form) {
  for (const marked of form.querySelectorAll("[aria-invalid]")) {
    for (const name of ["aria-invalid", "aria-errormessage"]) marked.removeAttribute(name);
  }
  for (const shown of form.querySelectorAll("p.problem[role=alert]")) shown.remove();
}

// The message stands under its field or, if it has none that can be seen, over the form's buttons.
export function showProblem(form, { message, field }) {
  clearProblem(form);
  const note = Object.assign(document.createElement("p"), { className: "problem", textContent: message });
  Object.assign(note, { id: `${form.getAttribute("id")}-problem`, role: "alert" });
  const input = form.querySelector(`[name="${CSS.escape(field ?? "")}"]:enabled:not([type=hidden])`);
  const button = form.querySelector("button:not([type=button])");
  if (input) {
    input.setAttribute("aria-invalid", "true");
    input.setAttribute("aria-errormessage", note.id);
    for (const folded of form.querySelectorAll("details")) folded.open ||= folded.contains(input);
  }
  if (input) (input.closest(".pair, .options") ?? input.closest("label") ?? input).after(note);
  else (button.closest(".row") ?? button).before(note);
  (input ?? button).focus();
  note.scrollIntoView({ block: "nearest" });
}
