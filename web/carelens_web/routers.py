"""The routers of the API and of the pages, in the order of matching."""

from carelens_services.care.imports import api as imports_api
from carelens_services.care.plans import api as plans_api
from carelens_services.care.policy import api as policy_api
from carelens_services.care.recognition import api as recognition_api
from carelens_services.care.review import api as review_api
from carelens_services.care.roster import api as roster_api
from carelens_services.care.tasks import api as tasks_api
from carelens_services.care.visits import access_api
from carelens_services.care.visits import api as visits_api
from carelens_services.health.assessments import api as assessments_api
from carelens_services.health.checks import api as checks_api
from carelens_services.health.days import api as days_api
from carelens_services.health.home import api as home_api
from carelens_services.health.weakness import api as weakness_api
from carelens_services.ingest import api as ingest_api
from carelens_services.ingest import upload_api
from carelens_services.notifications.delivery import api as delivery_api
from carelens_services.notifications.delivery import push_api
from carelens_services.notifications.triage import api as triage_api
from carelens_services.organisation.accounts import account_api
from carelens_services.organisation.accounts import api as accounts_api
from carelens_services.organisation.notes import api as notes_api
from carelens_services.organisation.people import api as people_api
from carelens_services.reporting.fhir import api as fhir_api
from carelens_services.reporting.handover import api as handover_api
from carelens_services.reporting.leavers import api as leavers_api
from carelens_services.reporting.privacy import api as privacy_api
from carelens_services.reporting.status import api as status_api
from carelens_services.reporting.today import api as today_api
from carelens_services.telemetry.devices import api as devices_api
from carelens_web.pages import (
    accounts,
    alerts,
    assessments,
    caregivers,
    devices,
    exports,
    home,
    leavers,
    mobility,
    models,
    overview,
    phone,
    planning,
    privacy,
    residents,
    review,
    roster,
    settings,
    status,
    today,
    visits,
    weakness,
)

API_ROUTERS = (
    ingest_api.router,
    upload_api.router,
    accounts_api.router,
    account_api.router,
    people_api.router,
    devices_api.router,
    triage_api.router,
    delivery_api.router,
    push_api.router,
    tasks_api.router,
    plans_api.router,
    visits_api.router,
    access_api.router,
    policy_api.router,
    roster_api.router,
    recognition_api.router,
    review_api.router,
    imports_api.router,
    days_api.router,
    weakness_api.router,
    home_api.router,
    assessments_api.router,
    checks_api.router,
    notes_api.router,
    today_api.router,
    handover_api.router,
    status_api.router,
    fhir_api.router,
    privacy_api.router,
    leavers_api.router,
)
PAGE_ROUTERS = (
    accounts.router,
    leavers.router,
    today.router,
    residents.router,
    overview.router,
    weakness.router,
    home.router,
    mobility.router,
    assessments.router,
    visits.router,
    review.router,
    planning.router,
    roster.router,
    caregivers.router,
    phone.router,
    devices.router,
    alerts.router,
    settings.router,
    exports.router,
    status.router,
    models.router,
    privacy.router,
)
