import json
from dataclasses import replace

import numpy as np
import pytest

from carelens.core.clock import SECOND_US
from carelens.core.errors import InputError
from carelens.core.model_file import ModelFile, open_model_file
from carelens.engines.activity.audit import collect_evidence, compute_verdicts
from carelens.engines.activity.model import ActivityModel
from carelens.engines.activity.timeline import predict_timeline
from carelens.engines.activity.training import personalise_model, train_pool
from tests.engines.activity.simulated_data import (
    HELD_OUT_PERSON,
    START_US,
    TASKS,
    get_pool_model,
    select_channels,
    simulate_caregiver,
    simulate_enrolment,
    simulate_non_wear,
    to_person,
    transform_channels,
)


def list_verdicts(model, script, tasks, person=HELD_OUT_PERSON):
    samples = simulate_caregiver(script, person=person)
    evidence = collect_evidence(
        model, samples, start_us=START_US, end_us=samples.time_us[-1]
    )
    return [
        result.verdict
        for result in compute_verdicts([evidence], dict.fromkeys(tasks, 60))
    ]


def rename_labels(samples, label_mapping):
    labels = [label_mapping.get(label, label) for label in samples.texts["activity"]]
    return replace(samples, texts={"activity": np.array(labels, object)})


def test_the_pool_reports_on_people_left_out():
    report = json.loads(json.dumps(get_pool_model().report, allow_nan=False))
    assert get_pool_model().tasks == TASKS
    assert (report["validation"], report["people"]) == ("by_person", 3)
    assert report["macro_f1"] > 0.9
    assert report["review_share"] < 0.5
    importances = [
        importance
        for sensors in report["importance"].values()
        for importance in sensors.values()
    ]
    assert sum(importances) == pytest.approx(1, abs=0.01)


def test_a_stored_model_predicts_the_same():
    restored = ActivityModel.from_bytes(get_pool_model().to_bytes())
    assert predict_timeline(restored, simulate_caregiver()) == predict_timeline(
        get_pool_model(), simulate_caregiver()
    )
    assert restored.report == get_pool_model().report


@pytest.mark.parametrize(
    ("corrupt_metadata", "expected"),
    [
        (lambda metadata: metadata.pop("rhythm"), "'rhythm': it is missing"),
        (
            lambda metadata: metadata["pool"]["network"].update(hidden="x"),
            "'pool.network.hidden': array 'x' is missing",
        ),
        (
            lambda metadata: metadata["calibrations"][0].update(too_novel="1"),
            "'calibrations.0.too_novel': expected float, got str",
        ),
        (
            lambda metadata: metadata["rates_hz"].update(ankle=5),
            "'rates_hz.ankle': 'ankle' is not a valid Placement",
        ),
    ],
)
def test_a_load_error_names_the_format_version_and_the_field(
    corrupt_metadata, expected
):
    with open_model_file(get_pool_model().to_bytes(), "activity", 1) as file:
        corrupt_metadata(file.metadata)
    with pytest.raises(InputError) as error_info:
        ActivityModel.from_bytes(file.to_bytes())
    prefix = "cannot load activity model (format version 1): invalid field "
    assert str(error_info.value) == prefix + expected


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (ModelFile("activity", 2, {}).to_bytes(), "format version 2.*upgrade"),
        (ModelFile("mobility", 1, {}).to_bytes(), "its kind is 'mobility'"),
        (ModelFile("activity", 1, {}).to_bytes()[:-30], "damaged"),
    ],
    ids=["newer", "other kind", "truncated"],
)
def test_an_unreadable_model_file_is_rejected(data, expected):
    with pytest.raises(InputError, match=expected):
        ActivityModel.from_bytes(data)


def test_the_timeline_covers_all_time_with_data_and_no_gap():
    samples = simulate_caregiver()
    elapsed_s = (samples.time_us - START_US) / SECOND_US
    spans = predict_timeline(
        get_pool_model(), samples.select_rows((elapsed_s < 60) | (elapsed_s >= 90))
    )
    assert sum(span.end_us - span.start_us for span in spans) == 215 * SECOND_US
    expected = ["other", "sweeping", "sweeping", "other", "feeding", "other"]
    assert [span.label for span in spans] == expected


def test_still_time_is_labelled_too():
    spans = predict_timeline(
        get_pool_model(), simulate_non_wear(simulate_caregiver(), "")
    )
    assert sum(span.end_us - span.start_us for span in spans) == 245 * SECOND_US


def test_movement_unlike_any_training_data_is_other():
    rng = np.random.default_rng(0)
    noise_samples = transform_channels(
        simulate_caregiver(), "", lambda _, values: rng.normal(0, 9, len(values))
    )
    assert {
        span.label for span in predict_timeline(get_pool_model(), noise_samples)
    } == {"other"}


def test_gravity_and_linear_substitute_for_acceleration():
    samples = simulate_caregiver()
    numbers = {
        name: values
        for name, values in samples.numbers.items()
        if "wrist_acc" not in name
    }
    spans = predict_timeline(get_pool_model(), replace(samples, numbers=numbers))
    assert [span.label for span in spans] == [
        span.label for span in predict_timeline(get_pool_model(), samples)
    ]


