"""Every chart of a run, for those who want them without the workbook."""

from reportgen.report.charts import Chart
from reportgen.report.contents import Contents
from reportgen.report.cpu_models import cpu_charts
from reportgen.report.gemms import workload_chart
from reportgen.report.projection import projection_chart
from reportgen.report.roofline_charts import overlay_charts, panel_chart
from reportgen.report.sweep_charts import op_charts


def all_charts(contents: Contents) -> list[tuple[str, Chart]]:
    """Each with the kind of benchmark that it shows."""
    charts = [
        *((suite.title, chart) for suite in contents.suites for chart in op_charts(suite)),
        *(("gemm", workload_chart(view)) for view in contents.workloads),
        *(("roofline", chart) for chart in overlay_charts(contents.panels)),
        *(("roofline", panel_chart(panel)) for panel in contents.panels),
        *(("projection", projection_chart(view)) for view in contents.projections),
        *(("cpu", chart) for view in contents.cpu_models for chart in cpu_charts(view)),
    ]
    return [(kind, chart) for kind, chart in charts if chart]
