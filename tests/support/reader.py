"""Playwright actions on the reader's pages: consent, the display check and answering."""

IDLE_SELECTOR = (
    "body[data-open], body[data-mode=card]:not([data-rest=preparing]), body[data-mode=feedback]"
)
PREPARATION_TIMEOUT_MS = 300_000


def submit_consent(page):
    page.get_by_label("Your specialty").fill("Nuclear medicine")
    page.get_by_label("Years of experience").fill("12")
    page.get_by_label("I agree to take part").check()
    page.get_by_role("button", name="Continue").click()


def submit_display_check(page):
    for name in ("dark", "bright"):
        field = page.get_by_label(f"Dots in the {name} panel")
        field.wait_for()
        field.fill(str(page.locator(f"#{name}-panel circle").count()))
    page.get_by_role("button", name="Start reading").click()


def start_reading(page, link):
    """Open a new personal link, or an open link, and continue to the reading room."""
    page.goto(link)
    submit_consent(page)
    submit_display_check(page)


def wait_for_screen(page):
    """Skip introductions and wait for an answerable screen. Return False if none is left."""
    while True:
        page.wait_for_selector(IDLE_SELECTOR, state="attached", timeout=PREPARATION_TIMEOUT_MS)
        if page.locator("body[data-open]").count():
            return True
        if not page.locator("[data-mode=card] #card button, [data-mode=feedback]").count():
            if page.locator("body[data-mode=card]:not([data-rest=preparing])").count():
                return False
            continue
        page.keyboard.press("Enter")


def submit_answer(page, keys, comment=None):
    """Press one key for each question (for a choice: 1 left, 2 right, 3 tie), and save."""
    assert wait_for_screen(page), page.locator("#card").inner_text()
    page.keyboard.type(keys)
    if comment:
        page.keyboard.type(f"t{comment}")
        page.keyboard.press("Enter")
    number = page.locator("body").get_attribute("data-number")
    page.keyboard.press("Enter")
    page.wait_for_selector("body:not([data-mode=saving])", state="attached")
    still_open = page.locator(f"body[data-open][data-number='{number}']").count()
    assert not still_open, page.locator("#status").inner_text()


def read_sitting(page, choose_keys):
    """Answer every screen with the keys `choose_keys(index)`, and return those keys in order."""
    pressed_keys = []
    while wait_for_screen(page):
        pressed_keys.append(str(choose_keys(len(pressed_keys))))
        submit_answer(page, pressed_keys[-1])
    return pressed_keys
