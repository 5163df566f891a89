/** Prevents double submission of forms. A button with `data-confirm` asks for confirmation. */

document.addEventListener("submit", (event) => {
  const button = event.submitter;
  if (!button || event.defaultPrevented) return;
  const question = button.dataset.confirm;
  if (button.ariaBusy || (question && !confirm(question))) return event.preventDefault();
  button.ariaBusy = "true";
});

function clearBusyButtons(): void {
  for (const button of document.querySelectorAll("button[aria-busy]")) button.ariaBusy = null;
}

// After the browser's Back or Stop button, the form is on screen and must be submittable again.
addEventListener("pageshow", ({ persisted }) => persisted && clearBusyButtons());
window.navigation?.addEventListener("navigateerror", clearBusyButtons);
