"""Reads a page's forms as a browser would submit them."""

from html.parser import HTMLParser
from urllib.parse import urljoin, urlsplit


class FormParser(HTMLParser):
    """Collects the action and the successful controls of each form with `method="post"`."""

    def __init__(self):
        super().__init__()
        self.forms, self.values, self.select, self.textarea = [], {}, None, None

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        name = None if "disabled" in attributes else attributes.get("name")
        if tag == "form":
            self.values = {}
            if attributes.get("method") == "post":
                self.forms.append((attributes.get("action", ""), self.values))
        elif tag == "input" and name and attributes.get("type") in ("checkbox", "radio"):
            selected = [attributes.get("value", "on")] if "checked" in attributes else []
            self.values.setdefault(name, []).extend(selected)
        elif tag == "input" and name:
            is_file = attributes.get("type") == "file"
            self.values[name] = [] if is_file else [attributes.get("value", "")]
        elif tag == "select":
            self.select = name
        elif tag == "option" and self.select:
            if "selected" in attributes or self.select not in self.values:
                self.values[self.select] = [attributes.get("value", "")]
        elif tag == "textarea" and name:
            self.textarea, self.values[name] = name, [""]

    def handle_data(self, data):
        if self.textarea:
            self.values[self.textarea] = [data.removeprefix("\n").replace("\n", "\r\n")]

    def handle_endtag(self, tag):
        self.textarea = None


def parse_forms(response):
    """Return the path that each POST form in `response` targets, with its values by name."""
    parser = FormParser()
    parser.feed(response.content.decode())
    base = response.request["PATH_INFO"]
    return [(urlsplit(urljoin(base, action)).path, values) for action, values in parser.forms]


def get_form_values(response, field_name):
    """Return the values of the first form in `response` that has the control `field_name`."""
    return next(values for _, values in parse_forms(response) if field_name in values)
