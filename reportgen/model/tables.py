"""Every table, declared once. docs/tables.md describes them for users."""

from reportgen.model import names
from reportgen.model.schema import Judging, cost, declare, rate, real, share, text, whole
from reportgen.model.units import MAIN_MEMORY

_SWEEP_KEY = (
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

SWEEPS = declare(
    "sweeps",
    "Sweeps",
    _SWEEP_KEY,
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
    ),
    Judging(
        ("bandwidth_gbs", "latency_us", "msgs_per_s"),
        names.sweep_name,
        axis="msg_bytes",
        axis_shown="volume_bytes",
        named_after_file="label",
        logged_units={"bandwidth_gbs": "bandwidth_unit"},
    ),
)

GEMMS = declare(
    "gemms",
    "GEMMs",
    (
        text("workload", "Workload"),
        *(whole(size, size, number_format="0") for size in ("m", "n", "k")),
        whole("batch", "Batch"),
        text("trans_a", "Trans A"),
        text("trans_b", "Trans B"),
        *(text(f"{matrix}_type", f"{matrix.upper()} type") for matrix in "abcd"),
        text("compute_type", "Compute type"),
        text("bias", "Bias"),
        *(whole(f"ld{matrix}", f"ld{matrix}", number_format="0") for matrix in "abcd"),
        text("options", "Other options"),
    ),
    (
        whole("calls", "Calls"),
        cost("time_us", "Time", "µs"),
        cost("baseline_us", "Baseline", "µs"),
        cost("tuned_us", "Tuned", "µs"),
        real("speedup", "Speed-up", number_format='0.00"x"'),
        cost("baseline_total_us", "Baseline total", "µs"),
        cost("tuned_total_us", "Tuned total", "µs"),
        text("outcome", "Outcome"),
        text("baseline_solution", "Baseline solution"),
        text("tuned_solution", "Tuned solution"),
        share("baseline_share", "Share of baseline time"),
        share("tuned_share", "Share of tuned time"),
        share("flop_share", "Share of FLOPs"),
        rate("baseline_tflops", "Baseline rate", "TFLOP/s"),
        rate("tflops", "Rate", "TFLOP/s"),
        real("flops", "FLOPs per call", number_format="0.00E+00"),
        real("bytes", "Bytes per call", number_format="0.00E+00"),
        text("precision", "Precision"),
        whole("tuner_calls", "Calls as the tuner counted, if other"),
        text("tuned_layout", "Tuned layout"),
        text("device", "Device"),
        text("device_id", "Catalogue id"),
        real("roof_gflops", "Roof", "GFLOP/s"),
        share("roof_fraction", "Share of roof"),
        text("note", "Note"),
    ),
    Judging(
        ("time_us",),
        names.gemm_name,
        weight=("time_us", "calls"),
        weight_within=("workload",),
        adds_up_by="calls",
        named_after_file="workload",
    ),
)

_KERNEL_KEY = (
    text("device", "Device"),
    text("kernel", "Kernel"),
    text("precision", "Precision"),
    whole("problem_size", "Problem size"),
    text("level", "Memory level"),
)

KERNELS = declare(
    "kernels",
    "Kernels",
    _KERNEL_KEY,
    (
        real("intensity", "Intensity", "FLOP/B"),
        rate("gflops", "Performance", "GFLOP/s"),
        rate("bandwidth_gbs", "Bandwidth", "GB/s"),
        cost("time_us", "Time", "µs"),
        whole("calls", "Launches"),
        real("roof_gflops", "Roof", "GFLOP/s"),
        share("roof_fraction", "Share of roof"),
        text("bound", "Bound"),
        text("roof", "Roof used"),
        share("spec_fraction", "Share of spec roof"),
        text("flag", "Flag"),
        text("note", "Note"),
        text("unit", "Unit"),
        text("origin", "Origin"),
        real("flops", "FLOPs per launch", number_format="0.00E+00"),
        real("bytes", "Bytes per launch", number_format="0.00E+00"),
        whole("num_blocks", "Blocks"),
        whole("block_size", "Block size"),
        whole("registers_per_thread", "Registers per thread"),
        whole("scalar_registers", "Scalar registers"),
        whole("shared_mem_bytes", "Shared memory", "B"),
        text("device_type", "Device type"),
        text("device_id", "Catalogue id"),
    ),
    Judging(
        ("gflops", "bandwidth_gbs", "time_us"),
        names.kernel_name,
        weight=("time_us", "calls"),
        weight_within=("device",),
        only={"level": MAIN_MEMORY, "origin": ("measured",)},
    ),
)

