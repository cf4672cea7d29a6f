"""Every kind of background work. `carelens_workers.job_table` configures each."""

from enum import StrEnum


class Queue(StrEnum):
    """Each queue has its own workers, so training never delays a score or an alert."""

    SCORING = "scoring"
    TRAINING = "training"
    DELIVERY = "delivery"


class JobKind(StrEnum):
    # The subject is a device.
    ROUTE_SAMPLES = "route_samples"
    ROUTE_WEARABLE_SAMPLES = "route_wearable_samples"
    COMPACT_SAMPLES = "compact_samples"
    DELETE_REFUSED_SAMPLES = "delete_refused_samples"
    # The subject is a caregiver.
    MATCH_WEARABLE_DATA = "match_wearable_data"
    TRAIN_CAREGIVER_MODEL = "train_caregiver_model"
    # The subject is a resident.
    SCORE_WEAKNESS = "score_weakness"
    TRAIN_WEAKNESS = "train_weakness"
    SCORE_HOME = "score_home"
    REFRESH_VISITS = "refresh_visits"
    CHECK_HOME_SENSORS = "check_home_sensors"
    REVIEW_MOBILITY = "review_mobility"
    ESTIMATE_ECOG_AGAIN = "estimate_ecog_again"
    # The subject is a visit or an assessment.
    AUDIT_VISIT = "audit_visit"
    MEASURE_ASSESSMENT = "measure_assessment"
    # The subject is an erasure.
    ERASE_PERSON = "erase_person"
    # The subject is the organisation.
    EXPIRE_SAMPLES = "expire_samples"
    ARCHIVE_SAMPLES = "archive_samples"
    TRAIN_POOL_MODEL = "train_pool_model"
    TRAIN_ECOG_MODELS = "train_ecog_models"
    TRAIN_COHORT_GROUPS = "train_cohort_groups"
    CLOSE_DAYS = "close_days"
    WATCH_DEVICES = "watch_devices"
    WATCH_HOMES = "watch_homes"
    WATCH_VISITS = "watch_visits"
    SCHEDULE_VISITS = "schedule_visits"
    WATCH_WORKERS = "watch_workers"
    DELIVER_ALERTS = "deliver_alerts"
    DELIVER_MESSAGES = "deliver_messages"
