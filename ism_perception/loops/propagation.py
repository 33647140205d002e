"""Residual max-product belief propagation (Elidan, McGraw and Koller, 2006), in logarithms."""

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.jit.kernels import inlined, kernel
from ism_perception.jit.simd import filled, larger, largest, load, store

STATES = 32
"""Every node has this many, so that loops over them become vector instructions. Spare ones score `IMPOSSIBLE`."""
IMPOSSIBLE = np.float32(-1e30)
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
    scratch = np.empty(STATES, np.float32)
    for _ in range(sweeps * len(senders)):
        m = _most_urgent(residuals)
        if residuals[m] == 0:
            break
        residuals[m] = 0
        sender, receiver, table = senders[m], senders[m ^ 1], m // 2 * STATES * STATES
        source = load(beliefs, sender * STATES, STATES) - load(messages, (m ^ 1) * STATES, STATES)
        if m & 1:
            for t in range(STATES):
                scratch[t] = largest(source + load(pairwise, table + t * STATES, STATES))
            fresh = load(scratch, 0, STATES)
        else:
            store(scratch, 0, source)
            fresh = filled(IMPOSSIBLE, STATES)
            for s in range(STATES):
                fresh = larger(fresh, scratch[s] + load(pairwise, table + s * STATES, STATES))
        fresh = fresh - largest(fresh)
        step = fresh - load(messages, m * STATES, STATES)
        store(messages, m * STATES, fresh)
        store(beliefs, receiver * STATES, load(beliefs, receiver * STATES, STATES) + step)
        change = int(min(largest(larger(step, 0 - step)) / TOLERANCE, _UNSENT))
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


@inlined
def _most_urgent(residuals: Array) -> int:
    """The index of the largest. It rides in the low bits, because a plain maximum of integers is vectorised."""
    best = np.int32(0)
    for m in range(len(residuals)):
        best = max(best, np.int32(residuals[m] << 16 | m))
    return int(best & 0xFFFF)
