"""A test organisation with one user of each role, and a second one's admin."""

from contextlib import contextmanager
from functools import cache, cached_property
from uuid import UUID

from fastapi.testclient import TestClient
from sqlalchemy import event, select

from carelens.core.clock import get_utc_now
from carelens.formats.samples_csv import encode_samples_csv
from carelens_services.organisation.accounts import credentials
from carelens_services.organisation.accounts.models import CredentialType, User
from carelens_services.organisation.accounts.schemas import NewOrganisation
from carelens_services.organisation.accounts.service import create_organisation
from carelens_services.platform.encryption import load_or_create_secret_key
from carelens_services.platform.jobs.models import Job
from carelens_services.platform.jobs.service import IS_PENDING, request_job
from carelens_services.platform.operations.heartbeats import SERVICES
from carelens_services.platform.operations.models import Heartbeat
from carelens_services.platform.settings import Settings
from carelens_services.schema import open_configured_database
from carelens_web.app import create_app
from carelens_workers.job_table import QUEUE_BY_KIND, run_job


class ApiClient:
    """An API client that returns the response's JSON or text.

    Each request asserts that the status code is `status`, or 2xx if `status` is None.
    """

    def __init__(self, http, token):
        self.http, self.token = http, token

    def request(self, method, path, status=None, headers=None, **options):
        headers = {"Authorization": f"Bearer {self.token}", **(headers or {})}
        response = self.http.request(method, path, headers=headers, **options)
        is_expected = response.status_code == status if status else response.is_success
        assert is_expected, (
            f"{method} {path}: {response.status_code} {response.text[:500]}"
        )
        is_json = (
            response.headers.get("content-type", "").partition(";")[0].endswith("json")
        )
        return response.json() if is_json and response.content else response.text

    def get(self, path, **options):
        return self.request("GET", f"/api/v1{path}", **options)

    def post(self, path, json=None, **options):
        return self.request("POST", f"/api/v1{path}", json=json, **options)

    def put(self, path, json=None, **options):
        return self.request("PUT", f"/api/v1{path}", json=json, **options)

    def patch(self, path, json=None, **options):
        return self.request("PATCH", f"/api/v1{path}", json=json, **options)

    def delete(self, path, **options):
        return self.request("DELETE", f"/api/v1{path}", **options)

    def get_page(self, path, **options):
        return self.request("GET", path, **options)


class DeviceApiClient(ApiClient):
    def __init__(self, http, stream, id, key, **_):
        super().__init__(http, key)
        self.stream, self.id = stream, id

    def send_samples(self, samples, status=None, **query):
        """Post `samples`: a Samples object, a JSON batch, or a file's content."""
        path = f"/ingest/{self.stream}"
        if isinstance(samples, dict):
            return self.post(path, samples, status=status, params=query)
        body = (
            samples if isinstance(samples, bytes | str) else encode_samples_csv(samples)
        )
        return self.post(path, content=body, status=status, params=query)


@cache
def _get_shared_app():
    """Return one cached app, because building its routes is slower than most tests."""
    return create_app(None, None, QUEUE_BY_KIND)


class Agency:
    """An organisation in Europe/London.

    `admin`, `coordinator`, `clinician`, `caregiver` and `outsider` (the admin of
    another organisation) are ApiClients.
    """

    def __init__(self, settings):
        self.settings, self.database = settings, open_configured_database(settings)
        load_or_create_secret_key(settings)
        self.app = _get_shared_app()
        self.app.middleware_stack = None  # Rebuilding it resets the rate limits.
        self.app.state.settings, self.app.state.database = settings, self.database
        self.http = TestClient(self.app)
        self.id, self.admin = self._create_organisation("Elm Care", "admin@elm.example")

    @cached_property
    def outsider(self):
        return self._create_organisation("Oak Care", "admin@oak.example")[1]

    @cached_property
    def coordinator(self):
        return self.add_user("coordinator")

    @cached_property
    def clinician(self):
        return self.add_user("clinician")

    @cached_property
    def caregiver(self):
        return self.add_caregiver("Cara Giver")

    def add_user(self, role, name=None):
        name = name or role.title()
        email = f"{name.replace(' ', '.')}@elm.example"
        user_json = self.admin.post(
            "/users", {"email": email, "name": name, "roles": [role]}
        )
        with self.open_scope() as open_scope:
            user = open_scope.get(User, UUID(user_json["id"]))
            client = ApiClient(
                self.http,
                credentials.issue_credential(open_scope, user, CredentialType.API)[1],
            )
        client.user_id = user_json["id"]
        return client

    def add_caregiver(self, name):
        """Add a caregiver and return an ApiClient whose `id` is the caregiver's id."""
        client = self.add_user("caregiver", name)
        body = {"name": name, "user_id": client.user_id}
        client.id = self.admin.post("/caregivers", body)["id"]
        return client

    def add_resident(self, name="Ada Resident", **details):
        return self.admin.post("/residents", {"name": name, **details})["id"]

    def add_device(self, stream, **assignee):
        body = {"name": f"A {stream} device", "stream": stream, **assignee}
        return DeviceApiClient(self.http, stream, **self.admin.post("/devices", body))

    def open_scope(self):
        return self.database.open_tenant_session(self.id, write=True)

    def record_heartbeats(self, services=SERVICES):
        with self.database.open_session(write=True) as session:
            for service in services:
                session.merge(Heartbeat(service=service, host="test", at=get_utc_now()))

    def run_jobs(self, *periodic_kinds):
        """Request `periodic_kinds`, then run every pending job, whether due or not.

        Raise AssertionError if a job fails.
        """
        self.record_heartbeats()
        with self.open_scope() as open_scope:
            for kind in periodic_kinds:
                request_job(open_scope, kind, self.id)
        for _ in range(2000):
            with self.database.open_session(write=True) as session:
                job = session.scalar(select(Job).where(IS_PENDING).order_by(Job.due_at))
                if job is None:
                    return
                job.due_at = get_utc_now()
            run_job(self.database, self.settings, job.id)
            with self.database.open_session(write=False) as session:
                error = session.scalar(select(Job.error).filter_by(id=job.id))
            assert error is None, f"{job.kind} failed: {error}"
        raise AssertionError(
            f"jobs still pending after 2000 runs; last kind: {job.kind}"
        )

    @contextmanager
    def capture_queries(self):
        queries = []

        def record_query(_connection, _cursor, statement, *_):
            queries.append(statement)

        event.listen(self.database.engine, "before_cursor_execute", record_query)
        yield queries
        event.remove(self.database.engine, "before_cursor_execute", record_query)

    def _create_organisation(self, name, admin_email):
        new_organisation = NewOrganisation(
            name=name, timezone="Europe/London", admin=admin_email
        )
        organisation_info = create_organisation(
            self.database, new_organisation, self.settings.public_url
        )
        client = ApiClient(self.http, organisation_info["token"])
        client.password_link = organisation_info["password_link"]
        return UUID(organisation_info["id"]), client


@contextmanager
def open_agency(home, database_url, **settings):
    agency = Agency(
        Settings(home=home, database_url=database_url, search_seconds=0, **settings)
    )
    with agency.http:
        yield agency
    agency.database.engine.dispose()
