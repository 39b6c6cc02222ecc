"""Prints LangGraph's microseconds for each node of a chain of trivial nodes."""

import sys
import time
from typing import TypedDict

# LangGraph is installed for the benchmarks only, not where the linters run.
from langgraph.graph import END, START, StateGraph  # type: ignore[import-not-found]

RUNS = 10


class State(TypedDict):
    n: int


def step(state: State) -> State:
    return {"n": state["n"] + 1}


def main() -> None:
    nodes = int(sys.argv[1])
    graph = StateGraph(State)
    names = [f"n{index}" for index in range(nodes)]
    for name in names:
        graph.add_node(name, step)
    for before, after in zip([START, *names], [*names, END], strict=True):
        graph.add_edge(before, after)
    chain = graph.compile()

    def run() -> None:
        result = chain.invoke(State(n=0), {"recursion_limit": nodes + 1})
        assert result["n"] == nodes

    run()
    started = time.perf_counter()
    for _ in range(RUNS):
        run()
    print((time.perf_counter() - started) / RUNS / nodes * 1e6)


if __name__ == "__main__":
    main()
