"""Replicates the seed data in SQL into a large agency with a year of history.

The copies have no samples, model files or evidence older than two weeks. A page reads
those only for the person that it shows, who is always from the seed data.
"""

import json
from dataclasses import dataclass

import psycopg

from benchmarks.speed.scale.originals import SeedData, get_today
from carelens_services.care.plans.scheduling import HORIZON
from carelens_services.reporting.privacy.retention import FINISHED_JOB_RETENTION
from carelens_services.schema import METADATA

OPEN_DAYS = 14  # All earlier weeks are approved.
_FIRST_NAMES = (
    "Ada Ben Cora Dev Eve Finn Gita Hugh Iris Jon Kay Leo Mia Ned Opal Pat Rex"
)
_LAST_NAMES = (
    "Abbot Brook Chen Dale Evans Frost Gill Hart Iqbal Jones Khan Lowe Moss Nash Owen "
    "Patel Quinn Reed Shah Todd Usher Vane Webb Xu Young Zane Ash Bell Cole Dunn Eddy"
)
_UTC_NOW = "(now() AT TIME ZONE 'UTC')"
_LARGE_TABLES = ("visits", "attendances", "visit_tasks", "audit_entries", "contacts")


@dataclass(frozen=True)
class AgencySize:
    residents: int
    caregivers: int


def replicate_seed_data(
    database_url: str, seed_data: SeedData, size: AgencySize
) -> None:
    with psycopg.connect(database_url, autocommit=True) as database:
        # Disables foreign key checks.
        database.execute("SET session_replication_role = replica")
        database.execute("SET work_mem = '256MB'; SET maintenance_work_mem = '512MB'")
        database.execute("SET jit = off")
        replicator = _Replicator(database, seed_data, size)
        indexes = replicator.drop_indexes()
        replicator.add_people()
        replicator.add_devices()
        replicator.add_visits()
        replicator.add_health_results()
        replicator.add_alerts()
        replicator.add_logs()
        for definition in indexes:
            database.execute(definition)
        database.execute("VACUUM ANALYZE")


def _build_uuid_sql(*parts: str) -> str:
    return f"md5(concat_ws('/', {', '.join(parts)}))::uuid"


def _build_name_sql(number: str) -> str:
    first_names, last_names = _FIRST_NAMES.split(), _LAST_NAMES.split()
    return (
        f"(ARRAY{first_names})[1 + ({number}) % {len(first_names)}] || ' ' || "
        f"(ARRAY{last_names})[1 + ({number}) % {len(last_names)}]"
    )


