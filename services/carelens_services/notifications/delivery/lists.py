"""How the delivery log is searched, filtered and sorted."""

from uuid import UUID

from sqlalchemy import select

from carelens_services.platform.listing import Listing, ListQuery, to_lowercase
from carelens_services.platform.outbox.models import Channel, Delivery, DeliveryState


class DeliveryFilter(ListQuery):
    state: DeliveryState | None = None
    channel: Channel | None = None
    subject_id: UUID | None = None


def build_delivery_listing(list_query: DeliveryFilter) -> Listing[Delivery]:
    filters = list_query.model_dump(
        include={"state", "channel", "subject_id"}, exclude_none=True
    )
    sorts = {"time": Delivery.created_at, "recipient": to_lowercase(Delivery.recipient)}
    search_columns = [Delivery.recipient, Delivery.topic, Delivery.result]
    return Listing(
        select(Delivery).filter_by(**filters), sorts, "-time", search_columns
    )
