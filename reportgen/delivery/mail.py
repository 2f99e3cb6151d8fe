"""The mail that carries a report."""

import logging
from email import policy
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from jinja2.sandbox import SandboxedEnvironment
from msgspec.structs import replace

from reportgen.delivery.addresses import addresses, recipients, sender
from reportgen.delivery.network import one_line
from reportgen.model.bundled import bundled
from reportgen.model.environment import fact_title
from reportgen.model.errors import ReportgenError
from reportgen.model.markers import OUTPUT_MARKER
from reportgen.model.privacy import without_homes
from reportgen.model.settings import MailSettings
from reportgen.model.summary import Summary

log = logging.getLogger(__name__)

_POLICY = policy.SMTP.clone(cte_type="7bit")
_XLSX = "vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_SUBJECT_CHARS = 250


class Report(NamedTuple):
    summary: Summary
    workbook: bytes | None
    """None for a night that has no results."""
    filename: str = "report.xlsx"
    note: str | None = None
    """A remark for this mail's readers, shown with the workbook's own."""


def is_due(summary: Summary, settings: MailSettings) -> bool:
    """Whether `nightly` mails this night. Bad or doubtful news always goes: silence looks like success."""
    has_findings = any(finding.state != "accepted" for finding in summary.findings)
    return settings.when == "always" or summary.tone in ("bad", "warning") or has_findings


def compose(report: Report, settings: MailSettings, max_bytes: float = float("inf")) -> EmailMessage:
    """The workbook is left out if the encoded message would be over `max_bytes` or the setting."""
    room = min(max_bytes, settings.max_mb * 1e6)
    if report.workbook is None:
        return _message(report, settings, attach=False)
    if len(report.workbook) < room:
        message = _message(report, settings, attach=True)
        if len(bytes(message)) <= room:
            return message
    log.warning("%s is too large to attach, so the mail goes without it", report.filename)
    return _message(report, settings, attach=False)


def _message(report: Report, settings: MailSettings, attach: bool) -> EmailMessage:
    # No header shows Bcc, but a wrong address there should fail a dry run too.
    recipients(settings)
    author, filename = sender(settings), _header_text(report.filename)
    subject, text, html = _render(report._replace(filename=filename), settings, attach)
    message = EmailMessage(_POLICY)
    message["Comments"] = OUTPUT_MARKER
    message["From"] = author
    message["To"] = addresses(settings.to) or "undisclosed-recipients:;"
    if settings.cc:
        message["Cc"] = addresses(settings.cc)
    message["Subject"] = _header_text(settings.subject or subject)[:_SUBJECT_CHARS]
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = make_msgid(domain=author.domain)
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(text, cte="quoted-printable")
    message.add_alternative(html, subtype="html", cte="quoted-printable")
    if attach:
        message.add_attachment(report.workbook, maintype="application", subtype=_XLSX, filename=filename)
    # Folded onto a line of its own, a subject of 70 to 78 characters would gain a leading space.
    if message["Subject"].isascii() and len(message["Subject"]) <= 78:
        message.policy = _POLICY.clone(max_line_length=88)
    return message


def _header_text(text: str) -> str:
    """'=?' would start an encoded word, which can decode to a line break and so to another header."""
    return one_line(text).replace("=?", "= ?")


def _render(report: Report, settings: MailSettings, attached: bool) -> list[str]:
    folders = [bundled("templates")]
    if settings.templates:
        folders.insert(0, Path(settings.templates).expanduser())
        if not folders[0].is_dir():
            raise ReportgenError(f"mail.templates names {settings.templates}, which is not a folder")
    templates = SandboxedEnvironment(
        loader=jinja2.FileSystemLoader(folders),
        autoescape=lambda name: not (name or "").endswith(".txt"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["fact_title"] = fact_title
    archived = report.summary.archived
    values = {
        "summary": replace(report.summary, archived=archived and without_homes(archived)),
        "notes": list(dict.fromkeys(filter(None, (report.note, report.summary.note)))),
        "filename": report.filename,
        "attached": attached,
        "too_large": report.workbook is not None and not attached,
    }
    return [_fill(templates, name, values) for name in ("mail-subject.txt", "mail.txt", "mail.html")]


def _fill(templates: jinja2.Environment, name: str, values: dict[str, Any]) -> str:
    try:
        return templates.get_template(name).render(values).encode(errors="replace").decode()
    except Exception as error:  # A user's template can raise anything.
        line = f", line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
        raise ReportgenError(f"cannot use the mail template {name}{line}: {one_line(str(error))}") from error
