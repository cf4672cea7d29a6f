"""The job that sends an organisation's due messages, to all receivers at once."""

import asyncio
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from uuid import UUID

from sqlalchemy import select

from carelens.core.clock import get_utc_now
from carelens_services.notifications.delivery.mail import UNCONFIRMED_MESSAGE
from carelens_services.notifications.delivery.message_builder import (
    MessageBuilder,
    OutboundMessage,
)
from carelens_services.notifications.delivery.results import SendResult, SendStatus
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.context import JobContext
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job
from carelens_services.platform.outbox.models import (
    Channel,
    Delivery,
    DeliveryState,
    ReceiverFailure,
    Topic,
    Webhook,
)
from carelens_services.platform.outbox.service import clear_failure

# A last limit on one attempt, above the timeouts of each protocol.
SEND_TIMEOUT_S = 90.0
# No message is started after this time. The job runs again at once for the rest.
SEND_BUDGET_S = 3
MAX_MESSAGES_PER_RUN = 500
MAX_CONCURRENT_RECEIVERS = 64
# Minutes between attempts: about three days in all.
RETRY_DELAYS_MIN = (0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 840, 1200, 1440)


def deliver_messages(context: JobContext) -> None:
    due_query = select(Delivery).where(Delivery.next_try_at <= get_utc_now())
    receiver_columns = Delivery.webhook_id, Delivery.push_subscription_id
    with context.open_read_scope() as scope:
        receivers = scope.session.execute(
            due_query.with_only_columns(*receiver_columns).distinct()
        ).all()
    if not receivers:
        return
    with context.open_write_scope() as scope:
        builder = MessageBuilder(scope, context.settings)
        oldest_query = due_query.order_by(Delivery.created_at).limit(
            MAX_MESSAGES_PER_RUN
        )
        batches = [
            scope.all(oldest_query.filter_by(**receiver._mapping))
            for receiver in receivers
        ]
        message_lists = [
            builder.build_messages(batch)
            for batch in batches
            if batch and not _postpone_if_paused(scope, batch)
        ]
    with ThreadPoolExecutor(MAX_CONCURRENT_RECEIVERS) as executor:
        result_maps = list(executor.map(_send_sequentially, message_lists))
    with context.open_final_scope() as scope:
        for results in result_maps:
            attempted = select(Delivery).where(Delivery.id.in_(results))
            for delivery in scope.all(attempted.order_by(Delivery.created_at)):
                _update_receiver(scope, delivery, results[delivery.id])
                _store_result(scope, delivery, results[delivery.id])
        if scope.first(due_query):
            request_job(scope, context.kind, context.subject_id)


def _postpone_if_paused(scope: TenantSession, deliveries: Sequence[Delivery]) -> bool:
    """Postpone `deliveries` and return True if their receiver's Retry-After applies."""
    paused_until = scope.first(
        select(ReceiverFailure.paused_until)
        .filter_by(receiver=deliveries[0].receiver)
        .where(ReceiverFailure.paused_until > get_utc_now())
    )
    if paused_until:
        for delivery in deliveries:
            delivery.next_try_at = paused_until
    return paused_until is not None


def _send_sequentially(messages: Sequence[OutboundMessage]) -> dict[UUID, SendResult]:
    """Send in order. Once the receiver is unreachable, the rest get that result."""
    results: dict[UUID, SendResult] = {}
    deadline, result = time.monotonic() + SEND_BUDGET_S, None
    for message in messages:
        if result is None or result.status not in (
            SendStatus.UNREACHABLE,
            SendStatus.GONE,
        ):
            if time.monotonic() > deadline:
                break
            result = asyncio.run(_try_send(message))
        results |= dict.fromkeys(message.delivery_ids, result)
    return results


async def _try_send(message: OutboundMessage) -> SendResult:
    try:
        return await asyncio.wait_for(message.send(), SEND_TIMEOUT_S)
    except TimeoutError:
        return SendResult(
            SendStatus.UNREACHABLE, f"No answer within {SEND_TIMEOUT_S:g} s."
        )
    except OSError as error:
        return SendResult(SendStatus.UNREACHABLE, f"Could not connect: {error}.")
    # An exception from one receiver must not make the job resend to the others.
    except Exception as error:
        return SendResult(SendStatus.RETRY, f"It broke off ({type(error).__name__}).")


def _store_result(scope: TenantSession, delivery: Delivery, result: SendResult) -> None:
    if result.status is not SendStatus.SENT and delivery.state is DeliveryState.SKIPPED:
        return  # It was skipped during the attempt.
    # Each unconfirmed attempt has probably delivered a copy, so there are two at most.
    is_final = (
        result.status in (SendStatus.REFUSED, SendStatus.GONE)
        or result.message == delivery.result == UNCONFIRMED_MESSAGE
        or delivery.attempts >= len(RETRY_DELAYS_MIN)
    )
    delivery.attempts, delivery.tried_at = delivery.attempts + 1, get_utc_now()
    delivery.result, delivery.next_try_at = _clean_message(result), None
    if result.status is SendStatus.SENT:
        delivery.state = DeliveryState.SENT
        return
    if is_final:
        delivery.state = DeliveryState.FAILED
    else:
        delay_s = 60 * RETRY_DELAYS_MIN[delivery.attempts - 1]
        delivery.next_try_at = get_utc_now() + timedelta(
            seconds=max(delay_s, result.retry_after_s or 0)
        )
    if delivery.topic.is_alert_topic:
        # Escalation moves on at once if the alert has reached nobody.
        request_job(scope, JobKind.DELIVER_ALERTS, scope.organisation_id)


def _update_receiver(
    scope: TenantSession, delivery: Delivery, result: SendResult
) -> None:
    """Record or clear the failure of the receiver of `delivery`."""
    receiver = delivery.receiver
    is_server_fault = result.status in (SendStatus.UNREACHABLE, SendStatus.UNCONFIRMED)
    if delivery.channel is Channel.EMAIL and not is_server_fault:
        clear_failure(scope, receiver)
        receiver = delivery.recipient
        if delivery.topic is Topic.INVITATION and result.status is not SendStatus.SENT:
            return  # A mistyped invitation says nothing about alerts.
    if result.status is SendStatus.SENT:
        clear_failure(scope, receiver)
        return
    if result.status is SendStatus.GONE and delivery.webhook_id:
        scope.get(Webhook, delivery.webhook_id).disabled = True
    now, pause_s = get_utc_now(), result.retry_after_s
    values = {
        "message": _clean_message(result),
        "paused_until": now + timedelta(seconds=pause_s) if pause_s else None,
    }
    insert = scope.build_upsert(ReceiverFailure, receiver=receiver, since=now, **values)
    scope.session.execute(
        insert.on_conflict_do_update(
            index_elements=["organisation_id", "receiver"], set_=values
        )
    )


def _clean_message(result: SendResult) -> str:
    return result.message.replace("\0", "")[:300]