class _Replicator:
    """Copies seed rows.

    In `homes` and `carers`, the row with n = 0 is the seed person.
    """

    def __init__(self, database, seed_data: SeedData, size: AgencySize) -> None:
        self.execute, self.size, self.seed_data = database.execute, size, seed_data
        self.ids = {name: f"'{id}'::uuid" for name, id in seed_data.ids.items()}
        self.organisation = f"'{seed_data.organisation_id}'::uuid"
        self.today = f"DATE '{get_today()}'"
        self.history_days = seed_data.history_days
        self.tables = METADATA.tables

    def copy_rows(self, table: str, source: str, **overrides: str) -> None:
        """Insert copies into `table`.

        `source` is the FROM clause; `o` is the copied row.
        """
        serial_column = self.tables[table].autoincrement_column
        names = [
            column.name
            for column in self.tables[table].columns
            if column is not serial_column or column.name in overrides
        ]
        values = (overrides.get(name, f"o.{name}") for name in names)
        self.execute(
            f"INSERT INTO {table} ({', '.join(names)}) "
            f"SELECT {', '.join(values)} FROM {source}"
        )

    def copy_for_each_resident(
        self, table: str, order_by: str = "n", **overrides: str
    ) -> None:
        condition = f"o.resident_id = {self.ids['resident_id']} AND n > 0"
        source = f"{table} o, homes h WHERE {condition} ORDER BY {order_by}"
        self.copy_rows(table, source, resident_id="h.id", **overrides)

    def drop_indexes(self) -> list[str]:
        """Drop indexes and return their definitions: rebuilding is faster than
        updating.
        """
        indexes = self.execute(
            "SELECT indexname, indexdef FROM pg_indexes "
            "WHERE tablename = ANY(%s) AND indexname LIKE 'ix%%'",
            [[*_LARGE_TABLES, "audits", "day_results", "day_summaries", "chunks"]],
        ).fetchall()
        for name, _ in indexes:
            self.execute(f"DROP INDEX {name}")
        return [definition for _, definition in indexes]

    def add_people(self) -> None:
        for table, source_clause, count, offset in (
            ("homes", "resident_id", self.size.residents, 0),
            ("carers", "caregiver_id", self.size.caregivers, 400),
        ):
            self.execute(
                f"CREATE TEMP TABLE {table} AS SELECT n, "
                f"{_build_name_sql(f'n + {offset}')} name, "
                f"CASE n WHEN 0 THEN {self.ids[source_clause]} ELSE "
                f"{_build_uuid_sql('n', repr(table))} "
                f"END id FROM generate_series(0, {count - 1}) n; ANALYZE {table}"
            )
        self.copy_rows(
            "residents",
            f"residents o, homes h WHERE o.id = {self.ids['resident_id']} AND n > 0",
            id="h.id",
            name="h.name",
            address="n || ' Elm Row'",
            clinician_id=f"CASE WHEN n % 5 = 0 THEN {self.ids['clinician_id']} END",
        )
        self.execute(
            f"INSERT INTO status_changes SELECT {_build_uuid_sql('h.id', 'back')}, "
            f"{self.organisation}, h.id, {self.today} - back - n % 200, status "
            "FROM homes h, (VALUES (40, 'hospital'), (35, 'home')) s(back, status) "
            "WHERE n % 3 = 1"
        )
        source_clause = f"carers c WHERE n > 0 AND o.id = {self.ids['caregiver_id']}"
        user_id_sql = _build_uuid_sql("c.id", "'user'")
        self.copy_rows(
            "users",
            "users o, carers c WHERE n > 0 AND o.name = 'Cara Giver'",
            id=user_id_sql,
            name="c.name",
            email="'carer' || n || '@elm.example'",
            email_key="replace(o.email_key, 'cara.giver', 'carer' || n)",
        )
        self.copy_rows(
            "caregivers",
            f"caregivers o, {source_clause}",
            id="c.id",
            name="c.name",
            user_id=user_id_sql,
        )
        self.copy_rows(
            "resident_notes",
            "resident_notes o, homes h, generate_series(1, 52) week",
            id=_build_uuid_sql("h.id", "week", "'note'"),
            resident_id="h.id",
            is_clinical="week % 2 = 0",
            created_at="o.created_at - week * INTERVAL '7 days'",
        )

    def add_devices(self) -> None:
        """Add devices with one chunk per day and a day of contacts (a year for seed
        devices).
        """
        self.execute(
            "CREATE TEMP TABLE kit AS SELECT a.device_id original, p.id holder, name, "
            f"{_build_uuid_sql('a.device_id', 'p.id')} id, "
            "p.n FROM assignments a JOIN ("
            f"SELECT *, {self.ids['resident_id']} like_id FROM homes UNION ALL "
            f"SELECT *, {self.ids['caregiver_id']} FROM carers"
            ") p ON like_id IN (a.resident_id, a.caregiver_id) WHERE n > 0; ANALYZE kit"
        )
        self.copy_rows(
            "devices",
            "devices o JOIN kit k ON original = o.id",
            id="k.id",
            name="k.name || ', ' || o.stream",
            key_hash="md5(k.id::text)",
            created_at=f"o.created_at - INTERVAL '{self.history_days} days'",
        )
        self.copy_rows(
            "assignments",
            "assignments o JOIN kit k ON original = o.device_id",
            id="k.id",
            device_id="k.id",
            resident_id="CASE WHEN o.resident_id IS NOT NULL THEN holder END",
            caregiver_id="CASE WHEN o.caregiver_id IS NOT NULL THEN holder END",
        )
        self.copy_rows(
            "chunks",
            "chunks o, kit k "
            f"WHERE o.device_id = {self.ids['resident_rooms_id']} "
            # Erasure would have to decode a chunk that extends to the present, and
            # `data` is empty.
            "AND last_us < 1e6 * extract(epoch FROM now()) ORDER BY last_us",
            device_id="k.id",
            data="''",
        )
        self.execute(
            f"""INSERT INTO contacts (organisation_id, device_id, slot, at)
            SELECT {self.organisation}, id, slot,
                to_timestamp(slot * 300) AT TIME ZONE 'UTC'
            FROM (
                SELECT id, 1 days FROM kit
                UNION ALL SELECT device_id, {self.history_days} FROM assignments
                WHERE resident_id = {self.ids["resident_id"]}
                UNION ALL SELECT device_id, {self.seed_data.newcomer_history_days}
                FROM assignments
                WHERE resident_id = {self.ids["newcomer_id"]}
            ) d, (SELECT extract(epoch FROM now())::bigint / 300 latest) l,
                generate_series(latest - 288 * days, latest - 1) slot
            ON CONFLICT DO NOTHING"""
        )

    def add_visits(self) -> None:
        """Add two visits per resident per day, with three tasks and a plan each."""
        self._create_visit_schedule()
        source_template = "rounds r JOIN {} o ON o.{} = original ORDER BY r.number{}"
        visit_overrides = {"visit_id": "r.id"}
        audit_id = "CASE WHEN o.audit_id IS NOT NULL THEN r.number END"

        def shift_columns(*names: str) -> dict[str, str]:
            return {name: f"o.{name} + shift" for name in names}

        self.copy_rows(
            "visits",
            source_template.format("visits", "id", ""),
            **{name: f"r.{name}" for name in ("id", "resident_id", "day", "plan_id")},
            **shift_columns("starts_at", "ends_at", "next_refresh_at"),
            place="r.place",
            plan_day="r.day",
            period_id="r.period_id",
            audit_id=audit_id,
        )
        self.copy_rows(
            "attendances",
            source_template.format("attendances", "visit_id", ""),
            id="r.id",
            caregiver_id="r.caregiver_id",
            **visit_overrides
            | shift_columns("checked_in_at", "checked_out_at", "auto_check_out_at"),
        )
        self.copy_rows(
            "visit_tasks",
            source_template.format("visit_tasks", "visit_id", ", o.id"),
            **visit_overrides | shift_columns("marked_at", "judged_at"),
        )
        seed_caregiver_id = self.seed_data.ids["caregiver_id"]
        self.copy_rows(
            "audits",
            "rounds r JOIN visits v ON v.id = original "
            "JOIN audits o ON o.id = v.audit_id ORDER BY r.number",
            id="r.number",
            result=f"CASE WHEN r.period_id IS NULL THEN replace(o.result::text, "
            f"""'{seed_caregiver_id}', r.caregiver_id::text)::json """
            """ELSE '{"findings": [], """
            """"witnesses": []}' END""",
            **visit_overrides | shift_columns("created_at"),
        )
        self.execute("SELECT setval('audits_id_seq', max(number)) FROM rounds")
        self.copy_rows(
            "statements",
            source_template.format("statements", "visit_id", ""),
            audit_id=audit_id,
            **visit_overrides | shift_columns("created_at"),
        )
        self.copy_rows(
            "jobs",
            "rounds r JOIN jobs o ON o.subject_id = original "
            f"WHERE back <= {FINISHED_JOB_RETENTION.days}",
            subject_id="r.id",
            **shift_columns("started_at", "finished_at"),
        )

    def _create_visit_schedule(self) -> None:
        seed_visit_ids = {
            name: f"'{id}'::uuid" for name, id in self.seed_data.visits.items()
        }
        user = self.ids["user_id"]
        tasks = json.dumps(
            [
                {"task": t, "min_minutes": 1}
                for t in ("feeding", "sweeping", "medication")
            ]
        )
        self.execute(
            f"""INSERT INTO periods (id, organisation_id, first_day, last_day,
                approved_by, approved_at)
            SELECT {_build_uuid_sql("back", "'period'")}, {self.organisation},
                {self.today} - back - 6, {self.today} - back, {user}, {_UTC_NOW}
            FROM generate_series({OPEN_DAYS + 1}, {self.history_days}, 7) back;

            INSERT INTO care_plans (id, organisation_id, resident_id, rrule, first_day,
                start_time, minutes, caregiver_ids, tasks, created_at)
            SELECT {_build_uuid_sql("h.id", "hour")}, {self.organisation}, h.id,
                'FREQ=DAILY',
                {self.today} - {self.history_days},
                make_time(hour, 0, 0) + (h.n * 37 % 420) * INTERVAL '1 minute', 30,
                json_build_array(c.id), '{tasks}', {_UTC_NOW}
            FROM homes h, unnest(ARRAY[7, 14]) hour, carers c
            WHERE c.n = (2 * h.n + hour / 14) % {self.size.caregivers};

            CREATE TEMP TABLE rounds AS
            WITH due AS (
                SELECT p.id plan_id, resident_id, address place, back,
                    (caregiver_ids->>0)::uuid caregiver_id, {self.today} - back AS day,
                    ({self.today} - back + start_time) AT TIME ZONE timezone
                        AT TIME ZONE 'UTC' AS at,
                    abs(hashtext(p.id::text || back)) % 100 chance
                FROM care_plans p JOIN residents h ON h.id = resident_id,
                    generate_series(-{HORIZON.days}, {self.history_days}) back
            ), cast_as AS (
                SELECT *, CASE
                    WHEN at > {_UTC_NOW} THEN {seed_visit_ids["planned"]}
                    WHEN at > {_UTC_NOW} - INTERVAL '30 minutes'
                        THEN {seed_visit_ids["under_way"]}
                    WHEN chance < 5 AND back < 4 THEN {seed_visit_ids["queued"]}
                    WHEN chance < 5 THEN {seed_visit_ids["decided"]}
                    WHEN chance < 10 AND back < 4 THEN {seed_visit_ids["lower"]}
                    ELSE {seed_visit_ids["clean"]} END original
                FROM due
            )
            SELECT c.*, {_build_uuid_sql("c.plan_id", "back")} id,
                at - o.starts_at shift,
                1000 + row_number() OVER (ORDER BY at) number, p.id period_id
            FROM cast_as c JOIN visits o ON o.id = original LEFT JOIN periods p
                ON p.last_day = {self.today} - {OPEN_DAYS + 1}
                    - (back - {OPEN_DAYS + 1}) / 7 * 7 AND back > {OPEN_DAYS};
            ANALYZE rounds"""
        )

    def add_health_results(self) -> None:
        self.copy_for_each_resident("day_results", "day, n")
        is_recent = f"o.day > {self.today} - {OPEN_DAYS}"
        self.copy_for_each_resident(
            "day_summaries",
            "day, n",
            chart_data=f"CASE WHEN {is_recent} THEN o.chart_data ELSE '{{}}' END",
            data="''",
        )
        copy_id = _build_uuid_sql("o.id", "h.id")
        self.copy_for_each_resident("home_states")
        self.copy_for_each_resident("mobility_statuses")
        self.copy_for_each_resident("ecog_ratings", id=copy_id)
        self.copy_for_each_resident("weights", id=copy_id)
        self.copy_for_each_resident(
            "assessments", "recorded_at", id=copy_id, chunk_id="NULL"
        )
        resident = self.ids["resident_id"]
        self.copy_rows(
            "measurements",
            "measurements o JOIN assessments a ON a.id = assessment_id, homes h "
            f"WHERE a.resident_id = {resident} AND n > 0",
            id=copy_id,
            assessment_id=_build_uuid_sql("a.id", "h.id"),
            performance="NULL",
            replay="NULL",
        )
        source_clause = f"o, homes h WHERE o.subject_id = {resident} AND n > 0"
        self.copy_rows("jobs", f"jobs {source_clause}", subject_id="h.id")
        self.copy_rows(
            "models",
            f"models {source_clause}",
            id=copy_id,
            subject_id="h.id",
            data="''",
            created_at="o.created_at - (53 - version) * INTERVAL '7 days'",
        )
        self.copy_rows(
            "models",
            "models o, carers h, generate_series(2, 5) v "
            f"WHERE o.id = {self.ids['model_id']} AND n > 0",
            id=_build_uuid_sql("h.id", "v"),
            kind="'activity'",
            subject_id="h.id",
            version="v",
            data="''",
        )
        self.copy_rows(
            "jobs", "jobs o JOIN kit k ON original = subject_id", subject_id="k.id"
        )
        self._extend_cohort()

    def _extend_cohort(self) -> None:
        [cohort] = self.execute("SELECT result FROM cohort_analyses").fetchone()
        ids = [str(id) for (id,) in self.execute("SELECT id FROM homes")]
        for rows, key in (
            (cohort["courses"], "resident_id"),
            (cohort["analysis"]["members"], "patient"),
        ):
            rows[:] = [rows[n % len(rows)] | {key: id} for n, id in enumerate(ids)]
        self.execute("UPDATE cohort_analyses SET result = %s", [json.dumps(cohort)])

    def add_alerts(self) -> None:
        """Add an alert per resident every 14 days.

        The newest is open for one resident in ten.
        """
        time_sql = f"{_UTC_NOW} - (14 * back + n % 14) * INTERVAL '1 day'"
        is_open = "back = 0 AND n % 10 = 1"
        for subject, source, kind, audience in (
            ("h.id", "homes h", "weakness", "clinician"),
            ("h.id", "(SELECT * FROM kit WHERE n % 5 = 1) h", "silent_device", None),
        ):
            self.copy_rows(
                "alerts",
                f"alerts o, {source}, generate_series(0, 25) back "
                f"WHERE o.id = {self.ids['alert_id']}",
                id=_build_uuid_sql(subject, "back", "'alert'"),
                subject_id=subject,
                kind=repr(kind),
                audience=repr(audience or "coordinator"),
                severity="'high'" if audience else "'low'",
                **dict.fromkeys(("started_at", "last_true_at", "created_at"), time_sql),
                is_ongoing=is_open,
                closed_at=f"CASE WHEN NOT ({is_open}) THEN {time_sql} END",
                outcome=f"CASE WHEN NOT ({is_open}) THEN 'explained' END",
            )
        seed_alert_condition = (
            f"{self.ids['alert_id']} AND a.id <> {self.ids['alert_id']}"
        )
        self.copy_rows(
            "alert_events",
            "alert_events o, alerts a, generate_series(1, 3) "
            f"WHERE o.alert_id = {seed_alert_condition}",
            alert_id="a.id",
            at="a.created_at",
        )
        self.copy_rows(
            "deliveries",
            "deliveries o, alerts a, generate_series(1, 2) k "
            f"WHERE o.subject_id = {seed_alert_condition}",
            id=_build_uuid_sql("o.id", "a.id", "k"),
            subject_id="a.id",
            created_at="a.created_at",
        )

    def add_logs(self) -> None:
        actions = [
            "POST /visits/{visit_id}/check-in",
            "POST /visits/{visit_id}/check-out",
            "GET /residents/{resident_id}",
        ]
        self.execute(
            f"""INSERT INTO audit_entries (organisation_id, at, user_id, action,
                subject_ids)
            SELECT {self.organisation}, at,
                CASE k WHEN 3 THEN {self.ids["user_id"]}
                    ELSE {_build_uuid_sql("caregiver_id", "'user'")} END,
                (ARRAY{actions})[k],
                json_build_array(CASE k WHEN 3 THEN resident_id ELSE id END)
            FROM rounds, generate_series(1, {len(actions)}) k
            WHERE at < {_UTC_NOW} ORDER BY number"""
        )
