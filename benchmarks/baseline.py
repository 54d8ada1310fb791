"""EmbodiedLGR's graph, written plainly: in memory, with a pass over every node for each frame."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(eq=False)
class Node:
    label: str
    vector: np.ndarray
    x: float
    y: float
    z: float
    times: list[float]


class PlainGraph:
    def __init__(self, embed: Callable[[list[str]], list[bytes]], radius=5.0, similarity=0.75) -> None:
        self.embed, self.radius, self.similarity = embed, radius, similarity
        self.nodes: list[Node] = []

    def add_frame(self, time: float, x: float, y: float, z: float, labels: list[str]) -> None:
        distances = ((math.hypot(node.x - x, node.y - y), node) for node in self.nodes)
        nearby = [
            node for _, node in sorted((d for d in distances if d[0] <= self.radius), key=lambda d: d[0])
        ]
        for label, seen in Counter(labels).items():
            vector = self.unit(label)
            matches = [node for node in nearby if node.vector @ vector > self.similarity][:seen]
            for node in matches:
                node.x, node.y, node.z = (node.x + x) / 2, (node.y + y) / 2, (node.z + z) / 2
                node.times.append(time)
            nearby = [node for node in nearby if node not in matches]
            self.nodes += [Node(label, vector, x, y, z, [time]) for _ in range(seen - len(matches))]

    def by_label(self, text: str, limit: int) -> list[Node]:
        vector = self.unit(text)
        return sorted(self.nodes, key=lambda node: -(node.vector @ vector))[:limit]

    def by_position(self, x: float, y: float, limit: int) -> list[Node]:
        return sorted(self.nodes, key=lambda node: math.hypot(node.x - x, node.y - y))[:limit]

    def by_time(self, time: float, limit: int) -> list[Node]:
        return sorted(self.nodes, key=lambda node: min(abs(each - time) for each in node.times))[:limit]

    def unit(self, text: str) -> np.ndarray:
        vector = np.frombuffer(self.embed([text])[0], np.int8).astype(np.float64)
        return vector / np.linalg.norm(vector)
