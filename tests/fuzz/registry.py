"""Registry of all fuzz targets, by name."""

from tests.fuzz import archives, config_files, data_files, pages, text_inputs


def load_fuzz_targets():
    return (
        text_inputs.FUZZ_TARGETS
        | config_files.FUZZ_TARGETS
        | data_files.FUZZ_TARGETS
        | pages.FUZZ_TARGETS
        | archives.FUZZ_TARGETS
    )
