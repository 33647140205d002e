"""What a verifier's class logits say. Each is the log-odds of its class against background."""

import numpy as np
from scipy.special import expit, logit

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


def choose_classes(logits: Array, wanted: Array, log_odds: Array) -> tuple[Array, Array]:
    """Each row's likeliest class within the mask `wanted`, and its log-odds.

    `log_odds` say that there is an object of any class. It gets one class, so where an unwanted one is likelier, only
    the chosen class's share of that probability is left, which is less than a half.
    """
    classes = np.where(wanted, logits, -np.inf).argmax(1)
    outvoted = classes != logits.argmax(1)
    if outvoted.any():
        odds = np.exp(logits - logits.max(1, keepdims=True), dtype=np.float64)
        probabilities = expit(log_odds) * odds[np.arange(len(odds)), classes] / odds.sum(1)
        log_odds = np.where(outvoted, logit(np.maximum(probabilities, 1e-12)), log_odds)
    return classes, log_odds
