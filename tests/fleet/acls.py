"""Accounts on a broker with ACLs, and the rights that the manual gives them."""

import re
from pathlib import Path

from confluent_kafka.admin import AclBinding, AclBindingFilter

from tests.support import eventually
from tools import broker

PASSWORD = "correct-horse"
MANUAL = (
    (Path(__file__).parents[2] / "docs" / "kafka.md").read_text().split("\n## Rights")[1].split("\n## ")[0]
)
COLUMNS = ("write", "topic"), ("read", "group"), ("write", "transactional_id")
RIGHTS = {
    user: [
        (user, "read", "topic", ""),
        (user, "describe", "group", ""),
        *(
            (user, *right, name)
            for right, cell in zip(COLUMNS, cells, strict=True)
            for name in re.findall(r"`(.+?)`", cell)
        ),
    ]
    for user, *cells in re.findall(r"^\| (?:a |`)?(\w+)`? \|(.*)\|(.*)\|(.*)\|$", MANUAL, re.MULTILINE)
}
"""The manual's table, as `grant` takes it."""


def secured_broker(protocol):
    """A broker's properties, and the address at which it lets anyone do anything."""
    [port] = broker.free_ports(1)
    login = "org.apache.kafka.common.security.plain.PlainLoginModule"
    users = " ".join(f'user_{name}="{PASSWORD}"' for name in ("owner", *RIGHTS))
    properties = {
        "listeners": f"CLIENT://127.0.0.1:{{port}},SELF://127.0.0.1:{port},CONTROLLER://127.0.0.1:{{controller}}",
        "listener.security.protocol.map": f"CLIENT:{protocol},SELF:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "SELF",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.client.plain.sasl.jaas.config": f"{login} required {users};",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:owner;User:ANONYMOUS",
    }
    return properties, f"127.0.0.1:{port}"


def sign_in(user, protocol):
    sasl = {"sasl.mechanism": "PLAIN", "sasl.username": user, "sasl.password": PASSWORD}
    return {"security.protocol": protocol, **sasl}


def grant(admin, prefix, rights):
    """Each right is an account, an operation, a kind of resource, and what follows the prefix."""
    bindings = [
        AclBinding(kind, f"{prefix}.{name}", "prefixed", f"User:{user}", "*", operation, "allow")
        for user, operation, kind, name in rights
    ]
    for created in admin.create_acls(bindings).values():
        created.result()
    every = AclBindingFilter("any", None, "any", None, None, "any", "any")
    eventually(lambda: set(bindings) <= set(admin.describe_acls(every).result()))
