"""The mail that carries a report."""

import logging
from collections.abc import Sequence
from email import policy
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from hashlib import sha256
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from msgspec.structs import replace

from reportgen.delivery.addresses import addresses, recipients, sender
from reportgen.delivery.network import one_line
from reportgen.judging.tickets.command import ticket_command
from reportgen.model.errors import ReportgenError
from reportgen.model.markers import OUTPUT_MARKER
from reportgen.model.privacy import without_homes
from reportgen.model.settings import LookSettings, MailSettings
from reportgen.model.summary import Summary
from reportgen.render.look import Look, look_of
from reportgen.render.templating import templates
from reportgen.render.xlsx.embedded_summary import Enclosures, read_enclosures

log = logging.getLogger(__name__)

_POLICY = policy.SMTP.clone(cte_type="7bit")
_XLSX = "vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_SUBJECT_CHARS = 250
_BODY_PIXELS = 600


class MailedReport(NamedTuple):
    summary: Summary
    workbook: bytes | None
    """None for a night that has no results."""
    filename: str = "report.xlsx"
    note: str | None = None
    """A remark for this mail's readers, shown with the workbook's own."""
    look: LookSettings = LookSettings()
    """For a night with no workbook, or a workbook that has no look of its own."""


class _Picture(NamedTuple):
    png: bytes
    description: str
    width: int
    anchors: Sequence[str] = ()

    @property
    def source(self) -> str:
        """By content, so that a mail client never takes one night's picture for another's."""
        return f"cid:{sha256(self.png).hexdigest()[:24]}@reportgen"


def compose(report: MailedReport, settings: MailSettings, max_bytes: float = float("inf")) -> EmailMessage:
    """To fit in `max_bytes` and the setting, it does without the pictures, then the workbook, then both."""
    # No header shows Bcc, but a wrong address there should fail a dry run too.
    recipients(settings)
    report = report._replace(filename=_header_text(report.filename))
    room = min(max_bytes, settings.max_mb * 1e6)
    look, pictures = _illustrations(report)
    may_attach = report.workbook is not None and len(report.workbook) < room
    for attach, shown in product(dict.fromkeys((may_attach, False)), (pictures, {})):
        message = _message(report, settings, attach, look, shown)
        if len(bytes(message)) <= room:
            break
    if report.workbook is not None and not attach:
        log.warning("%s is too large to attach, so the mail goes without it", report.filename)
    return message


def _illustrations(report: MailedReport) -> tuple[Look, dict[str, _Picture]]:
    """They come from the workbook. A picture that cannot be made never costs the mail."""
    enclosures = read_enclosures(report.workbook) if report.workbook else Enclosures()
    look = look_of(report.look) if enclosures.look == Look() else enclosures.look
    pictures = {}
    if chart := enclosures.chart:
        try:
            from reportgen.render.pictures import MAIL, png_of  # matplotlib is slow to import.

            pictures["chart"] = _Picture(png_of(chart, MAIL), chart.description, _BODY_PIXELS, chart.anchors)
        except Exception as error:
            log.warning("the mail goes without its chart: %s", one_line(str(error)))
    if look.logo:
        pictures["logo"] = _Picture(look.logo.png, report.summary.organisation or "Logo", look.logo.width)
    return look, pictures


def _message(
    report: MailedReport, settings: MailSettings, attach: bool, look: Look, pictures: dict[str, _Picture]
) -> EmailMessage:
    author, filename = sender(settings), report.filename
    values = {"look": look, "chart": pictures.get("chart"), "logo": pictures.get("logo")}
    subject, text, html = _render(report, settings, attach, values)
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
    body: Any = message.get_body(("html",))
    for name, picture in pictures.items():
        # Under a lab's own template that does not show it, it would arrive as a stray attachment.
        if picture.source in html:
            cid = f"<{picture.source.removeprefix('cid:')}>"
            body.add_related(
                picture.png, "image", "png", cid=cid, disposition="inline", filename=f"{name}.png"
            )
    if attach:
        message.add_attachment(report.workbook, maintype="application", subtype=_XLSX, filename=filename)
    # Folded onto a line of its own, a subject of 70 to 78 characters would gain a leading space.
    if message["Subject"].isascii() and len(message["Subject"]) <= 78:
        message.policy = _POLICY.clone(max_line_length=88)
    return message


def _header_text(text: str) -> str:
    """'=?' would start an encoded word, which can decode to a line break and so to another header."""
    return one_line(text).replace("=?", "= ?")


def _render(report: MailedReport, settings: MailSettings, attached: bool, looks: dict[str, Any]) -> list[str]:
    folders = [Path(settings.templates).expanduser()] if settings.templates else []
    if folders and not folders[0].is_dir():
        raise ReportgenError(f"mail.templates names {settings.templates}, which is not a folder")
    archived = report.summary.archived and without_homes(report.summary.archived)
    values = {
        **looks,
        "summary": replace(report.summary, archived=archived),
        "ticket": archived and ticket_command(report.summary.findings, archived.rpartition("/runs/")[0]),
        "notes": list(dict.fromkeys(filter(None, (report.note, report.summary.note)))),
        "filename": report.filename,
        "attached": attached,
        "too_large": report.workbook is not None and not attached,
    }
    environment = templates(folders)
    return [_fill(environment, name, values) for name in ("mail-subject.txt", "mail.txt", "mail.html")]


def _fill(environment: jinja2.Environment, name: str, values: dict[str, Any]) -> str:
    try:
        return environment.get_template(name).render(values).encode(errors="replace").decode()
    except Exception as error:  # A user's template can raise anything.
        line = f", line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
        raise ReportgenError(f"cannot use the mail template {name}{line}: {one_line(str(error))}") from error
