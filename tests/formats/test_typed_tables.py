"""Tables that people type by hand."""

from dataclasses import replace

import numpy as np

from carelens.formats.index import read_index
from carelens.formats.samples_csv import encode_samples_csv
from carelens_cli.activity_files import WearableReader
from tests.engines.activity.simulated_data import simulate_caregiver


def test_letter_case_makes_no_second_task(tmp_path):
    typed_labels = np.array(["Other", "Wiping Desk", "Feeding", "FEEDING"], object)
    path, samples = tmp_path / "ann.csv", simulate_caregiver([("other", 20)])
    labels = np.repeat(typed_labels, len(samples) // 4)
    path.write_bytes(encode_samples_csv(replace(samples, texts={"activity": labels})))

    [person] = (
        WearableReader(None, None).read_people([path], None, ["wiping_desk"]).values()
    )

    assert [bout.label for bout in person.bouts] == [
        "other",
        "wiping_desk",
        "Feeding",
        "Feeding",
    ]


def test_letter_case_splits_no_subject_visit_or_label(tmp_path):
    (path := tmp_path / "index.csv").write_text(
        "file,task,subject,visit,label\n"
        "a.csv,walk,S01,Before,Normal\n"
        "b.csv,tug,s01,before,NORMAL\n"
        "B.csv,tug,s02,,n/a\n"
    )

    entries = read_index(path, required_columns=("subject",))

    assert [(entry.subject, entry.visit, entry.label) for entry in entries] == [
        ("S01", "Before", "Normal"),
        ("S01", "Before", "Normal"),
        ("s02", "B.csv", None),
    ]


def test_a_curled_apostrophe_makes_no_second_resident(site):
    site.add_resident("Ann O'Neil-Roy")

    report = site.coordinator.post(
        "/imports/people/upload", content="name,role\nAnn O’Neil–Roy,resident\n"
    )

    assert [row["effect"] for row in report["rows"]] == ["exists"]
