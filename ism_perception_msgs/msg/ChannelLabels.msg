# The values of one of the user's own discrete channels.

string name     # The channel's name in the model.
Label[] labels  # In order of value, from 0.
