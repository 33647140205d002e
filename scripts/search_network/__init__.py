"""Trains the network on which the bundled classes are searched for. Needs torch."""
