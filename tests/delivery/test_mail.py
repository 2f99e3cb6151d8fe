import email
import io
import re
from email import policy
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from msgspec.structs import replace
from PIL import Image

from reportgen.delivery.addresses import recipients
from reportgen.delivery.mail import MailedReport, compose
from reportgen.model.errors import ReportgenError
from reportgen.model.findings import EnvironmentChange
from reportgen.model.markers import OUTPUT_MARKER
from reportgen.model.settings import LookSettings, MailSettings
from reportgen.model.summary import Figure, Item
from reportgen.render.outputs import rendered
from tests.delivery.reports import REPORT, SUMMARY
from tests.render.documents import FLEET_CHART, fleet
from tests.support import write_tree


def received(report=REPORT, **settings):
    content = bytes(compose(report, MailSettings(**settings)))
    assert content.isascii()
    assert OUTPUT_MARKER.encode() in content[:1000]
    return email.message_from_bytes(content, policy=policy.default)


def bodies(message):
    return [message.get_body((kind,)).get_content() for kind in ("plain", "html")]


def test_the_mail_has_the_verdict_first_and_the_workbook_intact():
    message = received(to=("Équipe <perf@example.org>, b@example.org",), cc=("c@example.org",))
    assert message["Subject"] == "MI300X nightly 2026-12-30: 2 regressions, 1 failed test"
    assert (message["To"], message["Cc"]) == ("Équipe <perf@example.org>, b@example.org", "c@example.org")
    for body in bodies(message):
        places = [body.index(text) for text in (SUMMARY.verdict, "down 55%", "1.84 µs", "7.0.2")]
        assert places == sorted(places)
    (attachment,) = message.iter_attachments()
    assert (attachment.get_filename(), attachment.get_content()) == ("nightly.xlsx", REPORT.workbook)


def test_a_workbook_over_the_limit_once_encoded_is_replaced_by_its_place():
    message = received(max_mb=0.07)
    assert not list(message.iter_attachments())
    assert all("too large" in body and SUMMARY.archived in body for body in bodies(message))


def test_the_place_shows_no_home_directory():
    report = MailedReport(replace(SUMMARY, archived="/home/someone/archive/report.xlsx"), b"")
    assert all("at ~/archive/report.xlsx" in body for body in bodies(received(report)))


def test_a_night_without_a_workbook_speaks_of_none():
    message = received(MailedReport(SUMMARY, None))
    assert not list(message.iter_attachments())
    assert not any("attach" in body for body in bodies(message))


def test_a_long_list_is_cut_and_says_by_how_much():
    summary = replace(SUMMARY, attention=(Item("bad", "Failed", "word " * 500),) * 500)
    text, html = bodies(received(MailedReport(summary, b"")))
    assert "480 more" in text and "480 more" in html
    assert len(html) < 100_000


@given(st.text())
@example("x\r\nBcc: other@example.org\r\n\r\n")
@example("=?utf-8?q?x=0D=0ABcc:_other@example.org?=")
@example("\udcff\u2028")
def test_no_text_adds_a_header_or_markup(noise):
    text = f"{noise}<img src=x>"
    summary = replace(
        SUMMARY,
        **dict.fromkeys(("title", "date", "headline", "verdict", "system", "note", "archived"), text),
        attention=(Item("bad", text, text),),
        figures=(Figure(text, text, text),),
        environment={text: text},
        environment_changes=(EnvironmentChange(key=text, old=text, new=text, folder=text),),
    )
    message = received(MailedReport(summary, b"x", text, f"{text}!"))
    assert len(message.keys()) == 9 and "Bcc" not in message
    assert "\n" not in message["Subject"]
    assert "<img" not in bodies(message)[1]
    assert len(list(message.iter_attachments())) == 1


def test_a_given_subject_and_note_are_plain_text():
    message = received(REPORT._replace(note="{{ 7 * 7 }}"), subject="{{ 7 * 7 }}\nmore")
    assert message["Subject"] == "{{ 7 * 7 }} more"
    assert all("{{ 7 * 7 }}" in body for body in bodies(message))


def test_one_template_can_be_overridden_alone(tmp_path):
    write_tree(tmp_path, {"mail-subject.txt": "[lab] {{ summary.headline }}\n"})
    message = received(templates=str(tmp_path))
    assert message["Subject"] == "[lab] 2 regressions, 1 failed test"
    assert bodies(message) == bodies(received())


@pytest.mark.parametrize(
    ("template", "error"), [("\n{% if %}", "mail.html, line 2"), ("{{ summary.nope }}", "mail.html: .*nope")]
)
def test_a_broken_template_is_named(tmp_path, template, error):
    with pytest.raises(ReportgenError, match=error):
        received(templates=str(write_tree(tmp_path, {"mail.html": template})))


@pytest.mark.parametrize(
    "address",
    ["", "team", "a@", "a@example.org b@example.org", "a@example.org\nBcc: b@example.org", "é@x.org"],
)
def test_a_wrong_address_is_refused(address):
    with pytest.raises(ReportgenError, match="is not a mail address"):
        received(bcc=(address,))


def test_each_recipient_counts_once():
    settings = MailSettings(to=("Perf Team <a@example.org>",), cc=("A@example.org",), bcc=("b@example.org",))
    assert recipients(settings) == ["a@example.org", "b@example.org"]


def fleet_report(**look):
    document = fleet(**look)
    return MailedReport(document.summary, rendered(document, Path("report.xlsx")))


def pictures_in(message):
    return {
        part["Content-ID"].strip("<>"): part
        for part in message.walk()
        if part.get_content_maintype() == "image"
    }


def test_the_chart_and_the_look_come_from_the_workbook_alone(tmp_path):
    Image.new("RGB", (90, 30), "teal").save(logo := tmp_path / "logo.png")
    report = fleet_report(accent="#5B2C83", logo=str(logo))
    logo.unlink()
    message = received(report)
    text, html = bodies(message)
    shown = dict(re.findall(r'<img src="cid:(.*?)" alt="(.*?)"', html))
    assert list(shown.values()) == ["Logo", FLEET_CHART.description]
    assert [Image.open(io.BytesIO(pictures_in(message)[cid].get_content())).width for cid in shown] == [
        264,
        1040,
    ]
    assert html.index('href="#chart"') < html.index('name="chart"') < html.index("Key figures")
    assert "#5B2C83" in html and "2% above the baseline" in html and "2% above the baseline" in text
    assert [part.get_filename() for part in message.iter_attachments()] == ["report.xlsx"]


def test_pictures_give_way_to_the_workbook_and_to_a_template_without_them(tmp_path):
    report = fleet_report()
    for settings in (
        {"max_mb": (len(report.workbook) * 1.4 + 10_000) / 1e6},
        {"templates": str(write_tree(tmp_path, {"mail.html": "{{ summary.verdict }}"}))},
    ):
        message = received(report, **settings)
        assert not pictures_in(message) and "<img" not in bodies(message)[1]
        assert len(list(message.iter_attachments())) == 1


def test_a_lost_logo_does_not_cost_the_mail_of_a_night_with_no_results(tmp_path, caplog):
    message = received(MailedReport(SUMMARY, None, look=LookSettings(logo=str(tmp_path / "gone.png"))))
    assert SUMMARY.verdict in bodies(message)[0] and "gone.png" in caplog.text
