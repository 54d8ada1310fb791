"""Timeouts and retries for calls to Kafka, and which of its errors are transient."""

import time
from collections.abc import Callable
from concurrent import futures
from threading import Thread
from typing import TypeVar

from confluent_kafka import KafkaError, KafkaException

CONNECT_SECONDS = 8
RETRY_TIMEOUT_SECONDS = 30
CONNECTION_ERRORS = {
    KafkaError._TRANSPORT,
    KafkaError._TIMED_OUT,
    KafkaError._MSG_TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._ALL_BROKERS_DOWN,
}
TRANSIENT_ERRORS = CONNECTION_ERRORS | {
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError.NOT_COORDINATOR,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.UNSTABLE_OFFSET_COMMIT,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError._WAIT_COORD,
}
AUTHORIZATION_ERRORS = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
}

T = TypeVar("T")


def is_forbidden(error: KafkaError) -> bool:
    """Return whether the error means that the account lacks a right."""
    return error.code() in AUTHORIZATION_ERRORS


def call_with_timeout(request: Callable[[], object]) -> None:
    """Make a call in a thread, and raise a Kafka timeout if it takes over `RETRY_TIMEOUT_SECONDS`.

    It is for a call that ignores its own timeout. One that overruns is left behind in its thread.
    """
    outcome: futures.Future[object] = futures.Future()

    def call() -> None:
        try:
            outcome.set_result(request())
        except BaseException as error:
            outcome.set_exception(error)

    Thread(target=call, daemon=True).start()
    try:
        outcome.result(RETRY_TIMEOUT_SECONDS)
    except futures.TimeoutError:
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT)) from None


def call_with_retry(request: Callable[[], T]) -> T:
    """Return a call's result, retrying it on transient Kafka errors for `RETRY_TIMEOUT_SECONDS`.

    The client retries fetches and writes by itself, but not look-ups that meet a change of leader.
    """
    deadline = time.monotonic() + RETRY_TIMEOUT_SECONDS
    while True:
        try:
            return request()
        except KafkaException as exception:
            if exception.args[0].code() not in TRANSIENT_ERRORS or time.monotonic() > deadline:
                raise
        time.sleep(0.05)
