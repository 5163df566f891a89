"""Records all that a reader's browser receives, with only the pixel values left out."""

import re

from studies.datasets.models import Arm, Case, Dataset, Stimulus
from studies.design.links import derive_personal_token, get_personal_path
from studies.design.media.models import Bundle, Payload
from studies.reading.views.pages import get_outbox_name
from tests.support.reader import start_reading, submit_answer, wait_for_screen

MEDIA_TYPES = ("application/octet-stream", "video/mp4")
DOM = """() => {
  const copy = document.documentElement.cloneNode(true);
  for (const value of copy.querySelectorAll(".readout .value")) value.remove();  // a pixel's value
  for (const video of copy.querySelectorAll("video")) video.removeAttribute("src");  // made locally
  return copy.outerHTML + JSON.stringify([Object.keys(localStorage), Object.keys(sessionStorage)]);
}"""


def strip_pixels(body, content_type):
    if content_type == "video/mp4":
        start = body.index(b"mdat") - 4
        end = start + int.from_bytes(body[start : start + 4])
        return (body[: start + 8] + body[end:]).decode("latin-1")
    return "" if content_type in MEDIA_TYPES else body.decode()


def record_transcript(page, site_url, reader):
    """Read the whole study, also requesting closed screens, and return each response by key."""
    entries, root = {}, site_url + get_personal_path(reader)
    presentations = list(reader.get_schedule())

    def record_response(method, response):
        body, headers = response.body(), response.headers_array
        text = strip_pixels(body, response.headers.get("content-type"))
        lines = [
            f"{header['name']}: {header['value']}" for header in headers if header["name"] != "Date"
        ]
        if "Check your display" in text:  # its dots, and so its length, are drawn for each reader
            lines, body, text = [], b"", re.sub(r"<circle .*", "", text)
        heading = re.search(r'class="step">(.*)<', text)
        entries[f"{method}{heading[1] if heading else ''} {response.url} {response.status}"] = (
            "\n".join([*lines, f"{len(body)} bytes", text])
        )

    def intercept_request(route):
        response = route.fetch(max_redirects=0)
        record_response(route.request.method, response)
        route.fulfill(response=response)

    page.context.route(f"{site_url}/r/**", intercept_request)
    page.context.on(
        "request",
        lambda sent: sent.url.startswith(("blob:", root)) or entries.setdefault(sent.url, ""),
    )
    page.on(
        "console", lambda message: message.type == "error" and entries.setdefault(message.text, "")
    )
    start_reading(page, root)
    for path in (
        f"{presentations[-1].pk}/",
        f"{presentations[-1].pk}/0",
        f"{presentations[0].pk}/9",
        "nothing",
    ):
        record_response("refused", page.request.get(root + path))
    record_response("refused", page.request.post(f"{root}{presentations[0].pk}/answers", data="{}"))
    for number, presentation in enumerate(presentations):
        assert wait_for_screen(page)
        page.evaluate("new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))")
        entries[f"DOM {number}"] = page.evaluate(DOM)
        submit_answer(page, "11" if presentation.right_id else "1")
    assert not wait_for_screen(page)
    entries["DOM at the end"] = page.evaluate(DOM)
    entries["cookies"] = str(page.context.cookies())
    return entries


def normalize_transcript(entries, reader):
    """Replace what is random for each reader: the link, and one handle for each screen."""
    names = {derive_personal_token(reader): "LINK", get_outbox_name(reader): "OUTBOX"}
    names |= {
        str(presentation.pk): f"SCREEN{number}"
        for number, presentation in enumerate(reader.get_schedule())
    }
    random = re.compile("|".join(names))

    def replace_random_values(text):
        return random.sub(lambda match: names[match[0]], text)

    return {
        replace_random_values(key): replace_random_values(content)
        for key, content in entries.items()
    }


def collect_secrets(phase):
    """Return every name, key and hash from which an arm or a case could be looked up."""
    words = {phase.study.name, *Arm.objects.values_list("name", flat=True)}
    words |= {
        *Dataset.objects.values_list("name", flat=True),
        *Case.objects.values_list("label", flat=True),
    }
    for block, question in phase.protocol.iter_questions():
        words |= {block.key, block.name, question.key}
    for rows in (
        Arm.objects,
        Case.objects,
        Stimulus.objects,
        Bundle.objects,
        Payload.objects,
        phase.stimuli,
    ):
        words |= {form for pk in rows.values_list("pk", flat=True) for form in (str(pk), pk.hex)}
    words |= {digest[:12] for digest in Stimulus.objects.values_list("sha256", flat=True)}
    for model in (Stimulus, Payload):
        words |= {name.rpartition("/")[2] for name in model.objects.values_list("file", flat=True)}
    return words
