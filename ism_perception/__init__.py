"""Implicit Shape Model perception: detections, parts, depth and outlines from one camera."""
