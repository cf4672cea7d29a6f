"""`carelens activity`."""

import io
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from carelens.core.errors import add_error_source
from carelens.core.streams import Handedness
from carelens.formats.csv_output import write_rows
from carelens.formats.files import write_file
from carelens_cli.console import print_warning, show_progress
from carelens_cli.options import PlacementOption, TimezoneOption
lazy from carelens.engines.activity import timeline
lazy from carelens.engines.activity.audit import compute_verdicts
lazy from carelens.engines.activity.comparison import compare_classifiers
lazy from carelens.engines.activity.training import personalise_model, train_pool
lazy from carelens.formats.plans import read_plans
lazy from carelens.formats.table import normalise_name
lazy from carelens_cli.activity_files import (
    WearableReader,
    pair_with_handedness,
    read_model,
)
lazy from carelens_cli.activity_tables import write_confusion, write_scores

app = typer.Typer(help="Recognise care tasks in wearable recordings and audit visits.")

ModelArgument = Annotated[
    str, typer.Argument(help="A model from `carelens activity train`.")
]
LabelledFilesArgument = Annotated[
    list[str], typer.Argument(help="One recording a person, with an `activity` column.")
]
SearchSecondsOption = Annotated[
    float, typer.Option(min=0, help="The most time that cuckoo search may take.")
]
LeftHandedOption = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE", help="One of the files, of a left-handed person."),
]


@app.command("train")
def train_model(
    files: LabelledFilesArgument,
    out: Annotated[Path, typer.Option(help="Where to write the model.")],
    pool: Annotated[
        str | None,
        typer.Option(help="A pool model; the files are then one person's enrolment."),
    ] = None,
    search_seconds: SearchSecondsOption = 30,
    left_handed: LeftHandedOption = None,
    placement: PlacementOption = None,
    timezone: TimezoneOption = None,
) -> None:
    """Train a pool model, or one caregiver's, and print its held-out F1 by task."""

    pool_model = None if pool is None else read_model(pool)
    known_labels = pool_model.labels if pool_model else ()
    people = [
        *WearableReader(timezone, placement)
        .read_people(files, left_handed, known_labels)
        .values()
    ]
    if pool_model is None:
        with show_progress("Training") as set_progress:
            model = train_pool(
                people, search_seconds=search_seconds, on_progress=set_progress
            )
    else:
        model = personalise_model(pool_model, people, search_seconds=search_seconds)
        if not model.report["beats_pool"]:
            print_warning(
                f"no better than the pool on held-back bouts, so {out} is the pool"
            )
            model = pool_model
    write_file(out, model.to_bytes())
    report = model.report
    rows = [
        (
            label,
            report["seconds"].get(label),
            report["f1"].get(label),
            label in model.tasks,
        )
        for label in model.labels
    ]
    write_rows(sys.stdout, ["activity", "seconds", "held_out_f1", "learned"], rows)
    print_warning(
        f"macro F1 {report['macro_f1']:.2f}, validated "
        f"{report['validation'].replace('_', ' ')}; {report['review_share']:.0%} of "
        "five-task visits would need review"
    )


@app.command("predict")
def predict_activities(
    model: ModelArgument,
    files: Annotated[list[str], typer.Argument(help="Recordings to label.")],
    left_handed: LeftHandedOption = None,
    placement: PlacementOption = None,
    timezone: TimezoneOption = None,
) -> None:
    """Print what was being done, as spans that cover all time with data."""
    _import_xgboost_without_sklearn()

    activity_model = read_model(model)
    rows = []
    for file, handedness in pair_with_handedness(files, left_handed):
        recording = WearableReader(timezone, placement).load_recording(file)
        with add_error_source(file):
            spans = timeline.predict_timeline(
                activity_model, recording.samples, handedness
            )
        format_time = recording.time_format.format_time
        rows += [
            (
                file,
                format_time(span.start_us),
                format_time(span.end_us),
                span.label,
                round(span.confidence, 3),
            )
            for span in spans
        ]
    write_rows(sys.stdout, ["file", "start", "end", "activity", "confidence"], rows)


@app.command("audit")
def audit_visits(
    model: ModelArgument,
    plans: Annotated[str, typer.Argument(help="CSV: file, task, min_seconds.")],
    placement: PlacementOption = None,
    timezone: TimezoneOption = None,
) -> None:
    """Print a verdict on each planned task. Each file is one visit."""
    _import_xgboost_without_sklearn()

    activity_model, plan_rows = read_model(model), read_plans(plans)
    canonical_labels = {normalise_name(label): label for label in activity_model.labels}
    canonical_labels |= {label: label for label in activity_model.labels}
    indices_by_path: dict[Path, list[int]] = {}
    for index, row in enumerate(plan_rows):
        indices_by_path.setdefault(row.path, []).append(index)
    rows = {}
    for path, indices in indices_by_path.items():
        is_left_handed = any(
            plan_rows[i].handedness is Handedness.LEFT for i in indices
        )
        handedness = Handedness.LEFT if is_left_handed else Handedness.RIGHT
        evidence = WearableReader(timezone, placement).collect_visit_evidence(
            activity_model, path, handedness
        )
        for index in indices:
            row = plan_rows[index]
            task = canonical_labels.get(row.task) or canonical_labels.get(
                normalise_name(row.task)
            )
            [result] = compute_verdicts(evidence, {task or row.task: row.min_seconds})
            rows[index] = (
                row.file,
                row.task,
                result.verdict,
                result.seconds,
                result.reason,
            )
    columns = ["file", "task", "verdict", "seconds", "reason"]
    write_rows(sys.stdout, columns, (rows[index] for index in sorted(rows)))


@app.command("importance")
def print_importance(model: ModelArgument) -> None:
    """Print each device's and sensor's share in what the model's trees learned."""
    _import_xgboost_without_sklearn()

    importances = read_model(model).report["importance"]
    rows = [
        (placement, *item)
        for placement, sensors in importances.items()
        for item in sensors.items()
    ]
    write_rows(sys.stdout, ["device", "sensor", "importance"], rows)


@app.command("evaluate")
def evaluate_classifiers(
    files: LabelledFilesArgument,
    confusion: Annotated[
        Path | None, typer.Option(help="Where to write the confusion matrices, as CSV.")
    ] = None,
    search_seconds: SearchSecondsOption = 30,
    left_handed: LeftHandedOption = None,
    placement: PlacementOption = None,
    timezone: TimezoneOption = None,
) -> None:
    """Compare SVM, random forest, XGBoost and CS-XGBoost on people left out."""

    people = WearableReader(timezone, placement).read_people(files, left_handed)
    with show_progress("Comparing") as set_progress:
        comparison = compare_classifiers(
            list(people.values()),
            search_seconds=search_seconds,
            on_progress=set_progress,
        )
    write_scores(sys.stdout, comparison, list(people))
    if confusion is not None:
        buffer = io.StringIO()
        write_confusion(buffer, comparison)
        write_file(confusion, buffer.getvalue().encode())


def _import_xgboost_without_sklearn() -> None:
    """Import xgboost without its optional scikit-learn, whose import takes half of a
    short run.
    """
    if "sklearn" not in sys.modules:
        sys.modules["sklearn"] = None  # type: ignore[assignment]
        try:
            import_module("xgboost")
        finally:
            del sys.modules["sklearn"]
