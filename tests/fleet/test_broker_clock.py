"""The brokers' time, where they will not tell it."""

from unittest.mock import Mock

from confluent_kafka import KafkaError, KafkaException

from waylog.topics.kafka.broker_clock import NO_TIMESTAMP, BrokerClock


def test_an_account_that_may_not_write_to_the_count_topic_sends_no_timestamp():
    producer = Mock()
    producer.produce = lambda *_, on_delivery, **__: on_delivery(KafkaError(KafkaError._PURGE_QUEUE), None)
    producer.commit_transaction.side_effect = KafkaException(
        KafkaError(KafkaError.TOPIC_AUTHORIZATION_FAILED)
    )
    assert BrokerClock(Mock(), lambda _: producer, "waylog.partitions-8").timestamp() == NO_TIMESTAMP
