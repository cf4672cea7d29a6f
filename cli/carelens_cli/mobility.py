"""`carelens mobility`."""

import sys
from dataclasses import astuple
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from carelens.core.errors import add_error_source
from carelens.engines.mobility.tasks import MobilityTask
from carelens.formats.csv_output import write_rows
from carelens.formats.files import read_file, write_file
from carelens_cli.console import print_warning
lazy from carelens.engines.mobility import findings, measures, training
lazy from carelens.engines.mobility.cohort import analyse_cohort
lazy from carelens.engines.mobility.features import select_references
lazy from carelens.engines.mobility.model import MobilityModel
lazy from carelens.formats.index import read_index
lazy from carelens_cli.mobility_courses import load_courses
lazy from carelens_cli.mobility_files import load_visits, measure_file

app = typer.Typer(help="Measure and grade mobility tests.")

IndexArgument = Annotated[
    Path, typer.Argument(metavar="INDEX", help="A table with one row a recording.")
]


class CohortTable(StrEnum):
    GROUPS = "groups"
    SILHOUETTES = "silhouettes"
    AGREEMENT = "agreement"
    DENDROGRAM = "dendrogram"


@app.command("measure")
def measure_recordings(
    files: Annotated[list[str], typer.Argument(metavar="FILE...")],
    task: Annotated[
        MobilityTask, typer.Option(help="What the person was asked to do.")
    ],
) -> None:
    """Print the clinical measures of each recording, or why it has to be redone."""

    measure_names = measures.MEASURES_CODEC.keys
    rows: list[list[object]] = []
    for file in files:
        measured = measure_file(file, task)
        values = (
            measures.MEASURES_CODEC.to_json(measured.measures)
            if measured.measures
            else dict.fromkeys(measure_names)
        )
        flags = [
            f"{flag.finding} ({flag.source})"
            for flag in findings.find_clinical_flags(task, values)
        ]
        rounded_values = [
            value and round(value, 4) for value in [*values.values(), measured.tilt_deg]
        ]
        rows.append([file, *rounded_values, "; ".join(flags) or None, measured.reason])
    write_rows(
        sys.stdout, ["file", *measure_names, "tilt_deg", "flags", "reason"], rows
    )


@app.command("train")
def train_model(
    index: IndexArgument,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="Where to save it.")],
) -> None:
    """Learn labels from an INDEX of file, subject, task, label [visit, reference]."""

    entries = read_index(index, required_columns=("subject", "label"))
    reference_visits = load_visits([entry for entry in entries if entry.is_reference])
    visits = load_visits(entries)
    with add_error_source(index):
        labelled_visits = [
            indexed_visit
            for indexed_visit in visits
            if indexed_visit.is_usable and indexed_visit.label
        ]
        model = training.train_model(
            [indexed_visit.visit for indexed_visit in labelled_visits],
            [indexed_visit.label for indexed_visit in labelled_visits],
            select_references(
                [indexed_visit.visit for indexed_visit in reference_visits]
            ),
        ).model
    write_file(out, model.to_bytes())
    print_warning(
        f"Trained on {len(labelled_visits)} visits. Chosen: {model.ensemble_name}."
    )
    if not (evaluation := model.evaluation):
        print_warning(
            "Too few subjects to check or calibrate the model: it takes three."
        )
        return
    print_warning(
        f"Right on {evaluation.accuracy:.1%} of the visits of "
        f"{evaluation.patient_count} left-out "
        f"subjects (balanced {evaluation.balanced_accuracy:.1%}); always guessing the "
        f"commonest label gets {evaluation.majority_accuracy:.1%}."
    )


@app.command("predict")
def predict_labels(
    model: Annotated[Path, typer.Argument(metavar="MODEL")], index: IndexArgument
) -> None:
    """Print the likeliest label of each visit in an INDEX of file, task [visit]."""

    content = read_file(model)
    with add_error_source(model):
        mobility_model = MobilityModel.from_bytes(content)
    unknown_task_reason = (
        f"The model knows only these tasks: {', '.join(mobility_model.tasks)}."
    )
    rows: list[list[object]] = []
    for indexed_visit in load_visits(read_index(index)):
        if mobility_model.can_predict(indexed_visit.visit):
            probabilities = mobility_model.predict([indexed_visit.visit])[0]
            label, reason = mobility_model.labels[probabilities.argmax()], None
            rows.append(
                [
                    indexed_visit.name,
                    label,
                    probabilities.max(),
                    indexed_visit.visit.patient,
                    reason,
                ]
            )
        else:
            reason = (
                unknown_task_reason
                if indexed_visit.is_usable
                else indexed_visit.rejection_reasons[0]
            )
            rows.append(
                [indexed_visit.name, None, None, indexed_visit.visit.patient, reason]
            )
    write_rows(sys.stdout, ["visit", "label", "probability", "subject", "reason"], rows)


@app.command("cohort")
def print_cohort_analysis(
    index: IndexArgument,
    table: Annotated[CohortTable, typer.Option(help="What to print.")] = (
        CohortTable.GROUPS
    ),
    groups: Annotated[
        int | None, typer.Option(min=2, help="By default, the best by silhouette.")
    ] = None,
    components: Annotated[int, typer.Option(min=1, help="Principal components.")] = 3,
) -> None:
    """Group subjects by the change from their first visit to their last.

    INDEX has file, subject, task and visit, and may have date, weight_kg, ecog,
    ecog_coordinator, ecog_patient and hospital_visits.
    """

    courses = load_courses(
        read_index(index, required_columns=("subject",), include_clinical=True)
    )
    with add_error_source(index):
        analysis = analyse_cohort(courses, components=components, groups=groups)
    tree = analysis.dendrogram
    nodes = [*tree.features, *(f"merge {i + 1}" for i in range(len(tree.merges)))]
    columns, rows = {
        CohortTable.GROUPS: (
            ["subject", "group", "medoid", "silhouette", "component_1", "component_2"],
            list(map(astuple, analysis.members)),
        ),
        CohortTable.SILHOUETTES: (
            ["components", "groups", "silhouette"],
            list(map(astuple, analysis.silhouettes)),
        ),
        CohortTable.AGREEMENT: (
            ["first", "second", "subjects", "rand_index", "adjusted_rand_index"],
            list(map(astuple, analysis.agreements)),
        ),
        CohortTable.DENDROGRAM: (
            ["merge", "left", "right", "distance"],
            [
                (number, nodes[left], nodes[right], distance)
                for number, (left, right, distance) in enumerate(tree.merges, start=1)
            ],
        ),
    }[table]
    write_rows(sys.stdout, columns, rows)
