"""Residual max-product belief propagation (Elidan, McGraw and Koller, 2006), in logarithms."""

import numpy as np

from ism_perception.arrays import Array
from ism_perception.kernels import kernel

TOLERANCE = 0.05
"""A message is sent again once its inputs have changed by this much."""
HOPELESS = np.float32(-30.0)
"""A state this far below a node's best is left out of its messages, which saves most of the work."""


@kernel
def most_probable(unary: Array, edges: Array, pairwise: Array, sweeps: int) -> Array:
    """The (N,) states that maximise a sum of scores: exactly on a tree, approximately on a graph with loops.

    `unary` is (N, S) float32. ``pairwise[e, s, t]``, (E, S, S) float32, scores state s of node ``edges[e, 0]`` with
    state t of node ``edges[e, 1]``. The message whose inputs have changed most, which bounds its residual, is sent
    next, until none has or until there have been `sweeps` times as many as the graph has.
    """
    nodes, states = unary.shape
    senders = edges.ravel()  # message m runs along edge m // 2, and m ^ 1 is its reverse
    outgoing, degrees = np.empty((nodes, nodes), np.int64), np.zeros(nodes, np.int64)
    for m in range(len(senders)):
        outgoing[senders[m], degrees[senders[m]]] = m
        degrees[senders[m]] += 1
    beliefs = unary.copy()
    messages = np.zeros((len(senders), states), np.float32)
    residuals = np.full(len(senders), 1e6, np.float32)
    source, fresh = np.empty(states, np.float32), np.empty(states, np.float32)
    for _ in range(sweeps * len(senders)):
        m = _argmax(residuals)
        if residuals[m] < TOLERANCE:
            break
        residuals[m] = 0
        sender, receiver, edge = senders[m], senders[m ^ 1], m // 2
        for s in range(states):
            source[s], fresh[s] = beliefs[sender, s] - messages[m ^ 1, s], -1e30
        floor = source[_argmax(source)] + HOPELESS
        for s in range(states):
            if source[s] < floor:
                continue
            if m & 1:
                for t in range(states):
                    fresh[t] = max(fresh[t], source[s] + pairwise[edge, t, s])
            else:
                for t in range(states):
                    fresh[t] = max(fresh[t], source[s] + pairwise[edge, s, t])
        peak, change = fresh[_argmax(fresh)], np.float32(0)
        for t in range(states):
            step = fresh[t] - peak - messages[m, t]
            messages[m, t] += step
            beliefs[receiver, t] += step
            change = max(change, abs(step))
        for k in range(degrees[receiver]):
            if outgoing[receiver, k] != m ^ 1:
                residuals[outgoing[receiver, k]] += change

    # Each decided node replaces its messages by its own scores, so that ties are broken consistently.
    chosen = np.empty(nodes, np.int64)
    for node in range(nodes):
        s = chosen[node] = _argmax(beliefs[node])
        for m in outgoing[node, : degrees[node]]:
            for t in range(states):
                score = pairwise[m // 2, t, s] if m & 1 else pairwise[m // 2, s, t]
                beliefs[senders[m ^ 1], t] += score - messages[m, t]
    return chosen


@kernel
def _argmax(values: Array) -> int:
    best, peak = 0, values[0]
    for k in range(1, len(values)):
        if values[k] > peak:
            best, peak = k, values[k]
    return best
