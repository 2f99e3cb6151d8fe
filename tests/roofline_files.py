"""What the tests of the roofline formats share."""

import csv
import io

from reportgen.model.frames import rows_of
from tests.support import SAMPLES, parse, write_tree


def sample(name):
    return (SAMPLES / name).read_text()


def read(root, files):
    return parse(write_tree(root, files))


def where(frame, **wanted):
    return [row for row in rows_of(frame) if all(row[name] == value for name, value in wanted.items())]


def only(frame, **wanted):
    [row] = where(frame, **wanted)
    return row


def pick(row, *names):
    return tuple(row[name] for name in names)


def records(text):
    return list(csv.DictReader(io.StringIO(text)))


def csv_text(rows, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n", **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
