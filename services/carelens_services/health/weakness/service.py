"""Finding a resident's models, and naming their activities."""

import math
from collections.abc import Mapping
from datetime import date
from typing import Any

from sqlalchemy import select, true
from sqlalchemy.orm import undefer

from carelens_services.health.days.baselines import find_baseline_start, list_restarts
from carelens_services.health.days.streams import DailyStream
from carelens_services.health.weakness.models import ActivityName
from carelens_services.health.weakness.schemas import ActivityOut
from carelens_services.organisation.people.models import Resident
from carelens_services.organisation.people.service import get_local_today
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import NotFoundError
from carelens_services.platform.model_store.models import ModelKind, StoredModel
from carelens_services.platform.model_store.service import select_versions

# Each applies below its multiple of the resident's mean movement.
_MANNERS = (
    (0.25, "Nearly still"),
    (0.75, "Moving a little"),
    (1.5, "Moving steadily"),
    (3, "Moving a lot"),
    (math.inf, "Moving most"),
)


def get_baseline_start(
    scope: TenantSession, resident: Resident, day: date | None = None
) -> date:
    restarts = list_restarts(scope, resident, DailyStream.WEAKNESS)
    return find_baseline_start(restarts, day or get_local_today(resident))


def find_newest_model(
    scope: TenantSession,
    kind: ModelKind,
    resident: Resident,
    baseline: date,
    *,
    day: date = date.max,
    include_withdrawn: bool = False,
) -> StoredModel | None:
    """Return the baseline's newest model that applies on `day`, published or not."""
    metadata = StoredModel.trained_on
    return scope.first(
        select_versions(kind, resident.id)
        .where(true() if include_withdrawn else StoredModel.withdrawn_at.is_(None))
        .where(metadata["baseline"].as_string() == baseline.isoformat())
        .where(metadata["applies_from"].as_string() <= day.isoformat())
        .options(undefer(StoredModel.trained_on), undefer(StoredModel.report))
    )


def list_activities(
    scope: TenantSession, resident: Resident, baseline: date
) -> list[ActivityOut]:
    network = find_newest_model(scope, ModelKind.WEAKNESS_NETWORK, resident, baseline)
    if network is None:
        return []
    query = select(ActivityName).filter_by(
        resident_id=resident.id, baseline_since=baseline
    )
    names = {row.position: row.name for row in scope.all(query)}
    activities = []
    for position, activity in enumerate(network.report["activities"]):
        name = names.get(position) or activity["name"] or _describe_activity(activity)
        activities.append(ActivityOut(position=position, **activity | {"name": name}))
    return activities


def rename_activity(
    scope: TenantSession, resident: Resident, position: int, name: str
) -> None:
    baseline = get_baseline_start(scope, resident)
    if position not in range(len(list_activities(scope, resident, baseline))):
        raise NotFoundError("No such activity.")
    key = {"resident_id": resident.id, "baseline_since": baseline, "position": position}
    insert = scope.build_upsert(ActivityName, name=name, **key)
    scope.session.execute(
        insert.on_conflict_do_update(index_elements=list(key), set_={"name": name})
    )


def _describe_activity(activity: Mapping[str, Any]) -> str:
    """Return a default name from how much the resident moves in it, and when."""
    manner = next(label for limit, label in _MANNERS if activity["movement"] < limit)
    return f"{manner}, mostly {activity['mostly']}"
