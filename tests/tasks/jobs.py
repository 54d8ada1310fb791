"""Tasks with steps, written in short phrases."""

from tests.support import ENTITIES

MILK = ("a: open fridge once", "b: inside milk fridge after a", "c: closed fridge after b")


def goal(phrase):
    """From a phrase such as "b: not inside milk fridge once after a"."""
    name, _, rest = phrase.partition(": ")
    words, _, after = rest.partition(" after ")
    fact = [word for word in words.split() if word not in ("not", "once")]
    value, once = not words.startswith("not "), words.endswith(" once")
    return {"goal": name, "fact": fact, "value": value, "once": once, "after": after.split()}


def job(*phrases, name="tidy", time=0, **more):
    entities, goals = [*ENTITIES, "fridge", "milk"], list(map(goal, phrases))
    return {"type": "task", "time": time, "task": name, "entities": entities, "goals": goals, **more}
