// Sends a form that holds a file, showing progress. A refusal leaves the form as it was filled in.

const form = document.querySelector("form[data-upload]");
const [progress, problem, submit] = ["progress", "[role=alert]", "[type=submit]"].map((s) => form.querySelector(s));

function fail(message, field) {
  progress.hidden = true;
  submit.disabled = false;
  problem.textContent = message;
  const input = form.querySelector(`[name="${CSS.escape(field ?? "")}"]:enabled`);
  if (input) input.ariaInvalid = "true";
  (input ?? submit).focus();
}

function send() {
  const request = new XMLHttpRequest(); // Unlike fetch, it reports the progress of an upload.
  request.open("POST", form.action);
  request.responseType = "json";
  request.setRequestHeader("Accept", "application/json");
  request.setRequestHeader("X-CSRF-Token", form.dataset.csrf);
  request.upload.onprogress = ({ loaded, total }) => (progress.value = loaded / total);
  request.onerror = () => fail("The upload was interrupted. Check the connection and try again.");
  request.onload = () => {
    const { location: next, message, field } = request.response ?? {};
    if (next) location.assign(next);
    else fail(message ?? `The service could not take the upload (status ${request.status}).`, field);
  };
  request.send(new FormData(form));
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  for (const input of form.elements) input.ariaInvalid = null;
  const file = form.querySelector("[data-max-bytes]");
  if (file.files[0].size > Number(file.dataset.maxBytes)) {
    return fail(`This file is over the limit of ${file.dataset.maxBytes / 2 ** 20} MiB.`, file.name);
  }
  problem.textContent = "";
  Object.assign(progress, { hidden: false, value: 0 });
  submit.disabled = true;
  send();
});

// The back button may restore this page as it was left, in mid-upload.
addEventListener("pageshow", () => {
  progress.hidden = true;
  submit.disabled = false;
});
