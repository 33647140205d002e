"""Residual max-product belief propagation (Elidan, McGraw and Koller, 2006), in logarithms."""

import numpy as np

from ism_perception.arrays import Array
from ism_perception.kernels import kernel

STATES = 32
"""Every node has this many, so that loops over them become vector instructions. Spare ones score `IMPOSSIBLE`."""
IMPOSSIBLE = np.float32(-1e30)
HOPELESS = np.float32(-14)
"""A state this far below a node's best is left out of its messages, which saves most of the work."""
TOLERANCE = 0.1
"""A message is sent again once its inputs have changed by this much."""
_UNSENT = 2**14


@kernel
def most_probable(unary: Array, edges: Array, pairwise: Array, sweeps: int) -> Array:
    """The (N,) states that maximise a sum of scores. Loops in the graph make the answer approximate.

    `unary` is (N, STATES) float32. ``pairwise[e, s, t]``, float32, scores state s of node ``edges[e, 0]`` with
    state t of node ``edges[e, 1]``. The message whose inputs have changed most, which bounds its residual, is sent
    next, until none has or until there have been `sweeps` times as many as the graph has.
    """
    nodes = len(unary)
    senders = edges.ravel()  # message m runs along edge m // 2, and m ^ 1 is its reverse
    outgoing, degrees = np.empty((nodes, nodes), np.int32), np.zeros(nodes, np.int32)
    for m in range(len(senders)):
        outgoing[senders[m], degrees[senders[m]]] = m
        degrees[senders[m]] += 1
    beliefs = unary.copy()
    messages = np.zeros((len(senders), STATES), np.float32)
    residuals = np.full(len(senders), _UNSENT, np.int32)  # in units of the tolerance
    source, fresh = np.empty(STATES, np.float32), np.empty(STATES, np.float32)
    for _ in range(sweeps * len(senders)):
        m = _most_urgent(residuals)
        if residuals[m] == 0:
            break
        residuals[m] = 0
        sender, receiver, edge = senders[m], senders[m ^ 1], m // 2
        for s in range(STATES):
            source[s], fresh[s] = beliefs[sender, s] - messages[m ^ 1, s], IMPOSSIBLE
        floor = _largest(source) + HOPELESS
        for s in range(STATES):
            own = source[s]
            if own < floor:
                continue
            if m & 1:
                for t in range(STATES):
                    fresh[t] = _larger(fresh[t], own + pairwise[edge, t, s])
            else:
                for t in range(STATES):
                    fresh[t] = _larger(fresh[t], own + pairwise[edge, s, t])
        peak = _largest(fresh)
        for t in range(STATES):
            step = fresh[t] - peak - messages[m, t]
            messages[m, t] += step
            beliefs[receiver, t] += step
            fresh[t] = abs(step)
        change = int(min(_largest(fresh) / TOLERANCE, _UNSENT))
        for k in range(degrees[receiver]):
            onward = outgoing[receiver, k]
            if onward != m ^ 1:
                residuals[onward] = min(residuals[onward] + change, 2 * _UNSENT - 1)

    # Each decided node replaces its messages by its own scores, so that ties are broken consistently.
    chosen = np.empty(nodes, np.int64)
    for node in range(nodes):
        state = np.argmax(beliefs[node])
        chosen[node] = state
        for m in outgoing[node, : degrees[node]]:
            for t in range(STATES):
                score = pairwise[m // 2, t, state] if m & 1 else pairwise[m // 2, state, t]
                beliefs[senders[m ^ 1], t] += score - messages[m, t]
    return chosen


@kernel
def _most_urgent(residuals: Array) -> int:
    """The index of the largest. It rides in the low bits, because a plain maximum of integers is vectorised."""
    best = np.int32(0)
    for m in range(len(residuals)):
        best = max(best, np.int32(residuals[m] << 16 | m))
    return int(best & 0xFFFF)


@kernel
def _largest(values: Array) -> float:
    a, b, c, d = values[0], values[1], values[2], values[3]
    for k in range(4, STATES, 4):
        a, b = _larger(a, values[k]), _larger(b, values[k + 1])
        c, d = _larger(c, values[k + 2]), _larger(d, values[k + 3])
    return _larger(_larger(a, b), _larger(c, d))


@kernel
def _larger(first: float, second: float) -> float:
    """One instruction, where `max` takes several to handle NaN."""
    return first if first > second else second
