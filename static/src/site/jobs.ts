/** Handles the events of job progress cards, which htmx polls. */
import "htmx.org";

// Reload when a job ends, unless that would discard form input or cancel a navigation.
let isPageInUse = false;
for (const type of ["input", "beforeunload"]) {
  addEventListener(type, () => {
    isPageInUse = true;
  });
}
document.addEventListener("job-ended", ({ target }) => {
  if (!isPageInUse && !(target as Element).closest("[data-no-reload]")) location.reload();
});

// An expired session redirects the poll to the sign-in page; htmx would swap in empty content.
document.addEventListener("htmx:beforeOnLoad", (event) => {
  const { xhr } = (event as CustomEvent<{ xhr: XMLHttpRequest }>).detail;
  if (new URL(xhr.responseURL).pathname !== "/sign-in/") return;
  event.preventDefault();
  if (!isPageInUse)
    location.assign(
      `/sign-in/?${new URLSearchParams({ next: location.pathname + location.search })}`,
    );
});
