"""ECOG-style estimates of a resident's visits, never by a model that saw them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
from sqlalchemy import select

from carelens_services.health.assessments.models import (
    EcogTrainingStatus,
    Estimate,
    Rater,
)
from carelens_services.health.assessments.schemas import EstimateOut
from carelens_services.health.assessments.visits import (
    StoredVisit,
    list_visits,
    load_visits,
)
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.jobs.context import JobContext
from carelens_services.platform.model_store.models import StoredModel
lazy from carelens.engines.mobility.model import MobilityModel

# Left-out people of the training set's own kind have up to 0.15 of their features
# outside its range, and real recordings over 0.5 for a model of simulations.
MAX_NOVELTY = 0.3
MIN_PROBABILITY = 0.6
# Earlier estimates were not checked for novelty.
_CHECKED_VERSION = 2


def find_withholding_reason(estimate: EstimateOut) -> str | None:
    if estimate.is_unfamiliar:
        return "This recording is unlike those that the model learned from."
    if estimate.probability < MIN_PROBABILITY:
        return "The model cannot tell the grades apart for this visit."
    return None


@dataclass(frozen=True)
class Estimates:
    """`new` holds those of `by_day` that are not stored yet."""

    by_day: dict[date, list[EstimateOut]]
    new: list[Estimate]


def estimate_visits(
    context: JobContext, resident: Resident, *, use_newest_model: bool
) -> Estimates:
    """Estimate new visits. With `use_newest_model`, redo those of older models too."""
    with context.open_read_scope() as scope:
        visits = list_visits(scope, resident)
        model_id_by_rater = {
            row.rater: row.model_id for row in scope.all(select(EcogTrainingStatus))
        }
        query = (
            select(Estimate).filter_by(resident_id=resident.id).order_by(Estimate.id)
        )
        latest_estimates = {(row.rater, row.basis): row for row in scope.all(query)}
    raters, new = [rater for rater in Rater if model_id_by_rater.get(rater)], []
    for rater in raters:
        pending_visits = [
            visit
            for visit in visits
            if not (estimate := latest_estimates.get((rater, visit.basis)))
            or estimate.result["version"] < _CHECKED_VERSION
            or (use_newest_model and estimate.model_id != model_id_by_rater[rater])
        ]
        new += (
            _estimate_for_rater(context, rater, pending_visits)
            if pending_visits
            else []
        )
    latest_estimates |= {(row.rater, row.basis): row for row in new}
    by_day = {
        visit.day: [
            EstimateOut.model_validate(row.result)
            for rater in raters
            if (row := latest_estimates.get((rater, visit.basis)))
        ]
        for visit in visits
    }
    return Estimates(by_day, new)


def _estimate_for_rater(
    context: JobContext, rater: Rater, visits: Sequence[StoredVisit]
) -> list[Estimate]:

    with context.open_read_scope() as scope:
        stored_model = scope.first(
            select(StoredModel)
            .join(EcogTrainingStatus, EcogTrainingStatus.model_id == StoredModel.id)
            .where(EcogTrainingStatus.rater == rater)
        )
        if stored_model is None:
            return []
        model, report = MobilityModel.from_bytes(stored_model.data), stored_model.report
        probabilities_by_basis = dict(stored_model.trained_on["held_out"])
        trained_ids = {id for basis in probabilities_by_basis for id in basis.split()}
        visits = [visit for visit in visits if visit.tasks & set(model.tasks)]
        # A training visit that has changed since waits for the next model.
        unseen_visits = [
            visit for visit in visits if trained_ids.isdisjoint(visit.basis.split())
        ]
        mobility_visits = load_visits(scope, unseen_visits)
    predicted = model.predict(mobility_visits).tolist()
    probabilities_by_basis |= dict(
        zip((visit.basis for visit in unseen_visits), predicted, strict=True)
    )
    unfamiliar_bases = {
        visit.basis
        for visit, mobility_visit in zip(unseen_visits, mobility_visits, strict=True)
        if model.compute_novelty(mobility_visit) > MAX_NOVELTY
    }
    return [
        Estimate(
            resident_id=visit.resident_id,
            model_id=stored_model.id,
            rater=rater,
            basis=visit.basis,
            result=EstimateOut(
                is_unfamiliar=visit.basis in unfamiliar_bases,
                rater=rater,
                label=model.labels[int(np.argmax(probabilities))],
                probability=max(probabilities),
                probabilities=dict(zip(model.labels, probabilities, strict=True)),
                tasks=[task for task in model.tasks if task in visit.tasks],
                model_version=stored_model.version,
                accuracy=report["accuracy"],
                majority_accuracy=report["majority_accuracy"],
                residents=report["patients"],
                rated_visits=report["visits"],
            ).model_dump(mode="json"),
        )
        for visit in visits
        if (probabilities := probabilities_by_basis.get(visit.basis))
    ]
