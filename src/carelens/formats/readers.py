"""Detects the format of input files and dispatches to its reader."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from carelens.core.errors import InputError
from carelens.core.streams import Stream
from carelens.formats import (
    caregiver_study,
    casas,
    home_assistant,
    kinect,
    movesense,
    named_joints,
    sensor_apps,
    sensor_logger,
    step_exports,
)
from carelens.formats.archives import InputFile
from carelens.formats.column_mapping import (
    build_mapped_layout,
    build_unknown_layout_error,
)
from carelens.formats.delimited_text import DelimitedText
from carelens.formats.json_documents import decode_json
from carelens.formats.layouts import check_column_names, infer_stream
from carelens.formats.native_format import read_json_batch, read_native_table
from carelens.formats.parse_types import ParseOptions, ParseResult
from carelens.formats.table import normalise_name
from carelens.formats.table_layouts import TABLE_LAYOUTS

type Reader = Callable[[Sequence[DelimitedText], ParseOptions], ParseResult]


@dataclass(frozen=True)
class FileFormat:
    """A third-party file format.

    If `is_multi_file`, a recording is a directory and `reader` receives all of its
    files.
    """

    name: str
    detector: Callable[[DelimitedText], bool]
    reader: Reader
    is_multi_file: bool = False


def _wrap_single_file_reader(
    reader: Callable[[DelimitedText, ParseOptions], ParseResult],
) -> Reader:
    return lambda sources, options: reader(sources[0], options)


FORMATS = (
    FileFormat(
        "Sensor Logger",
        sensor_logger.is_sensor_table,
        sensor_logger.read_sensor_tables,
        True,
    ),
    FileFormat("phyphox", sensor_apps.is_phyphox, sensor_apps.read_phyphox, True),
    FileFormat(
        "Polar Sensor Logger", sensor_apps.is_polar, sensor_apps.read_polar, True
    ),
    FileFormat("MetaWear", sensor_apps.is_metawear, sensor_apps.read_metawear, True),
    FileFormat(
        "Caregiver study",
        caregiver_study.is_study_table,
        _wrap_single_file_reader(caregiver_study.read_study_table),
    ),
    FileFormat(
        "Azure Kinect",
        named_joints.AZURE_KINECT.matches,
        _wrap_single_file_reader(named_joints.AZURE_KINECT.read),
    ),
    FileFormat(
        "Kinect v2, named joints",
        named_joints.KINECT_V2.matches,
        _wrap_single_file_reader(named_joints.KINECT_V2.read),
    ),
    FileFormat(
        "Kinect v2, a row a joint",
        kinect.is_long_format,
        _wrap_single_file_reader(kinect.read_long_format),
    ),
    FileFormat(
        "Kinect v2, a row a frame",
        kinect.is_wide_format,
        _wrap_single_file_reader(kinect.read_wide_format),
    ),
    FileFormat(
        "Home Assistant history",
        home_assistant.is_history,
        _wrap_single_file_reader(home_assistant.read_history),
    ),
    FileFormat(
        "Zigbee2MQTT log",
        home_assistant.is_zigbee_log,
        _wrap_single_file_reader(home_assistant.read_zigbee_log),
    ),
    *(
        FileFormat(layout.name, layout.matches, _wrap_single_file_reader(layout.read))
        for layout in TABLE_LAYOUTS
    ),
    FileFormat(
        "CASAS", casas.is_casas_log, _wrap_single_file_reader(casas.read_casas_log)
    ),
)
# The name, detector and reader of each third-party JSON format.
JSON_FORMATS = (
    ("Sensor Logger JSON", sensor_logger.is_json_export, sensor_logger.read_json),
    (
        "Home Assistant history",
        home_assistant.is_json_history,
        home_assistant.read_json_history,
    ),
    ("Azure Kinect JSON", named_joints.is_azure_json, named_joints.read_azure_json),
    ("Fitbit", step_exports.is_fitbit, step_exports.read_fitbit),
    ("Movesense", movesense.is_movesense, movesense.read_movesense),
)
NATIVE_CSV = "Carelens CSV"


def is_json(content: bytes) -> bool:
    """Return whether `content` starts like JSON.

    The content type is not used, because curl and many devices send the wrong one.
    """
    # A log line may start with a date in brackets.
    pattern = rb"(\xef\xbb\xbf)?\s*(\{|\[(?!\d{4}-)\s*[\d{\[\]])"
    return re.match(pattern, content) is not None


def is_sensor_logger_push(content: bytes) -> bool:
    try:
        return is_json(content) and sensor_logger.is_push(decode_json(content))
    except InputError:
        return False


def detect_and_read(
    files: Sequence[InputFile], stream: Stream | None, options: ParseOptions
) -> tuple[str, ParseResult]:
    """Return the name of the detected format and the parsed content of `files`."""
    if len(files) > 1:
        return _read_multiple_files(files, options)
    [file] = files
    if is_json(file.content):
        return _read_json(file, stream, options)
    if step_exports.is_apple_health(file.content):
        return "Apple Health", step_exports.read_apple_health(file.content, options)
    source = DelimitedText.from_bytes(file.content, file.name)
    if options.columns:
        layout = build_mapped_layout(options.columns)
        return layout.name, layout.read(source, options)
    # Run format detection only if the native reader fails or finds no rows, so that
    # native files have no detection overhead.
    try:
        native_result = read_native_table(source, stream, options)
        if (
            len(native_result.samples)
            or (file_format := _detect_format(source)) is None
        ):
            return NATIVE_CSV, native_result
    except InputError as error:
        if _has_native_header(source, stream):
            raise
        if (file_format := _detect_format(source)) is None:
            if error.location or not source.text.strip():
                raise
            raise build_unknown_layout_error(source, error) from error
    return file_format.name, file_format.reader([source], options)


def _has_native_header(source: DelimitedText, stream: Stream | None) -> bool:
    names = list(map(normalise_name, source.guess_header()))
    try:
        check_column_names(stream or infer_stream(names), names)
    except InputError:
        return False
    # A Kinect recorder's layout may be the native one with another unit of time.
    return "time" in names and not named_joints.KINECT_V2.matches(source)


def _detect_format(source: DelimitedText) -> FileFormat | None:
    return next(
        (file_format for file_format in FORMATS if file_format.detector(source)), None
    )


def _read_multiple_files(
    files: Sequence[InputFile], options: ParseOptions
) -> tuple[str, ParseResult]:
    sources = [
        DelimitedText.from_bytes(file.content, file.name, is_multi_file=True)
        for file in files
    ]
    detected_formats = set(filter(None, map(_detect_format, sources)))
    if (
        len(detected_formats) != 1
        or not (file_format := detected_formats.pop()).is_multi_file
    ):
        raise InputError(
            f"its {len(sources)} files are not one recording of a sensor app; "
            "give each recording on its own"
        )
    return file_format.name, file_format.reader(sources, options)


def _read_json(
    file: InputFile, stream: Stream | None, options: ParseOptions
) -> tuple[str, ParseResult]:
    body = decode_json(file.content)
    if isinstance(body, dict) and "time" in body:
        return "Carelens JSON", read_json_batch(body, stream, options.zone)
    if sensor_logger.is_push(body):
        return "Sensor Logger push", sensor_logger.read_push(body, options)
    for name, detector, reader in JSON_FORMATS:
        if not detector(body):
            continue
        if reader is step_exports.read_fitbit:
            step_exports.check_fitbit_name(file.name)
        with _convert_structure_errors(name):
            return name, reader(body, options)
    return "Carelens JSON", read_json_batch(body, stream, options.zone)


@contextmanager
def _convert_structure_errors(format_name: str) -> Iterator[None]:
    """Convert the errors of indexing a malformed JSON document to InputError."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        message = f"a {format_name} field is missing or invalid: {error!s:.80}"
        raise InputError(message, field="body") from error
