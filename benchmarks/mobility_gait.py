"""The classifier on acted gait impairments, judged on people left out of training.

    python benchmarks/mobility_gait.py DIRECTORY

DIRECTORY holds gist_gait/, whose index.csv has file, subject, task, label and impaired,
and tst_tug/. The first normal walk of three people is the healthy reference. The
up-and-go trials get a meaningless label a person, to count how often that is trusted.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from carelens.engines.mobility.features import select_references
from carelens.engines.mobility.training import ENSEMBLES, PAPER_MIXTURE, train_model
from carelens.formats.index import read_index
from carelens_cli.mobility_files import load_visits

SHUFFLE_COUNT = 200


def report_gait_accuracy(index: Path) -> None:
    walks = [walk for walk in load_visits(read_index(index)) if walk.is_usable]
    visits = [walk.visit for walk in walks]
    normal_visits = {
        walk.visit.patient: walk.visit for walk in walks[::-1] if walk.label == "normal"
    }
    references = select_references(
        [normal_visits[patient] for patient in sorted(normal_visits)[:3]]
    )
    rows = {row["file"]: row for row in pl.read_csv(index).to_dicts()}
    paper_recipes = {PAPER_MIXTURE: ENSEMBLES[PAPER_MIXTURE]}
    for column in ("label", "impaired"):
        labels = [str(rows[walk.name][column]) for walk in walks]
        for recipes in (paper_recipes, ENSEMBLES):
            model = train_model(visits, labels, references, ensembles=recipes).model
            evaluation = model.evaluation
            print(
                f"{column}, {model.ensemble_name}: balanced accuracy "
                f"{evaluation.balanced_accuracy:.3f}, calibration error "
                f"{evaluation.calibration_error:.3f} ({evaluation.visit_count} walks, "
                f"{evaluation.patient_count} people)"
            )


def report_false_trust_rate(index: Path) -> None:
    visits = [indexed_visit.visit for indexed_visit in load_visits(read_index(index))]
    people, person_indices = np.unique(
        [visit.patient for visit in visits], return_inverse=True
    )
    rng, trusted_count = np.random.default_rng(0), 0
    for _ in range(SHUFFLE_COUNT):
        labels = rng.permutation(np.arange(len(people)) % 2).astype(str)[person_indices]
        trusted_count += train_model(visits, labels).model.evaluation.is_reliable
    print(
        f"random labels of {len(people)} people: {trusted_count} "
        f"of {SHUFFLE_COUNT} trusted"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory
    report_gait_accuracy(directory / "gist_gait/index.csv")
    report_false_trust_rate(directory / "tst_tug/index.csv")


if __name__ == "__main__":
    main()
