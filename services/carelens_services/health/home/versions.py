"""A home's baseline in the model store, with a version for each training week."""

import hashlib
from collections.abc import Sequence
from datetime import date

from sqlalchemy import Select
from sqlalchemy.orm import undefer

from carelens.engines.home.baseline import HomeBaseline
from carelens.engines.home.summary import HomeDaySummary
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.model_store.models import ModelKind, StoredModel
from carelens_services.platform.model_store.service import save_model, select_versions

_METADATA = StoredModel.trained_on


def store_baseline(
    scope: TenantSession,
    resident: Resident,
    baseline_start: date,
    baseline: HomeBaseline,
    days: Sequence[HomeDaySummary],
) -> int:
    """Return the baseline's version, adding one unless the same is already stored."""
    data, last_day = baseline.to_bytes(), days[-1].date.isoformat()
    digest = hashlib.sha256(data).hexdigest()
    stored = scope.first(
        _select_versions(resident, baseline_start)
        .where(_METADATA["last_day"].as_string() == last_day)
        .options(undefer(_METADATA))
    )
    if stored and stored.trained_on["digest"] == digest:
        return stored.version
    door_count = int(baseline.routine_graph.rooms.adjacency.sum()) // 2
    return save_model(
        scope,
        ModelKind.HOME_BASELINE,
        resident.id,
        data=data,
        summary=f"Learned the routine from {len(days)} days up to {last_day}. "
        f"Rooms: {len(baseline.rooms)}. Doors: {door_count}.",
        report={"version": 1},
        trained_on={
            "version": 1,
            "baseline": baseline_start.isoformat(),
            "last_day": last_day,
            "digest": digest,
        },
    ).version


def load_baseline(
    scope: TenantSession, resident: Resident, baseline_start: date, day: date
) -> tuple[HomeBaseline, int] | None:
    """Return the last baseline trained before `day`, and its version."""
    last_day = _METADATA["last_day"].as_string()
    earlier = _select_versions(resident, baseline_start).where(
        last_day < day.isoformat()
    )
    model = scope.first(
        earlier.order_by(None).order_by(last_day.desc(), StoredModel.version.desc())
    )
    return (HomeBaseline.from_bytes(model.data), model.version) if model else None


def _select_versions(resident: Resident, baseline_start: date) -> Select[StoredModel]:
    is_same_baseline = _METADATA["baseline"].as_string() == baseline_start.isoformat()
    return select_versions(ModelKind.HOME_BASELINE, resident.id).where(is_same_baseline)