CEILINGS = declare(
    "ceilings",
    "Roofs",
    (text("device", "Device"), text("name", "Roof"), text("origin", "Origin")),
    (
        text("kind", "Kind"),
        rate("value", "Peak", "GB/s or GFLOP/s"),
        text("level", "Memory level"),
        text("precision", "Precision"),
        text("unit", "Unit"),
        text("reference", "Reference"),
        text("device_id", "Catalogue id"),
    ),
    Judging(("value",), names.ceiling_name, only={"origin": ("measured",)}, reused=True),
)

PROJECTIONS = declare(
    "projections",
    "Projections (estimates)",
    (*_KERNEL_KEY, text("target", "Target"), text("workload", "Workload")),
    (
        cost("time_us", "Time now", "µs"),
        cost("predicted_us", "Estimated time", "µs"),
        real("speedup", "Estimated speed-up", number_format='0.00"x"'),
        text("bound", "Limit on the target"),
        text("kind", "Kind of estimate"),
        real("typical_error", "Typical error", number_format="0%"),
        cost("wave_scaling_us", "Wave-scaling estimate", "µs"),
        real("gamma", "Gamma", number_format="0.00"),
        whole("calls", "Calls"),
        cost("total_us", "Total now", "µs"),
        cost("predicted_total_us", "Estimated total", "µs"),
        rate("gflops", "Performance now", "GFLOP/s"),
        rate("predicted_gflops", "Estimated performance", "GFLOP/s"),
        whole("repeats", "Repeats"),
        text("assumed", "Assumed"),
        text("note", "Note"),
        text("device_id", "Catalogue id"),
        text("target_name", "Target's name"),
    ),
)

CPU_LEVELS = ("L1", "L2", "L3", "MEM")
ECM_TERMS = ("T_comp", "T_RegL1", "T_L1L2", "T_L2L3", "T_L3MEM", "T_L2MEM", "T_penalty")
CPU_TRANSFERS = ("loads", "misses", "stores", "evicts")

CPU_MODELS = declare(
    "cpu_models",
    "CPU models",
    (
        text("kernel", "Kernel"),
        text("machine", "Machine"),
        text("model", "Model"),
        text("defines", "Size"),
        whole("cores", "Cores"),
    ),
    (
        rate("gflops", "Performance", "GFLOP/s"),
        cost("cycles_per_cacheline", "Cycles", "cy/CL"),
        rate("iterations_per_s", "Iterations", "1/s"),
        text("bottleneck", "Bottleneck"),
        rate("single_core_gflops", "Performance on one core", "GFLOP/s"),
        cost("single_core_cycles", "Cycles on one core", "cy/CL"),
        whole("saturation_cores", "Cores to saturate"),
        *(cost(term.lower(), term, "cy/CL") for term in ECM_TERMS),
        text("overlapping", "Overlapping terms"),
        real("flops_per_iteration", "FLOPs per iteration"),
        real("intensity", "Intensity", "FLOP/B"),
        real("iterations_per_byte", "Iterations per byte"),
        rate("cpu_gflops", "In-core limit", "GFLOP/s"),
        cost("cpu_cycles", "In-core limit", "cy/CL"),
        *(
            column
            for level in CPU_LEVELS
            for column in (
                real(f"{level.lower()}_bandwidth_gbs", f"{level} bandwidth", "GB/s"),
                real(f"{level.lower()}_intensity", f"{level} intensity", "FLOP/B"),
                real(f"{level.lower()}_gflops", f"{level} limit", "GFLOP/s"),
                real(f"{level.lower()}_cycles", f"{level} limit", "cy/CL"),
            )
        ),
        cost("runtime_s", "Time per repetition", "s"),
        real("mem_volume_bytes", "Memory traffic per repetition", "B"),
        *(
            real(f"{level.lower()}_{transfer}", f"{level} {transfer}", "per CL")
            for level in CPU_LEVELS
            for transfer in CPU_TRANSFERS
        ),
        text("note", "Note"),
    ),
    Judging(
        ("gflops", "cycles_per_cacheline", "iterations_per_s"),
        names.cpu_model_name,
        measured={"model": ("Benchmark",)},
    ),
)

TESTS = declare(
    "tests",
    "Tests",
    _SWEEP_KEY,
    (text("status", "Status"), text("failure", "Failure"), text("message", "Message")),
)

ENVIRONMENT = declare(
    "environment", "Environment", (text("key", "Key"),), (text("value", "Value"), text("origin", "Origin"))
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
)

RESULT_TABLES = (SWEEPS, GEMMS, KERNELS, CEILINGS, CPU_MODELS)
TABLES = {
    table.name: table
    for table in (SWEEPS, GEMMS, KERNELS, CEILINGS, PROJECTIONS, CPU_MODELS, TESTS, ENVIRONMENT, FILES)
}
