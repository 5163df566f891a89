"""Keeps the secret part of links out of the log."""

import logging
import re

SECRET_PATH = re.compile(r"(?<![\w.])(/r/|/password/|/setup/)\S+")


class RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return SECRET_PATH.sub(r"\1…", super().format(record))
