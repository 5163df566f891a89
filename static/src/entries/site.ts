/** Entry point of every page outside the reading room. */
import "@picocss/pico/css/pico.min.css";
import "../site/frame.css";
import "../site/forms.css";
import "../site/parts.css";
import "../site/report.css";
import "../site/jobs";
import "../site/submission";

// <button data-copy="text"> copies the text. The Clipboard API is unavailable over plain HTTP.
document.addEventListener("click", async ({ target }) => {
  if (!(target instanceof HTMLButtonElement) || !target.dataset.copy) return;
  if (!isSecureContext) return void prompt("Copy this:", target.dataset.copy);
  await navigator.clipboard.writeText(target.dataset.copy);
  target.dataset.label ??= target.textContent ?? "";
  target.textContent = "Copied";
  setTimeout(() => target.replaceChildren(target.dataset.label ?? ""), 1500);
});

// <input type="checkbox" data-check-all="NAME"> toggles all NAME checkboxes and requires one.
for (const selectAll of document.querySelectorAll<HTMLInputElement>("[data-check-all]")) {
  const checkboxes = [
    ...document.getElementsByName(selectAll.dataset.checkAll ?? ""),
  ] as HTMLInputElement[];
  const syncSelectAll = (event?: Event) => {
    if (event?.target === selectAll)
      for (const checkbox of checkboxes) checkbox.checked = selectAll.checked;
    const checkedCount = checkboxes.filter((checkbox) => checkbox.checked).length;
    selectAll.checked = checkedCount === checkboxes.length;
    selectAll.indeterminate = checkedCount > 0 && !selectAll.checked;
    selectAll.setCustomValidity(checkedCount ? "" : "Choose at least one.");
  };
  selectAll.form?.addEventListener("change", syncSelectAll);
  syncSelectAll();
}

document.querySelector("form [role=alert]:not([hidden])")?.scrollIntoView({ block: "nearest" });
document.querySelector<HTMLElement>("[aria-invalid=true]")?.focus();
