"""The linear assignment problem on a sparse graph, by shortest augmenting paths (Jonker and Volgenant).

It is written out so that ties fall the same way on every machine, as a digest needs.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import chain


def assign(costs: Mapping[int, Mapping[int, float]], unpaired_cost: float) -> dict[int, int]:
    """Pair rows with columns, one to one, at the least total cost, and return each paired row's column.

    `costs` gives each row the columns that it may take. Rows and columns are numbers from 0.
    """
    rivals, options, column_of = Counter(chain.from_iterable(costs.values())), {}, dict[int, int]()
    for row, columns in costs.items():
        if len(columns) == 1 and rivals[only := next(iter(columns))] == 1 and columns[only] < unpaired_cost:
            column_of[row] = only  # Most rows need no search.
        elif columns:
            options[row] = {**columns, ~row: unpaired_cost}
    row_of: dict[int, int] = {}
    prices: defaultdict[int, float] = defaultdict(float)
    for start in options:
        # Dijkstra's search for the nearest free column. Among equals, a free one comes first.
        frontier: list[tuple[float, bool, int, int]] = []
        reached: dict[int, tuple[float, int]] = {}
        row, base = start, 0.0
        while True:
            for column, cost in options[row].items():
                if column not in reached:
                    heapq.heappush(frontier, (base + cost + prices[column], column in row_of, column, row))
            while (nearest := heapq.heappop(frontier))[2] in reached:
                continue
            length, is_taken, column, row = nearest
            reached[column] = length, row
            if not is_taken:
                break
            row = row_of[column]
            base = length - options[row][column] - prices[column]
        for other, (other_length, _) in reached.items():
            prices[other] += length - other_length
        while (row := reached[column][1]) != start:
            row_of[column], column_of[row], column = row, column, column_of[row]
        row_of[column], column_of[start] = start, column
    return {row: column_of[row] for row in costs if column_of.get(row, -1) >= 0}
