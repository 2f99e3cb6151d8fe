"""The table of sweeps."""

from reportgen.model.names import sweep_name
from reportgen.model.schema import Judging, Kind, cost, declare, rate, real, text, whole
from reportgen.model.tables import TEST_KEY

WRONG_DATA, NO_DATA_MOVED = "wrong data", "no data moved"
"""The values of `flag`. A flagged row gives no key figure."""

SWEEPS = declare(
    "sweeps",
    "Sweeps",
    TEST_KEY,
    (
        whole("msg_bytes", "Message size", "B"),
        whole("volume_bytes", "Volume", "B"),
        cost("latency_us", "Latency", "µs", step="latency_step_us", basis="latency_basis"),
        rate("bandwidth_gbs", "Bandwidth", "GB/s", step="bandwidth_step_gbs", basis="bandwidth_basis"),
        rate("bus_bandwidth_gbs", "Bus bandwidth", "GB/s", step="bandwidth_step_gbs"),
        rate("msgs_per_s", "Message rate", "1/s"),
        text("bandwidth_unit", "Logged unit"),
        text("generation", "Table generation"),
        real("latency_step_us", "Latency resolution", "µs"),
        real("bandwidth_step_gbs", "Bandwidth resolution", "GB/s"),
        text("latency_basis", "Latency basis"),
        text("bandwidth_basis", "Bandwidth basis"),
        text("device", "Device"),
        text("flag", "Flag"),
    ),
    Judging(
        ("bus_bandwidth_gbs", "bandwidth_gbs", "latency_us", "msgs_per_s"),
        sweep_name,
        axis="msg_bytes",
        axis_shown="volume_bytes",
        setup=("ranks", "backend", "dtype"),
        twins=("placement", "out-of-place", "in-place"),
        named_after_file="label",
        logged_units=dict.fromkeys(("bandwidth_gbs", "bus_bandwidth_gbs"), "bandwidth_unit"),
        unless={"flag": (WRONG_DATA,)},
    ),
)


KIND = Kind("sweeps", (SWEEPS,), position=10, draws_on=("tests",))
