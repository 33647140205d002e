"""What a verifier's class logits say. Each is the log-odds of its class against background."""

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.jit.kernels import kernel


@kernel
def wanted_log_odds(answers: Array, wanted: Array) -> Array:
    """(N,) the log-odds that each row of (N, K or more) answers shows one of the classes in the (K,) mask `wanted`."""
    log_odds = np.empty(len(answers), np.float32)
    for n in range(len(answers)):
        inside, outside = -np.inf, 0.0
        for k in range(len(wanted)):
            if wanted[k]:
                inside = np.logaddexp(inside, answers[n, k])
            else:
                outside = np.logaddexp(outside, answers[n, k])
        log_odds[n] = inside - outside
    return log_odds
