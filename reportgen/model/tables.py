"""The tables that every run has, whatever its kinds of result. docs/columns.md lists them for users."""

from reportgen.model.schema import declare, text, whole

TEST_KEY = (
    text("suite", "Suite"),
    text("op", "Op"),
    text("backend", "Backend"),
    whole("ranks", "Ranks"),
    whole("workgroups", "Workgroups", number_format="0"),
    whole("threads", "Threads", number_format="0"),
    text("dtype", "Type"),
    text("label", "Label"),
    text("placement", "Placement"),
    text("redop", "Reduction"),
    whole("root", "Root"),
)

TESTS = declare(
    "tests",
    "Tests",
    TEST_KEY,
    (
        text("status", "Status"),
        text("failure", "Failure"),
        text("message", "Message"),
        text("ran_on", "Ran on"),
    ),
)

ENVIRONMENT = declare(
    "environment",
    "Environment",
    (text("key", "Key"),),
    (text("value", "Value"), text("origin", "Origin")),
    placed=False,
)

FILES = declare(
    "files",
    "Files",
    (text("source", "Source"),),
    (
        text("format", "Format"),
        text("status", "Status"),
        whole("rows", "Rows"),
        text("message", "Message"),
        text("digest", "Content digest"),
    ),
    placed=False,
)
