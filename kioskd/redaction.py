"""Keeps the passwords in addresses out of logs and errors."""

import re

# Up to the last @, since people paste passwords with an unescaped @ or / in them.
_LOGIN = re.compile(r"(?<=://)\S*@")
_QUERY = re.compile(r"(?i)((?:pass(?:word|wd)?|pwd|pas|token|secret|key|auth)=)[^&\s]+")


def redact(text: str) -> str:
    return _QUERY.sub(r"\1***", _LOGIN.sub("***@", text))
