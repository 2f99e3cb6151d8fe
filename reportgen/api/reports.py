"""Building the report of one run, and writing any report to its files."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from reportgen.api.loading import Paths, as_paths, load_retested, settled
from reportgen.delivery.files import write_files
from reportgen.document import document_of
from reportgen.model.document import Document
from reportgen.model.errors import ReportgenError
from reportgen.model.findings import Finding
from reportgen.model.markers import OWN_OUTPUT
from reportgen.model.run import Run
from reportgen.model.settings import Settings
from reportgen.model.summary import Summary
from reportgen.render.outputs import check_output, rendered

DEFAULT_OUTPUT = "report.xlsx"

Outputs = str | Path | Iterable[str | Path]
"""One file to write or several. Each one's suffix chooses its format: .xlsx, .html or .md."""


@dataclass(frozen=True, eq=False)
class Report:
    paths: tuple[Path, ...]
    """The files that were written."""
    summary: Summary
    runs: tuple[Run, ...]
    regressed: bool = False
    """Whether `--fail-on-regression` would trip."""

    @property
    def path(self) -> Path | None:
        """The first file that was written, if any was."""
        return self.paths[0] if self.paths else None

    @property
    def has_outlier(self) -> bool:
        """Whether `--fail-on-outlier` would trip."""
        # Among peers, a node that fails a test or lacks one stands out too.
        if self.summary.counts.get("failed_on_nodes"):
            return True
        return any(f.kind == "outlier" or (f.kind == "missing" and f.node) for f in self._standing)

    @property
    def missed_target(self) -> bool:
        """Whether `--fail-on-target` would trip."""
        return any(finding.kind == "target" for finding in self._standing)

    @property
    def _standing(self) -> list[Finding]:
        return [finding for finding in self.summary.findings if finding.state in ("", "confirmed")]


def build(
    paths: Paths, output: Outputs = DEFAULT_OUTPUT, settings: Settings | None = None, *, retest: Paths = ()
) -> Report:
    """Writes the report of the logs in `paths`.

    The results in each path of `retest`, in turn, replace those of the same test on the same nodes.
    """
    outputs = checked_outputs(output)
    paths, retests = as_paths(paths), as_paths(retest) if retest else []
    settings = settled(settings, [*paths, *retests])
    run = load_retested(paths, retests, settings)
    spare_inputs(outputs, [run])
    return Report(outputs, publish(document_of(run, settings), outputs, settings), (run,))


def checked_outputs(output: Outputs) -> tuple[Path, ...]:
    """Each file once. A suffix that names no format of ours is refused here, before any work."""
    named = [output] if isinstance(output, str | os.PathLike) else output
    outputs = tuple(dict.fromkeys(map(Path, named)))
    if not outputs:
        raise ReportgenError("no output was given; name a file such as report.xlsx")
    for path in outputs:
        check_output(path)
    return outputs


def spare_inputs(outputs: Sequence[Path], runs: Sequence[Run]) -> None:
    """An earlier report may be replaced, even inside the logs; nothing else that was read may."""
    inputs = [original.path for run in runs for original in run.originals if original.left_out != OWN_OUTPUT]
    for output in filter(Path.is_file, outputs):
        status = output.stat()
        for path in inputs:
            with suppress(OSError):
                if os.path.samestat(status, path.stat()):
                    raise ReportgenError(f"{output} is one of the inputs; choose another output with -o")


def publish(document: Document, outputs: Sequence[Path], settings: Settings) -> Summary:
    """Writes the report, with any template as its workbook."""
    workbook = None
    if settings.template and "xlsx" in map(check_output, outputs):
        document, workbook = in_template(document, settings.template)
    write_report(document, outputs, settings, workbook)
    return document.summary


def in_template(document: Document, template: str) -> tuple[Document, bytes]:
    from reportgen.render.template.report import filled  # Its libraries are slow to import.

    return filled(document, Path(template))


def write_report(
    document: Document, outputs: Sequence[Path], settings: Settings, workbook: bytes | None = None
) -> None:
    """Writes all the files or none. `workbook` saves drawing that again."""
    for output in outputs:
        with suppress(OSError):
            if settings.template and output.samefile(settings.template):
                raise ReportgenError(f"{output} is the template; choose another output with -o")
    contents = {"xlsx": workbook} if workbook else {}
    for path in outputs:
        if (format := check_output(path)) not in contents:
            contents[format] = rendered(document, path)
    write_files((path, [contents[check_output(path)]]) for path in outputs)
