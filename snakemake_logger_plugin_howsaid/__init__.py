"""The Snakemake logger plugin `howsaid`, which the workflow's default profile selects.

Snakemake finds a plugin by its package name and imports it at every start, for any workflow. So
howsaid itself is imported only once the plugin is selected.
"""

from logging import LogRecord

from snakemake_interface_logger_plugins.base import LogHandlerBase


class LogHandler(LogHandlerBase):
    """Passes records to `TerminalReporter`. Dry runs and `--verbose` keep Snakemake's output."""

    writes_to_file = has_filter = has_formatter = needs_rulegraph = False

    def __post_init__(self) -> None:
        from howsaid.config.yaml_file import check_configfile_arguments
        from howsaid.runtime.terminal import TerminalReporter

        # This is the only code of howsaid's that runs before Snakemake loads the config.
        check_configfile_arguments()
        self.reporter = TerminalReporter(self.format)

    @property
    def writes_to_stream(self) -> bool:
        settings = self.common_settings
        return not (settings.dryrun or settings.verbose or settings.debug_dag)

    def emit(self, record: LogRecord) -> None:
        if self.writes_to_stream:
            self.reporter.report_record(record)
