"""Which queues the listener empties on a real RabbitMQ."""

import uuid
from contextlib import ExitStack

import kombu
import oslo_messaging
import pytest
from oslo_config import cfg

from tests.support.lab import wait_for
from trimtab.config.engine_settings import NotificationOptions
from trimtab.service.engine.data_model.notifications import Inbox, Listener


@pytest.mark.parametrize(("sole_consumer", "left"), [(False, 1), (True, 0)])
def test_the_senders_own_queue_grows_unless_trimtab_is_its_sole_consumer(lab, sole_consumer, left):
    url, topic = lab.variables["LAB_TRANSPORT_URL"], f"test-{uuid.uuid4()}"
    options = NotificationOptions(
        transport_url=url, topics=(topic,), pool=f"pool-{topic}", sole_consumer=sole_consumer
    )
    with ExitStack() as stack:
        channel = stack.enter_context(kombu.Connection(url.replace("rabbit", "amqp", 1))).channel()
        for queue in (options.pool, f"{topic}.info", f"{topic}.error"):
            stack.callback(channel.queue_delete, queue)
        listener = Listener(options, options.buses[0], Inbox())
        stack.callback(listener.close)
        wait_for(listener.has_joined.is_set, "the listener")
        oslo_messaging.set_transport_defaults("nova")
        bus = oslo_messaging.get_notification_transport(cfg.ConfigOpts(), url=url)
        stack.callback(bus.cleanup)
        sender = oslo_messaging.Notifier(bus, "test", driver="messagingv2", topics=[topic])
        sender.info({}, "aggregate.create.end", {"nova_object.data": {}})
        wait_for(listener.has_heard.is_set, "the message")
        assert channel.queue_declare(f"{topic}.info", passive=True).message_count == left
