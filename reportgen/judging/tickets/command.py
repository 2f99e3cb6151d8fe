"""The command that a report shows for making a ticket."""

import shlex
from collections.abc import Sequence

from reportgen.model.findings import Finding


def ticket_command(findings: Sequence[Finding], archive: str = "") -> str | None:
    """For the first finding of an archive that is bad news, with any others of its incident."""
    bad = [
        f
        for f in findings
        if f.since and (f.is_open or (f.kind in ("outlier", "target") and f.state == "confirmed"))
    ]
    if not bad:
        return None
    is_one_of_several = sum(finding.incident == bad[0].incident for finding in bad) > 1
    id = bad[0].incident if is_one_of_several else bad[0].id
    command = f"reportgen archive ticket {id} -o ticket-{id}"
    if not archive:
        return command
    # A quoted ~ would not stand for the home folder.
    home, path = ("~/", archive[2:]) if archive.startswith("~/") else ("", archive)
    return f"{command} --archive {home}{shlex.quote(path)}"
