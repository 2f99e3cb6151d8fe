import subprocess
import sys
import zipfile

from tests.support import PROJECT


def test_the_wheel_runs_from_any_folder(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, PROJECT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    (tmp_path / "elsewhere").mkdir()
    script = f"""
import sys
sys.path.insert(0, {str(tmp_path / "site")!r})
import reportgen
reportgen.init()
reportgen.build({str(PROJECT / "sample_logs")!r})
reportgen.mail("report.xlsx", dry_run="report.eml")
print(reportgen.__file__)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path / "elsewhere", capture_output=True, text=True
    )
    assert done.stdout.startswith(str(tmp_path / "site")), done.stderr
    assert "1 failed test" in (tmp_path / "elsewhere/report.eml").read_text()
