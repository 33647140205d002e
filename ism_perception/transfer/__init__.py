"""Meta-data transfer: from the annotation patches of occurrences to pixels."""
