"""The page of `ism teach`: a thin shell around `ism_perception.annotate.teaching`."""
