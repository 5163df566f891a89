"""A reader without a browser: the requests that the reading room's script makes."""

from uuid import uuid4

from django.test import Client

from studies.design.links import get_personal_path


class ReaderClient:
    def __init__(self, reader):
        self.reader, self.root = reader, get_personal_path(reader)
        self.client = Client(enforce_csrf_checks=True)

    def get_state(self):
        return self.client.get(f"{self.root}state").json()["state"]

    def get_image(self, handle, pane=0, **headers):
        return self.client.get(f"{self.root}{handle}/{pane}", headers=headers)

    def submit_answer(self, handle, value=3, **changes):
        answers = [{"question": "0", "value": value}]
        body = {"id": uuid4(), "replaces": 0, "answers": answers, "active_ms": 1000} | changes
        return self.client.post(f"{self.root}{handle}/answers", body, "application/json")

    def answer_screens(self, count=1, value=3):
        """Answer the next `count` screens, and return their handles."""
        handles = []
        for _ in range(count):
            handles.append(self.get_state()["current"]["handle"])
            reply = self.submit_answer(handles[-1], value)
            assert reply.status_code == 200, reply.json()
        return handles
