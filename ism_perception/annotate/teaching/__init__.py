"""Teaching by clicks: from unlabelled frames to a data set and a model. `ism_perception.web` is its page."""
