from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select, text, update

from carelens.core.errors import InputError
from carelens.core.samples import Samples
from carelens_migrations.runner import migrate_database
from carelens_services.organisation.people.models import Resident
from carelens_services.schema import METADATA
from carelens_services.telemetry.samples.codec import (
    decode_chunk,
    encode_chunk,
    encode_compact_chunk,
)
from carelens_services.telemetry.samples.merging import merge_samples

pytestmark = pytest.mark.both_databases

ROWS_STRATEGY = st.lists(
    st.tuples(
        st.integers(0, 5),
        st.floats(width=32, allow_infinity=False),
        st.text(max_size=3),
    ),
    min_size=1,
    max_size=12,
)


def to_samples(rows):
    times, numbers, texts = zip(*sorted(rows, key=lambda row: row[0]), strict=True)
    return Samples(
        np.array(times) + 1_767_225_600_000_000,
        {"motion": np.array(numbers, np.float32)},
        {"activity": np.array(texts, object)},
    )


def to_row_reprs(samples):
    columns = samples.time_us, samples.numbers["motion"] + 0, samples.texts["activity"]
    return [repr(row) for row in zip(*(c.tolist() for c in columns), strict=True)]


@pytest.mark.parametrize("encode", [encode_chunk, encode_compact_chunk])
@given(rows=ROWS_STRATEGY)
def test_a_chunk_round_trips(encode, rows):
    samples = to_samples(rows)
    assert to_row_reprs(decode_chunk(encode(samples))) == to_row_reprs(samples)


@given(st.lists(st.floats(width=32), min_size=1, max_size=300), st.integers(1, 1000))
def test_the_compact_format_keeps_every_bit_of_a_number(values, divisor):
    walk = np.random.default_rng(divisor).integers(-9, 9, 500).cumsum() / divisor
    numbers = np.concatenate([walk, values]).astype(np.float32)
    samples = Samples(np.arange(len(numbers)), {"motion": numbers})
    decoded = decode_chunk(encode_compact_chunk(samples)).numbers["motion"]

    is_present = ~np.isnan(numbers)
    assert (np.isnan(decoded) != is_present).all()
    assert decoded[is_present].tobytes() == numbers[is_present].tobytes()


@given(st.lists(ROWS_STRATEGY, min_size=1, max_size=4))
def test_merging_keeps_each_distinct_sample_once_in_time_order(batches):
    parts = [to_samples(rows) for rows in batches]
    merged = merge_samples([*parts, *reversed(parts)])

    assert sorted(to_row_reprs(merged)) == sorted(
        {r for part in parts for r in to_row_reprs(part)}
    )
    assert (np.diff(merged.time_us) >= 0).all()


@pytest.mark.filterwarnings("ignore:autogenerate skipping.*dialect 'sqlite'")
def test_the_migrations_give_the_tables_of_the_models(agency):
    with agency.database.open_session(write=False) as session:
        context = MigrationContext.configure(session.connection())
        assert compare_metadata(context, METADATA) == []


def test_a_database_from_a_newer_version_is_left_alone(agency):
    with agency.database.open_session(write=True) as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))

    with pytest.raises(InputError, match="newer Carelens"):
        migrate_database(agency.database)


def test_concurrent_changes_to_one_row_are_all_kept(agency):
    resident = UUID(agency.add_resident())

    def append_to_address(_):
        with agency.open_scope() as scope:
            scope.get(Resident, resident, lock=True).address += "x"

    with ThreadPoolExecutor(8) as executor:
        list(executor.map(append_to_address, range(40)))
    assert agency.admin.get(f"/residents/{resident}")["address"] == "x" * 40


def test_a_scope_confines_counts_subqueries_and_updates_too(agency):
    agency.outsider.post("/residents", {"name": "Theirs"})
    subquery = select(Resident.id, Resident.name).subquery()

    with agency.open_scope() as scope:
        assert scope.count(select(Resident).limit(9)) == 0
        assert scope.all(select(subquery.c.name)) == []
        scope.session.execute(update(Resident).values(name="Changed"))
    assert agency.outsider.get("/residents")[0]["name"] == "Theirs"
