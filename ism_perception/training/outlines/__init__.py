"""Learns LOOPS: corresponded landmarks, views, shape models and landmark detectors."""