def test_enrolment_adds_a_personal_technique_and_a_new_task_and_keeps_other_tasks():
    # This caregiver's sweeping is a movement that nobody in the pool makes.
    enrolment_samples = simulate_enrolment(
        HELD_OUT_PERSON, ("dragging_a_mop", "ironing")
    )
    person = to_person(rename_labels(enrolment_samples, {"dragging_a_mop": "sweeping"}))
    model = personalise_model(get_pool_model(), person, search_seconds=0)
    model = ActivityModel.from_bytes(model.to_bytes())
    script = [("dragging_a_mop", 90), ("ironing", 90), ("other", 30), ("feeding", 90)]
    plan = ["sweeping", "ironing", "feeding", "wiping_desk"]
    assert model.report["beats_pool"]
    assert list_verdicts(model, script, plan) == [*["confirmed"] * 3, "not_seen"]
    assert "confirmed" not in list_verdicts(get_pool_model(), script, plan[:2])


def test_a_member_of_the_pool_is_compared_with_a_classifier_that_never_saw_them():
    swapped_samples = rename_labels(
        simulate_enrolment(2, ("feeding", "sweeping")),
        {"feeding": "sweeping", "sweeping": "feeding"},
    )
    other_people = [
        to_person(simulate_enrolment(n, ("feeding", "sweeping"))) for n in range(2)
    ]
    pool_model = train_pool(
        [*other_people, to_person(swapped_samples)], search_seconds=0
    )
    report = personalise_model(
        pool_model, to_person(swapped_samples), search_seconds=0
    ).report
    assert report["pool_macro_f1"] < 0.8 < report["macro_f1"]


def test_inconsistent_labels_do_not_beat_the_pool():
    script = [("sweeping", 40), ("feeding", 40)] * 2 + [("other", 80)] * 2
    samples = simulate_caregiver(script)
    labels = samples.texts["activity"].copy()
    labels[400:600], labels[600:800] = "feeding", "sweeping"
    person = to_person(replace(samples, texts={"activity": labels}))
    assert not personalise_model(get_pool_model(), person, search_seconds=0).report[
        "beats_pool"
    ]


def test_one_caregiver_is_enough_to_begin_with():
    person = to_person(simulate_enrolment(0, ("feeding", "sweeping")))
    model = train_pool([person], search_seconds=0)
    assert model.report["validation"] == "by_bout"
    script, plan = [("other", 60), ("sweeping", 90)], ["sweeping", "feeding"]
    for candidate_model in (model, personalise_model(model, person, search_seconds=0)):
        assert list_verdicts(candidate_model, script, plan, person=0) == [
            "confirmed",
            "not_seen",
        ]


def test_tasks_that_look_alike_are_uncertain():
    def make_person(person_seed):
        script = [("sweeping", 40), ("other", 40), ("feeding", 40)] * 6
        samples = simulate_caregiver(script, person=person_seed, seed=0)
        labels = samples.texts["activity"].copy()
        for index, name in enumerate(["dusting", "mopping", "sweeping"] * 2):
            labels[600 * index : 600 * index + 200] = name
        return to_person(
            replace(select_channels(samples, "right"), texts={"activity": labels})
        )

    model = train_pool([make_person(n) for n in range(3)], search_seconds=0)
    similar_tasks = ["dusting", "mopping", "sweeping"]
    assert set() < set(model.report["indistinct_tasks"]) <= set(similar_tasks)
    script = [("sweeping", 90), ("feeding", 90)]
    expected = [*["uncertain"] * 3, "confirmed"]
    assert list_verdicts(model, script, [*similar_tasks, "feeding"]) == expected


def test_windows_follow_the_length_of_bouts():
    script = [("sweeping", 3), ("other", 2), ("feeding", 3), ("other", 2)] * 21
    person = to_person(
        replace(
            samples := simulate_caregiver(script),
            numbers=select_channels(samples, "right").numbers,
        )
    )
    short_bout_model = train_pool([person], search_seconds=0)
    assert (
        short_bout_model.report["window_s"]
        < 1.5
        < 3
        < get_pool_model().report["window_s"]
    )
    assert (
        short_bout_model.hsmm.observation_weight
        > get_pool_model().hsmm.observation_weight
    )


@pytest.mark.parametrize(
    ("script", "expected_message"),
    [
        ([("sweeping", 200)], "at least one task and some other"),
        ([("sweeping", 20), ("other", 100)], "60 seconds"),
    ],
)
def test_too_few_labels_are_rejected_with_what_is_missing(script, expected_message):
    with pytest.raises(InputError, match=expected_message):
        train_pool([to_person(simulate_caregiver(script))], search_seconds=0)


def test_training_data_in_g_is_rejected():
    samples = transform_channels(
        simulate_enrolment(0), "chest", lambda _, values: values / 9.81
    )
    with pytest.raises(InputError, match="vest's acceleration is in g"):
        train_pool([to_person(samples)], search_seconds=0)
