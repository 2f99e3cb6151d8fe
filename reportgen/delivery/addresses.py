"""Who a mail is from and to."""

import socket
from collections.abc import Iterable
from email import policy
from email.errors import ObsoleteHeaderDefect
from email.headerregistry import Address

from reportgen.model.errors import ReportgenError
from reportgen.model.settings import MailSettings


def addresses(texts: Iterable[str]) -> list[Address]:
    """Each text is an address, 'Name <address>', or several of these between commas."""
    return [address for text in texts for address in _parse(text)]


def recipients(settings: MailSettings) -> list[str]:
    """The bare addresses of To, Cc and Bcc, once each."""
    found: dict[str, str] = {}
    for address in addresses((*settings.to, *settings.cc, *settings.bcc)):
        found.setdefault(address.addr_spec.lower(), address.addr_spec)
    return list(found.values())


def sender(settings: MailSettings) -> Address:
    login = settings.username if "@" in (settings.username or "") else None
    if not (given := settings.sender or login):
        return Address("reportgen", "reportgen", socket.gethostname())
    first, *others = _parse(given)
    if others:
        raise ReportgenError(f"a mail has one sender, but {given!r} names several")
    return first


def _parse(text: str) -> list[Address]:
    wrong = ReportgenError(f"{text!r} is not a mail address; write it as perf-team@example.org")
    # An encoded word could decode to a line break, and so to another header.
    if not text.isprintable() or "=?" in text:
        raise wrong
    try:
        header = policy.default.header_factory("to", text)
        found = [
            Address(a.display_name, a.username, a.domain.encode("idna").decode()) for a in header.addresses
        ]
    except Exception:  # The standard library's parser fails on odd input in many undocumented ways.
        raise wrong from None
    faulty = any(not isinstance(defect, ObsoleteHeaderDefect) for defect in header.defects)
    if faulty or not found or not all(a.username and a.domain and a.username.isascii() for a in found):
        raise wrong
    return found
