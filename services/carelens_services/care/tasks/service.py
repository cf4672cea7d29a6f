import re
from collections.abc import Iterable, Mapping, Sequence

from sqlalchemy import select

from carelens.core.errors import InputError
from carelens.engines.activity.catalogue import DEFAULT_TASKS, OTHER
from carelens_services.care.tasks.models import CareTask
from carelens_services.care.tasks.schemas import (
    NewTask,
    PlannedTask,
    TaskChange,
    TaskFilter,
    TaskOut,
)
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import NotFoundError

type TaskCatalogue = Mapping[str, TaskOut]

_BUILT_IN_TASKS = (
    *map(TaskOut.model_validate, DEFAULT_TASKS),
    TaskOut(
        key="medication", name="Medication", technique="", sensed=False, essential=True
    ),
    TaskOut(key="company", name="Keeping company", technique="", sensed=False),
    *(
        TaskOut(key=key, name=key.capitalize(), technique="", sensed=False)
        for key in ("bathing", "dressing", "toileting", "transfers", "meals")
    ),
)


def get_task_catalogue(scope: TenantSession) -> TaskCatalogue:
    custom_tasks = map(TaskOut.model_validate, scope.all(select(CareTask)))
    tasks_by_key = {task.key: task for task in (*_BUILT_IN_TASKS, *custom_tasks)}
    return dict(sorted(tasks_by_key.items(), key=lambda item: item[1].name.casefold()))


def filter_tasks(tasks: TaskCatalogue, list_query: TaskFilter) -> list[TaskOut]:
    matches = [
        task
        for task in tasks.values()
        if list_query.sensed in (None, task.sensed)
        and list_query.q.casefold()
        in f"{task.name} {task.key} {task.technique}".casefold()
    ]
    return matches[::-1] if list_query.sort == "-name" else matches


def to_task_key(name: str) -> str:
    """Convert `name` to a key: `Making the bed` becomes `making_the_bed`."""
    return "_".join(re.findall(r"\w+", name.casefold()))


def add_task(scope: TenantSession, new_task: NewTask) -> TaskOut:
    key, tasks = to_task_key(new_task.key or new_task.name), get_task_catalogue(scope)
    if not key:
        raise InputError("needs a letter or a digit", field="name")
    names = {to_task_key(task.name) for task in tasks.values()}
    if key in (OTHER, *tasks) or to_task_key(new_task.name) in names:
        raise InputError("is in the catalogue already", field="name")
    return _upsert_task(scope, TaskOut(**new_task.model_dump() | {"key": key}))


def change_task(scope: TenantSession, key: str, change: TaskChange) -> TaskOut:
    if (task := get_task_catalogue(scope).get(key)) is None:
        raise NotFoundError("No such task.")
    return _upsert_task(
        scope, task.model_copy(update=change.model_dump(exclude_none=True))
    )


def add_tasks_for_labels(scope: TenantSession, labels: Iterable[str]) -> None:
    """Add a catalogue task for each unknown label from a device, so that it can be
    planned.
    """
    for key in sorted(set(labels) - {OTHER, *get_task_catalogue(scope)}):
        name = key.replace("_", " ").capitalize()
        _upsert_task(scope, TaskOut(key=key, name=name, technique=""))


def validate_planned_tasks(
    tasks: TaskCatalogue, planned_tasks: Sequence[PlannedTask]
) -> None:
    keys = [planned_task.task for planned_task in planned_tasks]
    for key in keys:
        if key not in tasks:
            raise InputError(f"{key!r} is not in the catalogue", field="tasks")
        if keys.count(key) > 1:
            raise InputError(f"{key!r} is listed twice", field="tasks")


def _upsert_task(scope: TenantSession, task: TaskOut) -> TaskOut:
    insert = scope.build_upsert(CareTask, **task.model_dump())
    scope.session.execute(
        insert.on_conflict_do_update(
            index_elements=["organisation_id", "key"], set_=task.model_dump()
        )
    )
    return task
